//! Why a request failed, and when to try it again.

use rustls::{AlertDescription, CertificateError as Certificate};
use std::{fmt, io, sync::Arc, time::Duration};

use http::{HeaderMap, StatusCode, header};
use kube::core::Status;

const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// The API server asks for a minute at most. This is against a proxy that asks for days.
const MAX_RETRY_AFTER: Duration = Duration::from_mins(10);
const MAX_MESSAGE_CHARS: usize = 700;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String, retry_after: Option<Duration>, warnings: Vec<String> },
    #[error("{0}")]
    Transport(String),
    /// With its remedy.
    #[error("{0}. {1}")]
    Tls(String, &'static str),
    #[error("no answer in time")]
    Timeout,
    #[error("the answer is not that of a Kubernetes API server")]
    Malformed,
}

impl ApiError {
    /// The Status of a watch's error event has no headers.
    pub(super) fn from_status(status: &Status, headers: &HeaderMap) -> Self {
        let warnings = headers.get_all(header::WARNING).iter();
        Self::Status {
            code: status.code,
            message: loggable_message(status),
            retry_after: retry_after(headers).or_else(|| retry_after_seconds(status)),
            warnings: warnings.filter_map(|text| text.to_str().ok()).map(str::to_owned).collect(),
        }
    }

    /// Keeps only the root cause: the layers above it add nothing that a user can act on.
    pub(super) fn transport(mut error: &(dyn std::error::Error + 'static)) -> Self {
        loop {
            // An `io::Error` does not give what it wraps as its source.
            let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            match wrapped.map(|inner| inner as _).or(error.source()) {
                Some(source) => error = source,
                None => break,
            }
        }
        let cause = error.to_string().replace(char::is_control, " ");
        match error.downcast_ref().and_then(tls_advice) {
            Some(advice) => Self::Tls(cause, advice),
            None => Self::Transport(cause),
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Transport(_) | Self::Tls(..) | Self::Timeout)
            || matches!(self.code(), Some(410 | 429 | 500 | 502 | 503 | 504))
    }

    /// The pause before the next try, after this many in a row have failed. It is partly random, so
    /// that requests which failed together do not return together.
    pub fn backoff(&self, failures: u32) -> Duration {
        let longest = Duration::from_millis(100 << failures.min(6)).min(MAX_BACKOFF);
        let pause = longest.mul_f64(1.0 - fastrand::f64() / 4.0);
        pause.max(self.requested_pause().unwrap_or_default())
    }

    /// What `Retry-After` asks for, and up to a quarter more.
    pub fn requested_pause(&self) -> Option<Duration> {
        let Self::Status { retry_after: Some(asked), .. } = self else { return None };
        Some(MAX_RETRY_AFTER.min(*asked).mul_f64(1.0 + fastrand::f64() / 4.0))
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

fn retry_after_seconds(status: &Status) -> Option<Duration> {
    let seconds = status.details.as_ref()?.retry_after_seconds;
    (seconds > 0).then(|| Duration::from_secs(seconds.into()))
}

/// One short line that quotes no object.
fn loggable_message(status: &Status) -> String {
    // The message of a validation error quotes the object.
    if status.code == 422
        && let Some(details) = &status.details
        && !details.causes.is_empty()
    {
        let fields: Vec<&str> = details.causes.iter().map(|cause| cause.field.as_str()).collect();
        return format!("the object would be invalid at {}", fields.join(", "));
    }
    if status.message.is_empty() {
        let code = StatusCode::from_u16(status.code).ok();
        return code.and_then(|code| code.canonical_reason()).unwrap_or("an error").to_owned();
    }
    let one_line = status.message.replace('"', "'").replace(char::is_control, " ");
    one_line.chars().take(MAX_MESSAGE_CHARS).collect()
}

/// An error with the action that it stopped, and its remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub verb: &'static str,
    pub resource: &'static str,
    pub(super) server: Arc<str>,
    pub error: ApiError,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verb, resource, server, error } = self;
        write!(f, "cannot {verb} {resource} at {server}: ")?;
        match error.code() {
            Some(401) => f.write_str("the credentials were refused (HTTP 401). Renew them"),
            Some(403) => write!(f, "{error}. Grant {verb} on {resource} in an RBAC role"),
            Some(404) if matches!(*resource, "functions" | "environments") => f.write_str(
                "Fission's CRDs are missing (HTTP 404): install Fission, or choose another cluster \
                 with --context",
            ),
            Some(_) => write!(f, "{error}"),
            None if matches!(error, ApiError::Tls(..)) => write!(f, "{error}"),
            None => write!(
                f,
                "{error}. Check that the API server is reachable, or choose another with \
                 --kubeconfig or --context"
            ),
        }
    }
}

