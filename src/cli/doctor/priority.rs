//! Whether Functions really give way to other Pods.

use http::Method;
use serde_json::Value;

use super::{
    findings::{Findings, Status},
    probe_pod::probe_pod,
    subject::Subject,
};
use crate::{
    cli::output::plural,
    client::{Api, ApiError},
};
use autofission_core::{
    diagnostics::priority,
    model::{Name, TIER_LABEL, Tier},
};

/// One namespace's quota or policy may refuse what the next allows.
const MAX_NAMESPACES: usize = 3;

enum Probe {
    Surplus {
        class: String,
        priority: i64,
    },
    Unchanged(String),
    /// By admission, and not by RBAC.
    Refused(String),
    Unclear(String),
}

pub async fn examine(api: &Api, subject: &Subject<'_>, has_webhook: bool, findings: &mut Findings) {
    let tiers_are_on = subject.tiers().are_enabled();
    if !tiers_are_on && subject.installed.is_some() {
        return examine_without_tiers(subject, has_webhook, findings);
    }
    // A controller that the user cannot see may have tiers all the same.
    match probe(api, subject).await {
        Probe::Surplus { class, priority } => judge_class(subject, &class, priority, findings),
        _ if !tiers_are_on => examine_without_tiers(subject, has_webhook, findings),
        Probe::Unchanged(cause) => {
            let message = format!(
                "{cause}, so new replicas get no tier, and give way only when MaxScale is cut. \
                 /mutate-pods must be registered, and the API server must reach it and trust its \
                 certificate"
            );
            let mut remedy = vec![subject.turn_tiers_on()];
            if let Some(installed) = subject.installed {
                remedy.extend([installed.kubectl("logs"), installed.kubectl("rollout restart")]);
            }
            findings.add(Status::Failed, "priority", message, remedy);
        }
        Probe::Refused(cause) => {
            let message =
                format!("{cause}. If that holds for replicas too, Functions there borrow nothing");
            let list = "kubectl get validatingadmissionpolicies,validatingwebhookconfigurations";
            findings.add(Status::Warning, "priority", message, [list.to_owned()]);
        }
        Probe::Unclear(cause) => findings.skip("priority", cause),
    }
}

fn judge_class(subject: &Subject, class: &str, priority: i64, findings: &mut Findings) {
    if let Some(expected) = &subject.tiers().surplus_class
        && *expected != class
    {
        let message = format!(
            "in a dry run, a surplus replica did not get PriorityClass {expected}: the class is \
             missing, or the controller may not read it"
        );
        return findings.add(Status::Failed, "priority", message, [subject.turn_tiers_on()]);
    }
    let outcome = format!(
        "in a dry run, a surplus replica got PriorityClass {class}, of priority {priority}"
    );
    if priority < 0 {
        return findings.ok("priority", format!("Functions give way: {outcome}"));
    }
    let message = format!(
        "{outcome}, so ordinary Pods can neither preempt it nor claim its room. The value of a \
         class is immutable: delete it, and let the chart create it with a negative one"
    );
    let delete = subject.tiers().surplus_class.iter();
    let delete = delete.map(|name| format!("kubectl delete priorityclass {name}"));
    findings.add(Status::Failed, "priority", message, delete.chain([subject.turn_tiers_on()]));
}

fn examine_without_tiers(subject: &Subject, has_webhook: bool, findings: &mut Findings) {
    let decisions = subject.decisions;
    let reports = &subject.reports;
    let pods: usize = reports.iter().map(|report| decisions.pods(&report.plan).count()).sum();
    let turn_tiers_on = subject.turn_tiers_on();
    if let Some(finding) =
        priority::not_preemptible_among(decisions, reports, &turn_tiers_on, has_webhook)
    {
        findings.report("priority", "", &finding);
    } else if pods == 0 {
        findings.skip("priority", "no managed Function has a Pod yet");
    } else {
        findings.ok("priority", format!("negative on {}", plural(pods, "Function Pod")));
    }
}

async fn probe(api: &Api, subject: &Subject<'_>) -> Probe {
    let mut causes = Vec::new();
    for namespace in namespaces(api, subject) {
        match probe_in(api, subject, &namespace).await {
            Probe::Unclear(cause) => causes.push(cause),
            outcome => return outcome,
        }
    }
    Probe::Unclear(causes.join("; "))
}

/// Where the Functions' Pods are, or would be.
fn namespaces(api: &Api, subject: &Subject) -> Vec<Name> {
    let mut namespaces = Vec::new();
    for report in &subject.reports {
        let namespace = &report.plan.owner.namespace;
        if namespaces.len() < MAX_NAMESPACES && !namespaces.contains(namespace) {
            namespaces.push(namespace.clone());
        }
    }
    if namespaces.is_empty() {
        let namespace = subject.namespace.clone().unwrap_or_else(|| api.namespace().into());
        namespaces.push(subject.decisions.plans.fission.workload_namespace(&namespace));
    }
    namespaces
}

async fn probe_in(api: &Api, subject: &Subject<'_>, namespace: &Name) -> Probe {
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let pod = probe_pod(&subject.decisions.plans, namespace);
    match api.send::<Value>(Method::POST, &path, &pod).await {
        Ok(pod) if pod["metadata"]["labels"][TIER_LABEL] == Tier::Surplus.name() => {
            Probe::Surplus {
                class: pod["spec"]["priorityClassName"].as_str().unwrap_or_default().to_owned(),
                priority: pod["spec"]["priority"].as_i64().unwrap_or(0),
            }
        }
        Ok(_) => Probe::Unchanged(format!("a dry run of a Pod in {namespace} came back unchanged")),
        Err(ApiError::Status { message, .. })
            if message.contains("failed calling webhook")
                && message.contains("autoscaling.fission.io") =>
        {
            Probe::Unchanged(message)
        }
        Err(ApiError::Status { message, .. })
            if message.contains("denied") || message.to_lowercase().contains("priority") =>
        {
            Probe::Refused(format!(
                "in a dry run, a surplus replica in {namespace} was refused: {message}"
            ))
        }
        Err(error) => {
            Probe::Unclear(format!("a dry run of a Pod in {namespace} shows nothing: {error}"))
        }
    }
}
