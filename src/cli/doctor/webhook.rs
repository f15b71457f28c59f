//! Whether the webhook really answers, and for how long its certificates last.

use http::Method;
use serde_json::{Value, json};

use super::{
    certificates::{Renewal, served_validity},
    findings::{Findings, Status},
};
use crate::{
    cli::installed::Installed,
    client::{Api, ApiError},
    server::{PROBE, Validity},
};
use autofission_core::{
    decide::Decisions,
    fission::{OptIn, annotation},
    model::Name,
};

enum Probe {
    /// With the validity of the certificate that it served.
    Answered(Option<Validity>),
    Silent(String),
    Unclear(String),
}

/// Returns whether a webhook is installed, working or not.
pub async fn examine(
    api: &Api,
    installed: Option<&Installed>,
    decisions: &Decisions,
    namespace: Option<&Name>,
    findings: &mut Findings,
) -> bool {
    let managed = decisions.plans.all.first().map(|plan| &plan.function.key.namespace);
    let namespace = namespace.or(managed).map_or(api.namespace(), |namespace| namespace);
    let configuration = configuration(api, installed).await;
    let expected = configuration.is_some()
        || installed.is_some_and(|installed| installed.cli.controller.tls_cert_file.is_some());
    let renewal = Renewal::new(configuration.as_ref(), installed);

    let opt_in = &decisions.plans.settings.opt_in;
    let outcome = match probe(api, namespace, opt_in, "mutate").await {
        Probe::Answered(_) => probe(api, namespace, opt_in, "validate").await,
        other => other,
    };
    let has_webhook = expected || matches!(outcome, Probe::Answered(_));
    match outcome {
        Probe::Answered(validity) => {
            findings.ok("webhook", "both routes refused a wrong Function, in a dry run");
            if let Some(validity) = validity {
                renewal.examine("the serving certificate", validity, findings);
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
        renewal.examine_authority(&configuration, findings);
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
            Probe::Answered(served_validity(&message, &warnings))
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
