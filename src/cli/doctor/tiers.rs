//! Whether every replica has its tier, and every tier its class.

use std::collections::BTreeSet;

use super::{
    findings::{Findings, Status},
    subject::Subject,
};
use crate::cli::output::plural;
use autofission_core::{
    diagnostics::{Remedy, tiers},
    ledger::Kind,
    plan::TierProblem,
};

pub fn examine(subject: &Subject, findings: &mut Findings) {
    if !subject.tiers().are_enabled() {
        return;
    }
    let before = findings.total();
    examine_problems(subject, findings);
    examine_replicas(subject, findings);
    examine_lower_pods(subject, findings);
    if findings.total() == before {
        let base: u32 = subject.reports.iter().map(|report| report.base_replicas).sum();
        let surplus: u32 = subject.reports.iter().map(|report| report.surplus_replicas).sum();
        let surplus = plural(surplus, "surplus replica");
        findings.ok("tiers", format!("{base} base and {surplus}, and none lacks its tier"));
    }
}

fn examine_problems(subject: &Subject, findings: &mut Findings) {
    let classes_are_unknown =
        subject.decisions.plans.catalog.unreadable.contains(&Kind::PriorityClass);
    let mut missing_classes = BTreeSet::new();
    for report in &subject.reports {
        let plan = &report.plan;
        for problem in tiers::problems(plan) {
            let mut finding = tiers::problem(plan, &subject.decisions.plans, problem);
            let TierProblem::MissingClass(class) = problem else {
                findings.report("tiers", &format!("{}: ", plan.function.key), &finding);
                continue;
            };
            if let Some(installed) = subject.installed {
                finding.remedy = Remedy::Steps(vec![installed.upgrade("")]);
            }
            // All Functions share it, so it is reported once.
            if !classes_are_unknown && missing_classes.insert(class) {
                findings.report("tiers", "", &finding);
            }
        }
    }
}

fn examine_replicas(subject: &Subject, findings: &mut Findings) {
    let mut reports: Vec<_> = subject.reports.iter().collect();
    reports.sort_by_key(|report| std::cmp::Reverse(report.untiered_replicas));
    let mut found = Vec::new();
    for report in reports {
        if let Some(finding) = tiers::untiered_replicas(subject.decisions, report) {
            found.push((&*report.plan, finding));
        }
    }
    findings.report_first("tiers", &found, "have no tier");
}

/// The scheduler preempts the lowest priority first.
fn examine_lower_pods(subject: &Subject, findings: &mut Findings) {
    let (plans, snapshot) = (&subject.decisions.plans, subject.decisions.snapshot());
    let Some(surplus) = plans.surplus_priority else { return };
    let others = snapshot.pods().filter(|pod| !plans.managed.owns(pod));
    let Some(lowest) =
        others.map(|pod| pod.info.priority).min().filter(|lowest| *lowest <= surplus)
    else {
        return;
    };
    let message = format!(
        "some Pods have a priority of {lowest}, so the scheduler may preempt them before surplus replicas, \
         which have {surplus}. Give those a lower class"
    );
    let value = i64::from(lowest) - 1;
    let values = format!(
        "--set priorityClasses.surplus.name=autofission-surplus{value},priorityClasses.surplus.value={value}"
    );
    findings.add(
        Status::Warning,
        "tiers",
        message,
        subject.installed.map(|installed| installed.upgrade(&values)),
    );
}
