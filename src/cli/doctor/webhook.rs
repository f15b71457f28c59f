//! Whether the webhook really answers, and for how long its certificates last.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::findings::{Findings, Status};
use crate::{
    cli::installed::Installed,
    client::{Api, ApiError},
    server::{EXPIRY_WARNING, PROBE, expiry},
};
use autofission_core::{
    capacity::Evaluator,
    fission::{OptIn, annotation},
    model::{Name, shell_word},
};

/// As in the chart's alert.
const SOON: SignedDuration = SignedDuration::from_hours(14 * 24);

enum Probe {
    /// With the expiry of the certificate that it served.
    Answered(Option<Timestamp>),
    Silent(String),
    Unclear(String),
}

/// Returns whether a webhook is installed, working or not.
pub async fn examine(
    api: &Api,
    installed: Option<&Installed>,
    evaluator: &Evaluator,
    namespace: Option<&Name>,
    findings: &mut Findings,
) -> bool {
    let managed = evaluator.plans.all.first().map(|plan| &plan.function.key.namespace);
    let namespace = namespace.or(managed).map_or(api.namespace(), |namespace| namespace);
    let configuration = configuration(api, installed).await;
    let expected = configuration.is_some()
        || installed.is_some_and(|installed| installed.cli.controller.tls_cert_file.is_some());
    let renewal = renewal(configuration.as_ref(), installed);

    let opt_in = &evaluator.plans.settings.opt_in;
    let outcome = match probe(api, namespace, opt_in, "mutate").await {
        Probe::Answered(_) => probe(api, namespace, opt_in, "validate").await,
        other => other,
    };
    let has_webhook = expected || matches!(outcome, Probe::Answered(_));
    match outcome {
        Probe::Answered(expires) => {
            findings.ok("webhook", "both routes refused a wrong Function, in a dry run");
            if let Some(expires) = expires {
                judge("the serving certificate", expires, &renewal, findings);
            }
        }
        Probe::Silent(cause) if expected => {
            let message = format!(
                "{cause}. The API server must reach the webhook's port through any firewall, and trust \
                 its certificate"
            );
            let list = "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations";
            let mut remedy = vec![list.to_owned()];
            if let Some(installed) = installed {
                remedy.extend([installed.kubectl("logs"), installed.kubectl("rollout restart")]);
            }
            findings.add(Status::Failed, "webhook", message, remedy);
        }
        Probe::Silent(_) => {
            let install = "helm install autofission deploy/helm/autofission -n fission".to_owned();
            let remedy = installed
                .map_or(install, |installed| installed.upgrade("--set webhook.enabled=true"));
            let message = "none is installed, so nothing is refused, clamped or kept";
            findings.add(Status::Warning, "webhook", message, [remedy]);
        }
        Probe::Unclear(cause) => findings
            .skip("webhook", format!("a dry-run create in {namespace} shows nothing: {cause}")),
    }

    if let Some(configuration) = configuration {
        let bundle =
            configuration.pointer("/webhooks/0/clientConfig/caBundle").and_then(Value::as_str);
        let pem = BASE64_STANDARD.decode(bundle.unwrap_or_default()).unwrap_or_default();
        match CertificateDer::pem_slice_iter(&pem).filter_map(|der| expiry(&der.ok()?)).max() {
            Some(expires) => judge("the webhook's CA", expires, &renewal, findings),
            None => findings.add(
                Status::Failed,
                "certificate",
                "the webhook's caBundle holds no CA",
                renewal,
            ),
        }
    }
    has_webhook
}

