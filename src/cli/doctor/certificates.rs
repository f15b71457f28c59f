//! How long the webhook's certificate and its CA are still valid.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;

use super::findings::{Findings, Status};
use crate::{
    cli::installed::Installed,
    server::{EXPIRY_WARNING, PROBE, START_WARNING, Validity},
};
use autofission_core::model::shell_word;

/// As in the chart's alert.
const SOON: SignedDuration = SignedDuration::from_hours(14 * 24);

pub struct Renewal {
    by_cert_manager: bool,
    commands: Vec<String>,
}

impl Renewal {
    pub fn new(configuration: Option<&Value>, installed: Option<&Installed>) -> Self {
        let source = configuration.and_then(|configuration| {
            configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].as_str()
        });
        let commands = match (source.and_then(|source| source.split_once('/')), installed) {
            (Some((namespace, name)), _) => {
                let target = format!("-n {} {}", shell_word(namespace), shell_word(name));
                vec![
                    format!("kubectl describe certificate {target}"),
                    format!("cmctl renew {target}"),
                ]
            }
            (None, Some(Installed { key, .. })) => {
                let (service, namespace) = (shell_word(&key.name), shell_word(&key.namespace));
                vec![format!("autofission certs --force --service {service} -n {namespace}")]
            }
            (None, None) => vec!["autofission certs --force".to_owned()],
        };
        Self { by_cert_manager: source.is_some(), commands }
    }

    pub fn examine_authority(&self, configuration: &Value, findings: &mut Findings) {
        let bundle = configuration["webhooks"][0]["clientConfig"]["caBundle"].as_str();
        let pem = BASE64_STANDARD.decode(bundle.unwrap_or_default()).unwrap_or_default();
        let all = CertificateDer::pem_slice_iter(&pem).filter_map(|der| Validity::of(&der.ok()?));
        if let Some(validity) = all.max_by_key(|validity| validity.expiry) {
            return self.examine("the webhook's CA", validity, findings);
        }
        let message = "the webhook's caBundle holds no CA";
        findings.add(Status::Failed, "certificate", message, self.commands.clone());
    }

    pub fn examine(&self, what: &str, validity: Validity, findings: &mut Findings) {
        let left = validity.expiry.duration_since(Timestamp::now());
        let day = validity.expiry.strftime("%F");
        if left > self.notice(validity) {
            return findings.ok("certificate", format!("{what} is valid until {day}"));
        }
        let (status, verb) = if left.is_positive() {
            (Status::Warning, "expires")
        } else {
            (Status::Failed, "expired")
        };
        findings.add(
            status,
            "certificate",
            format!("{what} {verb} on {day}"),
            self.commands.clone(),
        );
    }

    /// cert-manager renews when a third of the lifetime is left.
    fn notice(&self, validity: Validity) -> SignedDuration {
        let lifetime = validity.expiry.duration_since(validity.start).abs();
        if self.by_cert_manager { SOON.min(lifetime / 4) } else { SOON }
    }
}

/// From the webhook's denial of the probe, and its `Warning` headers such as `299 - "TEXT"`.
pub fn served_validity(denial: &str, warnings: &[String]) -> Option<Validity> {
    let time_after = |lead: &str| {
        let (_, time) = warnings.iter().find_map(|header| header.split_once(lead))?;
        time.trim_end_matches('"').parse().ok()
    };
    Some(Validity {
        start: time_after(START_WARNING).unwrap_or(Timestamp::UNIX_EPOCH),
        expiry: time_after(EXPIRY_WARNING).or_else(|| expiry_in_denial(denial))?,
    })
}

/// Older controllers begin their denial with the probe's name and the time in seconds.
fn expiry_in_denial(message: &str) -> Option<Timestamp> {
    let (_, rest) = message.split_once(&format!("request: {PROBE} "))?;
    let (seconds, _) = rest.split_once(':')?;
    let seconds = seconds.parse().ok().filter(|seconds| *seconds > 0)?;
    Timestamp::from_second(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_expiry_is_read_from_a_warning_or_from_an_older_controllers_denial() {
        let expiry = Timestamp::from_second(1_800_000_000).unwrap();
        let read = |denial, warnings: &[String]| {
            served_validity(denial, warnings).map(|found| found.expiry)
        };
        assert_eq!(read("", &[format!(r#"299 - "{EXPIRY_WARNING}{expiry}""#)]), Some(expiry));
        assert_eq!(
            read("denied the request: autofission-doctor 1800000000: Autofission", &[]),
            Some(expiry)
        );
        assert_eq!(read("denied the request: Autofission cannot manage", &[]), None);
    }

    #[test]
    fn a_short_certificate_that_cert_manager_renews_is_near_its_end_only_after_that_was_due() {
        let week = SignedDuration::from_hours(7 * 24);
        let validity =
            Validity { start: Timestamp::UNIX_EPOCH, expiry: Timestamp::UNIX_EPOCH + week };
        let notice =
            |by_cert_manager| Renewal { by_cert_manager, commands: Vec::new() }.notice(validity);
        assert_eq!((notice(true), notice(false)), (week / 4, SOON));
    }
}
