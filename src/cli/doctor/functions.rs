//! What keeps a Function's limit or code from reaching its Pods.

use super::findings::{Findings, Status};
use crate::cli::output::plural;
use autofission_core::{
    capacity::{Evaluator, Report, Verdict},
    diagnostics::{Audience, Finding, Remedy, Severity, metadata, priority, room, spec, workload},
    fission::Function,
    model::Name,
};

pub fn examine(evaluator: &Evaluator, namespace: Option<&Name>, findings: &mut Findings) {
    let within = |function: &Function| namespace.is_none_or(|name| function.key.namespace == *name);
    let mut reports = evaluator.reports();
    reports.retain(|report| within(&report.plan.function));
    examine_priority(evaluator, &reports, findings);

    let before = findings.total();
    if let Some(cause) = evaluator.unknown_reason() {
        let message = format!("{cause}, so nothing is written");
        findings.add(Status::Failed, "nodes", message, ["kubectl get nodes".to_owned()]);
    }
    let opt_in = &evaluator.plans.settings.opt_in;
    for function in evaluator.plans.catalog.functions.iter().filter(|function| within(function)) {
        if let Some(finding) = metadata::near_miss(function, opt_in) {
            add(findings, function, &finding);
        }
    }
    for report in &reports {
        for finding in findings_of(evaluator, report) {
            add(findings, &report.plan.function, &finding);
        }
    }
    if findings.total() == before {
        let functions = plural(reports.len(), "managed Function");
        findings.ok("function", format!("nothing is amiss with {functions}"));
    }
}

fn examine_priority(evaluator: &Evaluator, reports: &[Report], findings: &mut Findings) {
    let pods: usize = reports.iter().map(|report| evaluator.pods(&report.plan).count()).sum();
    if let Some(finding) = priority::not_preemptible_among(evaluator, reports) {
        let commands = finding.remedy.commands().to_vec();
        findings.add(status(finding.severity), "priority", finding.message, commands);
    } else if pods == 0 {
        findings.skip("priority", "no managed Function has a Pod yet");
    } else {
        findings.ok("priority", format!("negative on {}", plural(pods, "Function Pod")));
    }
}

fn findings_of(evaluator: &Evaluator, report: &Report) -> impl Iterator<Item = Finding> {
    let plan = &report.plan;
    let findings = [
        finding_of_verdict(evaluator, report),
        spec::unwatched_namespace(&plan.function, &evaluator.plans),
        spec::empty_environment_namespace(&plan.function),
        workload::frozen_label(plan),
        workload::resource_drift(plan),
        report.hpa_drift().map(|maximum| workload::hpa_drift(plan, maximum)),
        workload::missing_hpa(report, &evaluator.plans),
    ];
    findings.into_iter().flatten()
}

fn finding_of_verdict(evaluator: &Evaluator, report: &Report) -> Option<Finding> {
    match &report.verdict {
        Verdict::Sized(sizing) => room::shortages(&report.plan, sizing).into_iter().next(),
        // A cause that all Functions share is reported once.
        Verdict::Unknown(_) if evaluator.unknown_reason().is_some() => None,
        verdict => room::no_ceiling(&report.plan, verdict, Audience::Anyone),
    }
}

fn add(findings: &mut Findings, function: &Function, finding: &Finding) {
    let mut message = format!("{}: {}", function.key, finding.message);
    if let Remedy::Alternatives(_) = finding.remedy {
        message.push_str(". Run one of these");
    }
    let commands = finding.remedy.commands().to_vec();
    findings.add(status(finding.severity), "function", message, commands);
}

fn status(severity: Severity) -> Status {
    match severity {
        Severity::Warning => Status::Warning,
        Severity::Failure | Severity::Refusal => Status::Failed,
    }
}
