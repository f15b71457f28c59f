//! What keeps a Function's limit or code from reaching its Pods.

use super::{Findings, Status, fission};
use crate::cli::output::plural;
use autofission_core::{
    capacity::{Evaluator, Report, Verdict},
    fission::{Function, Refusal, annotation},
    ledger::Kind,
    model::Name,
};

pub fn examine(evaluator: &Evaluator, namespace: Option<&Name>, findings: &mut Findings) {
    let within = |function: &Function| namespace.is_none_or(|name| function.key.namespace == *name);
    let mut reports = evaluator.reports();
    reports.retain(|report| within(&report.plan.function));
    priority(evaluator, &reports, findings);

    let before = findings.findings.len();
    if let Some(cause) = evaluator.unknown_reason() {
        findings.add(
            Status::Failed,
            "nodes",
            format!("{cause}, so nothing is written"),
            ["kubectl get nodes".to_owned()],
        );
    }
    let opt_in = &evaluator.plans.settings.opt_in;
    for function in evaluator.plans.catalog.functions.iter().filter(|function| within(function)) {
        if let Some(warning) = opt_in.near_miss(function) {
            let remedy = function.annotate_command(&format!("{}={}", opt_in.key, opt_in.value));
            findings.add(
                Status::Warning,
                "function",
                format!("{}: {warning}", function.key),
                [remedy],
            );
        }
    }
    for report in &reports {
        let mut add = |status, message: String, remedy: Vec<String>| {
            findings.add(
                status,
                "function",
                format!("{}: {message}", report.plan.function.key),
                remedy,
            );
        };
        verdict(evaluator, report, &mut add);
        workload(evaluator, report, &mut add);
    }
    if findings.findings.len() == before {
        findings.ok(
            "function",
            format!("nothing is amiss with {}", plural(reports.len(), "managed Function")),
        );
    }
}

fn update(function: &Function, flags: &str) -> String {
    format!(
        "fission function update --name {} -n {} {flags}",
        function.key.name, function.key.namespace
    )
}

/// Real Pods count before the replica, since Fission does not roll a Deployment for a new class.
fn priority(evaluator: &Evaluator, reports: &[Report], findings: &mut Findings) {
    let settled = |report: &&Report| report.unyielding_priority().is_none();
    let exposed: Vec<_> = reports
        .iter()
        .filter(|report| {
            !settled(report) || evaluator.pods(&report.plan).any(|pod| pod.info.priority >= 0)
        })
        .collect();
    if exposed.is_empty() {
        return match reports.iter().map(|report| evaluator.pods(&report.plan).count()).sum() {
            0_usize => findings.skip("priority", "no managed Function has a Pod yet"),
            pods => {
                findings.ok("priority", format!("negative on {}", plural(pods, "Function Pod")));
            }
        };
    }
    let names: Vec<_> = exposed.iter().map(|report| report.plan.function.key.to_string()).collect();
    let message = format!(
        "ordinary Pods cannot preempt the replicas of {}, whose PriorityClass is not negative. Give \
         Fission the runtime class, and recreate the Deployments that lack it",
        names.join(", ")
    );
    let deployed = exposed.iter().filter(|report| report.plan.deployment.is_some());
    let restart = format!(
        "kubectl rollout restart -n {} deployment/executor",
        evaluator.plans.settings.fission_namespace
    );
    let remedy = [fission::upgrade(evaluator, "-f deploy/fission-values.yaml"), restart];
    findings.add(
        Status::Warning,
        "priority",
        message,
        remedy.into_iter().chain(deployed.map(|r| r.plan.recreation())),
    );
}

