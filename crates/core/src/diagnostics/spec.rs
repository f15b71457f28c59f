//! What keeps a Function from being managed, or from getting any Pod.

use super::{
    commands,
    finding::{Audience, Finding, Severity},
};
use crate::{
    fission::{Function, Refusal},
    model::shell_word,
    plan::{Plan, Plans},
};

/// One finding for each field at fault.
pub fn refusals(plan: &Plan, audience: Audience) -> Vec<Finding> {
    let finding = |refusal: &Refusal| {
        let message = match audience {
            Audience::Author => refusal.for_author(),
            Audience::Anyone => refusal.to_string(),
        };
        Finding::new(Severity::Refusal, &refusal.field(), message)
            .with_steps([remedy_of(refusal, &plan.function)])
    };
    plan.refusals.iter().map(finding).collect()
}

/// All of the [`refusals`] as one finding.
pub fn refused(plan: &Plan, audience: Audience) -> Option<Finding> {
    let mut messages = Vec::new();
    let mut steps = Vec::new();
    for finding in refusals(plan, audience) {
        steps.extend_from_slice(finding.remedy.commands());
        messages.push(finding.message);
    }
    let field = plan.refusals.first()?.field();
    Some(Finding::new(Severity::Refusal, &field, messages.join("; ")).with_steps(steps))
}

fn remedy_of(refusal: &Refusal, function: &Function) -> String {
    match refusal {
        Refusal::Executor(_) => commands::update_function(function, "--executortype newdeploy"),
        Refusal::ContainerExecutor { opt_in_key } => {
            function.annotate_command(&format!("{opt_in_key}=false"))
        }
        Refusal::NoRequest { resource } => {
            let flag = if *resource == "cpu" { "--mincpu 100" } else { "--minmemory 128" };
            commands::update_function(function, flag)
        }
        Refusal::Policy { key, .. } => function.annotate_command(&format!("{key}-")),
        Refusal::ZeroRequest { .. } | Refusal::Broken(_) => commands::explain(function),
    }
}

/// For a Function that has not opted in. The API server refuses it just the same.
pub fn unreadable(function: &Function) -> Option<Finding> {
    let refusal = Refusal::Broken(function.spec_error.clone()?);
    Some(Finding::new(Severity::Refusal, &refusal.field(), refusal.for_author()))
}

/// `cause` is a replica's or a sizing's `rejection`.
pub fn rejected_replica(function: &Function, cause: &str) -> Finding {
    let message = format!("no replica can be created: {cause}");
    Finding::new(Severity::Failure, "spec.resources", message)
        .with_steps([commands::explain(function)])
}

pub fn empty_environment_namespace(function: &Function) -> Option<Finding> {
    const FIELD: &str = "spec.environment.namespace";
    if function.spec_error.is_some() || !function.environment.namespace.is_empty() {
        return None;
    }
    let namespace = &function.key.namespace;
    let message = format!("{FIELD} is empty, so it gets no Deployment: set it to {namespace}");
    let spec = serde_json::json!({"environment": {"namespace": namespace}});
    let command = commands::patch_spec(&function.kubectl_target(), &spec.to_string());
    Some(Finding::new(Severity::Failure, FIELD, message).with_steps([command]))
}

/// For a plan that was made from manifests alone.
pub fn unchecked_requests(plan: &Plan) -> Option<Finding> {
    if plan.replica.is_ok() {
        return None;
    }
    let name = &plan.function.environment.name;
    let state = match plan.environment {
        Some(_) => "cannot be read",
        None => "is not among the files",
    };
    let message = format!("Environment {name} {state}, so the requests are not checked");
    Some(Finding::new(Severity::Warning, "spec.environment.name", message))
}

pub fn unwatched_namespace(function: &Function, plans: &Plans) -> Option<Finding> {
    let namespace = &function.key.namespace;
    if !plans.fission.ignores(namespace) {
        return None;
    }
    let mut namespaces: Vec<&str> = plans.fission.additional_namespaces().map(|n| &**n).collect();
    namespaces.push(namespace);
    let value = format!("additionalFissionNamespaces={{{}}}", namespaces.join(","));
    let arguments = format!("--set {}", shell_word(&value));
    let message = format!("Fission does not watch namespace {namespace}, so it gets no Pods");
    let finding = Finding::new(Severity::Failure, "metadata.namespace", message);
    Some(finding.with_steps([commands::upgrade_fission(plans, &arguments)]))
}