impl std::error::Error for Failure {}

fn tls_advice(error: &rustls::Error) -> Option<&'static str> {
    const UNSUPPORTED: &str = "The TLS library needs an X.509 version 3 certificate with RSA of 2048 \
        bits or more, ECDSA on P-256 or P-384, or Ed25519. Give the server one, or connect through \
        kubectl proxy";
    let certificate = match error {
        rustls::Error::InvalidCertificate(certificate) => certificate,
        rustls::Error::AlertReceived(AlertDescription::HandshakeFailure) => {
            return Some(UNSUPPORTED);
        }
        _ => return None,
    };
    Some(match certificate {
        Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => {
            "Set the cluster's tls-server-name to a name that the certificate has"
        }
        Certificate::UnknownIssuer | Certificate::BadSignature => {
            "Set the cluster's certificate-authority to the CA that signed the server's certificate"
        }
        // Go's TLS, and so kubectl, accepts the rest.
        Certificate::UnsupportedSignatureAlgorithmContext { .. }
        | Certificate::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => UNSUPPORTED,
        Certificate::Other(other) => match other.0.downcast_ref()? {
            webpki::Error::UnsupportedCertVersion => UNSUPPORTED,
            webpki::Error::CaUsedAsEndEntity => {
                "The server presents a CA's certificate as its own, which the TLS library refuses. Give \
                 it one that the CA has signed, or connect through kubectl proxy"
            }
            _ => return None,
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn throttled(seconds: u64) -> ApiError {
        let headers = HeaderMap::from_iter([(header::RETRY_AFTER, seconds.into())]);
        ApiError::from_status(&Status::default().with_code(429), &headers)
    }

    #[test]
    fn no_backoff_exceeds_five_seconds_unless_the_server_asks() {
        for failures in [0, 6, u32::MAX] {
            assert!(ApiError::Timeout.backoff(failures) <= MAX_BACKOFF);
        }
        assert!(ApiError::Timeout.backoff(u32::MAX) > MAX_BACKOFF / 2);
    }

    #[test]
    fn retry_after_is_waited_in_full_with_jitter() {
        let event = r#"{"code":429,"details":{"retryAfterSeconds":32}}"#;
        let event = ApiError::from_status(&serde_json::from_str(event).unwrap(), &HeaderMap::new());
        for error in [throttled(32), event] {
            let pauses: Vec<_> = (0..20).map(|failures| error.backoff(failures)).collect();
            assert!(pauses.iter().all(|pause| (32..=40).contains(&pause.as_secs())), "{pauses:?}");
            assert!(pauses.iter().any(|pause| *pause != pauses[0]));
        }
        assert!(throttled(u64::MAX).backoff(0) < 2 * MAX_RETRY_AFTER);
    }

    #[test]
    fn a_validation_error_names_fields_and_quotes_nothing() {
        let reply = r#"{"code":422,"message":"hunter2","details":{"causes":[{"field":"spec.x"}]}}"#;
        let error = ApiError::from_status(&serde_json::from_str(reply).unwrap(), &HeaderMap::new());
        assert_eq!(error.to_string(), "the object would be invalid at spec.x (HTTP 422)");
    }
}
