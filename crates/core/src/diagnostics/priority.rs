//! Replicas that ordinary Pods cannot preempt, where tiers are off.

use std::collections::BTreeSet;

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::decide::{Decisions, Report};

/// The priority comes from the Environment's podspec, or from Fission's.
const FIELD: &str = "spec.environment";

/// Of one Function's next replica. The remedy is for all Functions together.
pub fn not_preemptible(report: &Report) -> Option<Finding> {
    let priority = report.unyielding_priority()?;
    let message = sentence("its priority", &priority.to_string(), "it");
    Some(Finding::new(Severity::Warning, FIELD, message))
}

/// One finding for all of these Functions, since one setting mends them all. `turn_tiers_on` is the
/// command that does so.
pub fn not_preemptible_among(
    decisions: &Decisions,
    reports: &[Report],
    turn_tiers_on: &str,
    has_webhook: bool,
) -> Option<Finding> {
    let plans = &decisions.plans;
    let mut without_tiers = vec![
        commands::upgrade_fission(plans, "-f deploy/fission-values.yaml"),
        commands::restart_executor(plans),
    ];
    let mut names = Vec::new();
    let mut priorities = BTreeSet::new();
    for report in reports {
        let Some(priority) = unyielding_priority(decisions, report) else { continue };
        priorities.insert(priority);
        names.push(report.plan.function.key.to_string());
        if report.plan.deployment.is_some() {
            without_tiers.push(commands::recreate_workload(&report.plan));
        }
    }
    if names.is_empty() {
        return None;
    }
    let priorities: Vec<_> = priorities.iter().map(ToString::to_string).collect();
    let subject = format!("the priority of {}", names.join(", "));
    let fault = sentence(&subject, &priorities.join(" or "), "their replicas");
    let mut message = format!("{fault}. Turn tiers on");
    let mut steps = vec![turn_tiers_on.to_owned()];
    if !has_webhook {
        message.push_str(
            " with the first command. If no webhook can run, use the others instead, which give \
             Fission the runtime class and recreate the Deployments that lack it. That fails requests until a cold start",
        );
        steps.extend(without_tiers);
    }
    Some(Finding::new(Severity::Warning, FIELD, message).with_steps(steps))
}

/// Real Pods count too, since Fission does not roll a Deployment for a new class.
fn unyielding_priority(decisions: &Decisions, report: &Report) -> Option<i32> {
    let mut of_pods = decisions.pods(&report.plan).map(|pod| pod.info.priority);
    report.unyielding_priority().or_else(|| of_pods.find(|priority| *priority >= 0))
}

fn sentence(subject: &str, priority: &str, replicas: &str) -> String {
    format!(
        "{subject} is {priority}, so ordinary Pods cannot preempt {replicas}, and at best wait for a cut of MaxScale"
    )
}