fn verdict(
    evaluator: &Evaluator,
    report: &Report,
    add: &mut impl FnMut(Status, String, Vec<String>),
) {
    let function = &report.plan.function;
    let explain = format!("autofission explain {}", function.key);
    let mend = |refusal: &Refusal| match refusal {
        Refusal::Executor(_) => update(function, "--executortype newdeploy"),
        Refusal::NoRequest { resource } if *resource == "cpu" => update(function, "--mincpu 100"),
        Refusal::NoRequest { .. } => update(function, "--minmemory 128"),
        Refusal::Policy { key, .. } => function.annotate_command(&format!("{key}-")),
        Refusal::ZeroRequest { .. } | Refusal::Broken(_) => explain.clone(),
    };
    let problem = report.verdict.problem().unwrap_or_default();
    match &report.verdict {
        Verdict::Refused(refusals) => {
            add(Status::Failed, problem, refusals.iter().map(mend).collect());
        }
        Verdict::Unknown(_) if evaluator.unknown_reason().is_some() => {}
        Verdict::Unknown(_) => add(Status::Failed, problem, vec![explain]),
        Verdict::Sized(sizing) => match &sizing.rejection {
            Some(cause) => {
                add(Status::Failed, format!("no replica can be created: {cause}"), vec![explain]);
            }
            None if sizing.capacity < function.floor() => {
                add(
                    Status::Warning,
                    format!("there is room for {}", plural(sizing.capacity, "replica")),
                    vec![explain],
                );
            }
            None => {}
        },
    }
}

fn workload(
    evaluator: &Evaluator,
    report: &Report,
    add: &mut impl FnMut(Status, String, Vec<String>),
) {
    let (plan, function) = (&report.plan, &report.plan.function);
    let (namespace, recreate) = (&function.key.namespace, || vec![plan.recreation()]);
    if evaluator.plans.fission.ignores(namespace) {
        let all: Vec<_> = evaluator
            .plans
            .fission
            .further_namespaces()
            .chain([namespace])
            .map(|name| &**name)
            .collect();
        let remedy = fission::upgrade(
            evaluator,
            &format!("--set 'additionalFissionNamespaces={{{}}}'", all.join(",")),
        );
        add(
            Status::Failed,
            format!("Fission does not watch namespace {namespace}, so it gets no Pods"),
            vec![remedy],
        );
    }
    if function.broken.is_none() && function.environment.namespace.is_empty() {
        let patch = format!(r#"'{{"spec":{{"environment":{{"namespace":"{namespace}"}}}}}}'"#);
        let remedy = format!("kubectl patch {} --type merge -p {patch}", function.kubectl_target());
        add(
            Status::Failed,
            "spec.environment.namespace is empty, so it gets no Deployment".to_owned(),
            vec![remedy],
        );
    }
    if let Some(label) = plan.frozen_by() {
        let selector = plan.deployment.as_ref().map(|deployment| &deployment.selector);
        let added = function
            .labels
            .get(&label)
            .filter(|_| selector.is_some_and(|s| s.get(&label).is_none()));
        // Turning the opt-in label into an annotation restarts nothing.
        let remedy = match added.filter(|_| label.starts_with(annotation::PREFIX)) {
            Some(value) => {
                vec![
                    function.annotate_command(&format!("{label}={value}")),
                    format!("kubectl label {} {label}-", function.kubectl_target()),
                ]
            }
            None => recreate(),
        };
        add(
            Status::Failed,
            format!(
                "code updates are frozen, as label {label} differs from its Deployment's selector"
            ),
            remedy,
        );
    }
    if plan.resources_drifted() {
        add(
            Status::Warning,
            "its resources differ from its Deployment's, which Fission does not roll".to_owned(),
            recreate(),
        );
    }
    let stored = function.max_scale.unwrap_or(0);
    let hpas_known = !evaluator.plans.catalog.unreadable.contains(&Kind::Hpa);
    match report.hpa_drift() {
        Some(maximum) if function.min_scale == 0 => {
            let message = format!(
                "its HPA keeps a maximum of {maximum}, although MaxScale is {stored}. An update of MinScale \
                 to 0 does that, and leaves code updates frozen too. Run one of these"
            );
            add(Status::Failed, message, vec![update(function, "--minscale 1"), plan.recreation()]);
        }
        Some(maximum) => {
            add(
                Status::Failed,
                format!("its HPA keeps a maximum of {maximum}, although MaxScale is {stored}"),
                recreate(),
            );
        }
        None if hpas_known && report.hpa_maximum.is_none() && plan.deployment.is_some() => {
            // Fission makes the HPA once the first Pod is available.
            let status = if report.replicas > 0 { Status::Failed } else { Status::Warning };
            add(
                status,
                "it has a Deployment but its HPA is missing, so MaxScale has no effect".to_owned(),
                recreate(),
            );
        }
        None => {}
    }
}
