//! Requests to the API server, each with a deadline.
//!
//! Bodies are read here and not by the client's typed calls, which log an object that they cannot
//! decode.

use std::{fmt, sync::Arc, time::Duration};

use autofission_core::{ledger::Kind, model::Key};
use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::{sleep, timeout};

const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const AGENT: &str = concat!("autofission/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    pub(super) server: Arc<str>,
    pub timeout: Duration,
    pub retries: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String, retry_after: Option<Duration>, warnings: Vec<String> },
    #[error("{0}")]
    Transport(String),
    #[error("no answer in time")]
    Timeout,
    #[error("the answer is not that of a Kubernetes API server")]
    Malformed,
}

/// An error with the action that it stopped, and its remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub verb: &'static str,
    pub resource: &'static str,
    server: Arc<str>,
    pub error: ApiError,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub code: u16,
    message: String,
    details: Details,
    /// The `Warning` headers of the reply.
    #[serde(skip)]
    warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    field: String,
}

impl Status {
    pub fn into_error(self, retry_after: Option<Duration>) -> ApiError {
        let reason = http::StatusCode::from_u16(self.code).ok().and_then(|c| c.canonical_reason());
        let message = if self.code == 422 && !self.details.causes.is_empty() {
            // The full message quotes the object.
            let fields: Vec<_> = self.details.causes.into_iter().map(|cause| cause.field).collect();
            format!("the object would be invalid at {}", fields.join(", "))
        } else if self.message.is_empty() {
            reason.unwrap_or("an error").to_owned()
        } else {
            self.message
                .replace('"', "'")
                .replace(char::is_control, " ")
                .chars()
                .take(700)
                .collect()
        };
        ApiError::Status { code: self.code, message, retry_after, warnings: self.warnings }
    }
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Transport(_) | Self::Timeout)
            || matches!(self.code(), Some(410 | 429 | 500 | 502 | 503 | 504))
    }

    /// The pause before the next try, after this many in a row have failed.
    pub fn backoff(&self, failures: u32) -> Duration {
        let doubled = Duration::from_millis(100 << failures.min(6));
        match self {
            Self::Status { retry_after: Some(asked), .. } => doubled.max(*asked),
            _ => doubled,
        }
        .min(LONGEST_BACKOFF)
    }

    fn transport(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Transport(root.replace(char::is_control, " "))
    }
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
            None => write!(
                f,
                "{error}. Check that the API server is reachable, or choose another with \
                 --kubeconfig or --context"
            ),
        }
    }
}

impl std::error::Error for Failure {}

impl Api {
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub fn failure(&self, verb: &'static str, resource: &'static str, error: ApiError) -> Failure {
        Failure { verb, resource, server: self.server.clone(), error }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.call(Method::GET, path, Vec::new()).await
    }

    pub async fn get_object<T: DeserializeOwned>(
        &self,
        kind: Kind,
        key: &Key,
    ) -> Result<T, ApiError> {
        self.get(&super::query::path_of(kind, key)).await
    }

    /// A PATCH is sent as a merge patch.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.call(method, path, serde_json::to_vec(body).map_err(|_| ApiError::Malformed)?).await
    }

    /// For reads only.
    pub async fn retrying<T, F>(&self, mut read: impl FnMut() -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let mut failures = 0;
        loop {
            match read().await {
                Err(error) if error.is_transient() && failures < self.retries => {
                    sleep(error.backoff(failures)).await;
                    failures += 1;
                }
                result => return result,
            }
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<T, ApiError> {
        let reply = self.collect(self.open(method, path, body).await?).await?;
        autofission_core::model::decode(&reply).map_err(|_| ApiError::Malformed)
    }

    /// The body of a successful reply, unread.
    pub(super) async fn open(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<Body, ApiError> {
        let format = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, format)
            .header(header::USER_AGENT, AGENT)
            .body(Body::from(body))
            .map_err(|error| ApiError::transport(&error))?;
        let reply = timeout(self.timeout, self.client.send(request)).await;
        let reply = reply.map_err(|_| ApiError::Timeout)?.map_err(|e| ApiError::transport(&e))?;
        let (head, body) = reply.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let seconds =
            head.headers.get(header::RETRY_AFTER).and_then(|s| s.to_str().ok()?.parse().ok());
        let text = self.collect(body).await.unwrap_or_default();
        let status = serde_json::from_slice(&text).unwrap_or_default();
        let warnings = head.headers.get_all(header::WARNING).iter();
        let warnings = warnings.filter_map(|text| text.to_str().ok()).map(str::to_owned).collect();
        Err(Status { code: head.status.as_u16(), warnings, ..status }
            .into_error(seconds.map(Duration::from_secs)))
    }

    async fn collect(&self, body: Body) -> Result<Bytes, ApiError> {
        let bytes = timeout(self.timeout, body.collect_bytes()).await;
        bytes.map_err(|_| ApiError::Timeout)?.map_err(|error| ApiError::transport(&error))
    }
}

/// `None` at the end of the body.
pub(super) async fn next_chunk(
    body: &mut Body,
    patience: Duration,
) -> Result<Option<Bytes>, ApiError> {
    let frame = timeout(patience, body.frame()).await.map_err(|_| ApiError::Timeout)?;
    let frame = frame.transpose().map_err(|error| ApiError::transport(&error))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_backoff_exceeds_five_seconds() {
        let throttled = Status { code: 429, ..Status::default() };
        for error in [ApiError::Timeout, throttled.into_error(Some(Duration::from_secs(32)))] {
            assert_eq!(error.backoff(u32::MAX), LONGEST_BACKOFF);
            assert!(error.backoff(0) <= LONGEST_BACKOFF);
        }
    }

    #[test]
    fn a_validation_error_names_fields_and_quotes_nothing() {
        let reply = r#"{"code":422,"message":"hunter2","details":{"causes":[{"field":"spec.x"}]}}"#;
        let error = serde_json::from_str::<Status>(reply).unwrap().into_error(None);
        assert_eq!(error.to_string(), "the object would be invalid at spec.x (HTTP 422)");
    }
}