/// Creates, in a dry run, a Function that only this route refuses.
async fn probe(api: &Api, namespace: &str, opt_in: &OptIn, route: &str) -> Probe {
    let reference = json!({"name": PROBE, "namespace": namespace});
    // The CRD refuses the first before /validate sees it, and /mutate lets the second pass.
    let (executor, max_scale) = if route == "mutate" { ("container", 0) } else { ("newdeploy", 1) };
    let function = json!({
        "apiVersion": "fission.io/v1",
        "kind": "Function",
        "metadata": {"name": PROBE, "annotations": {&opt_in.key: opt_in.value, annotation::WEIGHT: "0"}},
        "spec": {
            "environment": reference,
            "package": {"packageref": reference},
            "InvokeStrategy": {
                "StrategyType": "execution",
                "ExecutionStrategy": {
                    "ExecutorType": executor,
                    "MaxScale": max_scale,
                },
            },
        },
    });
    let path = format!("/apis/fission.io/v1/namespaces/{namespace}/functions?dryRun=All");
    let silent = || Probe::Silent(format!("/{route} did not refuse a wrong Function in a dry run"));
    match api.send::<Value>(Method::POST, &path, &function).await {
        Ok(_) => silent(),
        Err(ApiError::Status { code: 422, .. }) if route == "mutate" => silent(),
        Err(ApiError::Status { message, warnings, .. })
            if message.contains("Autofission cannot manage") =>
        {
            let warned = warnings.iter().find_map(|warning| expiry_in_warning(warning));
            Probe::Answered(warned.or_else(|| expiry_in_denial(&message)))
        }
        Err(ApiError::Status { message, .. })
            if message.contains("failed calling webhook")
                && message.contains("autoscaling.fission.io") =>
        {
            Probe::Silent(message)
        }
        Err(error) => Probe::Unclear(error.to_string()),
    }
}

/// `header` is a `Warning` header, such as `299 - "TEXT"`.
fn expiry_in_warning(header: &str) -> Option<Timestamp> {
    let (_, time) = header.split_once(EXPIRY_WARNING)?;
    time.trim_end_matches('"').parse().ok()
}

/// Older controllers begin their denial with the probe's name and the time in seconds.
fn expiry_in_denial(message: &str) -> Option<Timestamp> {
    let (_, rest) = message.split_once(&format!("request: {PROBE} "))?;
    let (seconds, _) = rest.split_once(':')?;
    let seconds = seconds.parse().ok().filter(|seconds| *seconds > 0)?;
    Timestamp::from_second(seconds).ok()
}

/// The release's validating configuration, if it can be read.
async fn configuration(api: &Api, installed: Option<&Installed>) -> Option<Value> {
    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let mut list: Value = api.get(path).await.ok()?;
    let ours = |configuration: &Value| {
        let hook = configuration.pointer("/webhooks/0/name").and_then(Value::as_str);
        match installed {
            Some(installed) => configuration["metadata"]["name"] == *installed.key.name,
            None => hook.is_some_and(|name| name.ends_with("autoscaling.fission.io")),
        }
    };
    list.get_mut("items")?.as_array_mut()?.drain(..).find(ours)
}

fn renewal(configuration: Option<&Value>, installed: Option<&Installed>) -> Vec<String> {
    let source = configuration.and_then(|configuration| {
        configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].as_str()
    });
    match (source.and_then(|source| source.split_once('/')), installed) {
        (Some((namespace, name)), _) => {
            let target = format!("-n {} {}", shell_word(namespace), shell_word(name));
            vec![format!("kubectl describe certificate {target}"), format!("cmctl renew {target}")]
        }
        (None, Some(Installed { key, .. })) => {
            vec![format!(
                "autofission certs --force --service {} -n {}",
                shell_word(&key.name),
                shell_word(&key.namespace)
            )]
        }
        (None, None) => vec!["autofission certs --force".to_owned()],
    }
}

fn judge(what: &str, expires: Timestamp, renewal: &[String], findings: &mut Findings) {
    let left = expires.duration_since(Timestamp::now());
    let day = expires.strftime("%F");
    if left > SOON {
        findings.ok("certificate", format!("{what} is valid until {day}"));
    } else if left.is_positive() {
        findings.add(
            Status::Warning,
            "certificate",
            format!("{what} expires on {day}"),
            renewal.to_vec(),
        );
    } else {
        findings.add(
            Status::Failed,
            "certificate",
            format!("{what} expired on {day}"),
            renewal.to_vec(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_expiry_is_read_from_a_warning_or_from_an_older_controllers_denial() {
        let expiry = Timestamp::from_second(1_800_000_000).unwrap();
        let header = format!(r#"299 - "{EXPIRY_WARNING}{expiry}""#);
        assert_eq!(expiry_in_warning(&header), Some(expiry));
        let denial = "denied the request: autofission-doctor 1800000000: Autofission cannot manage";
        assert_eq!(expiry_in_denial(denial), Some(expiry));
        assert_eq!(expiry_in_denial("denied the request: Autofission cannot manage"), None);
    }
}
