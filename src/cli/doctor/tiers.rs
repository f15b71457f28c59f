//! Whether every replica has its tier, and every tier its class.

use std::collections::BTreeSet;

use super::{findings::Findings, subject::Subject};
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
