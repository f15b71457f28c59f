//! What keeps a Function from serving, or its limit or code from reaching its Pods.

use std::collections::BTreeSet;

use super::{
    findings::{Findings, Status},
    subject::Subject,
};
use crate::cli::{output::plural, summary};
use autofission_core::{
    decide::{Decisions, Report, Verdict},
    diagnostics::{
        Audience, Finding, bound, drain, environment, first_replica, hpa, metadata, room, spec,
        tiers, workload,
    },
    fission::Function,
};

pub fn examine(subject: &Subject, findings: &mut Findings) {
    examine_environments(subject, findings);
    examine_namespaces(subject, findings);

    let decisions = subject.decisions;
    let before = findings.total();
    if let Some(cause) = decisions.unknown_reason() {
        let message = format!("{cause}, so nothing is written");
        findings.add(Status::Failed, "nodes", message, ["kubectl get nodes".to_owned()]);
    }
    let opt_in = &decisions.plans.settings.opt_in;
    for function in decisions.plans.catalog.functions.iter() {
        if subject.includes(function)
            && let Some(finding) = metadata::near_miss(function, opt_in)
        {
            add(findings, function, &finding);
        }
    }
    for report in &subject.reports {
        for finding in findings_of(decisions, report) {
            add(findings, &report.plan.function, &finding);
        }
    }
    examine_first_replicas(subject, findings);
    if findings.total() == before {
        let functions = plural(subject.reports.len(), "managed Function");
        if findings.count(Status::Skipped) > 0 {
            findings.ok(
                "function",
                format!("the checks that could be made find no fault in {functions}"),
            );
        } else {
            findings.ok("function", format!("nothing is amiss with {functions}"));
        }
    }
}

/// Those of managed Functions, each once.
fn examine_environments(subject: &Subject, findings: &mut Findings) {
    let mut seen = BTreeSet::new();
    for report in &subject.reports {
        let key = report.plan.function.environment_key();
        if seen.insert(key.clone())
            && let Some(finding) = environment::zero_grace(&report.plan, &subject.decisions.plans)
        {
            findings.report("environment", &format!("in {}, ", key.namespace), &finding);
        }
    }
}

fn examine_namespaces(subject: &Subject, findings: &mut Findings) {
    let namespaces: BTreeSet<_> =
        subject.reports.iter().map(|report| &report.plan.function.key.namespace).collect();
    for namespace in namespaces {
        if let Some(finding) = metadata::malformed_namespace_weight(subject.decisions, namespace) {
            findings.report("sharing", "", &finding);
        }
    }
}

/// Of every Function, since one that has not opted in can be starved by one that has.
fn examine_first_replicas(subject: &Subject, findings: &mut Findings) {
    let decisions = subject.decisions;
    let unbound = decisions.snapshot().unbound.iter();
    let waiting: BTreeSet<_> = unbound.filter_map(|pod| pod.owner.as_ref()).collect();
    let turn_tiers_on = subject.turn_tiers_on();
    for function in decisions.plans.catalog.functions.iter() {
        if !subject.includes(function) || !waiting.contains(&function.uid) {
            continue;
        }
        let report = summary::report(decisions, function);
        if let Some(finding) = first_replica::pending(decisions, &report, &turn_tiers_on) {
            add(findings, function, &finding);
        }
    }
}

fn findings_of(decisions: &Decisions, report: &Report) -> impl Iterator<Item = Finding> {
    let plan = &report.plan;
    let findings = [
        finding_of_verdict(decisions, report),
        spec::unwatched_namespace(&plan.function, &decisions.plans),
        spec::empty_environment_namespace(&plan.function),
        bound::left_by_autofission(plan).or_else(|| bound::nothing_to_manage(plan)),
        workload::frozen_label(plan),
        workload::resource_drift(plan),
        report.hpa_drift().map(|maximum| hpa::drift(plan, maximum)),
        hpa::missing(report, &decisions.plans),
        hpa::second_autoscaler(decisions, plan).or_else(|| hpa::inactive(report)),
        report.verdict.sizing().and_then(|sizing| tiers::cannot_give_way(plan, sizing)),
        workload::missing_replicas(decisions, report),
        hpa::unreachable_target(plan),
        drain::call_outlasts_grace(plan),
    ];
    findings.into_iter().flatten()
}

fn finding_of_verdict(decisions: &Decisions, report: &Report) -> Option<Finding> {
    match &report.verdict {
        Verdict::Sized(sizing) => room::shortages(&report.plan, sizing).into_iter().next(),
        // A cause that all Functions share is reported once.
        Verdict::Unknown(_) if decisions.unknown_reason().is_some() => None,
        verdict => room::no_ceiling(&report.plan, verdict, Audience::Anyone),
    }
}

fn add(findings: &mut Findings, function: &Function, finding: &Finding) {
    findings.report("function", &format!("{}: ", function.key), finding);
}
