//! What a verdict says about the room for a Function.

use super::{
    commands,
    finding::{Audience, Finding, Severity},
    spec,
};
use crate::{
    decide::{Sizing, Verdict},
    fission::Function,
    plan::{Limit, Plan, Unknown},
};

/// Why the verdict has no ceiling.
pub fn no_ceiling(plan: &Plan, verdict: &Verdict, audience: Audience) -> Option<Finding> {
    match verdict {
        Verdict::Sized(_) => None,
        Verdict::Refused(_) => spec::refused(plan, audience),
        Verdict::Unknown(unknown) => Some(unknown_capacity(&plan.function, unknown)),
    }
}

pub fn unknown_capacity(function: &Function, unknown: &Unknown) -> Finding {
    Finding::new(Severity::Failure, "spec", unknown.to_string())
        .with_steps([commands::explain(function)])
}

/// Why it cannot have max(1, `MinScale`) replicas, the gravest cause first.
pub fn shortages(plan: &Plan, sizing: &Sizing) -> Vec<Finding> {
    if let Some(finding) = rejected(plan, sizing) {
        return vec![finding];
    }
    if sizing.base_replicas_fit {
        return Vec::new();
    }
    no_room(plan, sizing).into_iter().chain(min_scale_above_capacity(plan, sizing)).collect()
}

/// The API server would accept no new replica, so the ceiling holds at those that run.
pub fn rejected(plan: &Plan, sizing: &Sizing) -> Option<Finding> {
    let mut finding = spec::rejected_replica(&plan.function, sizing.rejection.as_ref()?);
    let staying = if plan.is_enforced() {
        sizing.running.min(sizing.ceiling.replicas)
    } else {
        sizing.running
    };
    let consequence = match staying {
        0 => return Some(finding),
        1 => "1 running replica stays, but it cannot be replaced".to_owned(),
        count => format!("{count} running replicas stay, but none can be replaced"),
    };
    finding.message = format!("{}. {consequence}", finding.message);
    Some(finding)
}

fn no_room(plan: &Plan, sizing: &Sizing) -> Option<Finding> {
    if sizing.capacity > 0 {
        return None;
    }
    let limit = limit_name(plan, &sizing.capacity_limit);
    let message = format!("no replica fits on any node now, limited by {limit}");
    let finding = Finding::new(Severity::Warning, "spec.resources", message);
    Some(finding.with_steps([commands::explain(&plan.function)]))
}

fn min_scale_above_capacity(plan: &Plan, sizing: &Sizing) -> Option<Finding> {
    let min_scale = plan.function.min_scale;
    let capacity = sizing.capacity;
    if min_scale <= capacity {
        return None;
    }
    let limit = limit_name(plan, &sizing.capacity_limit);
    let field = "spec.InvokeStrategy.ExecutionStrategy.MinScale";
    let message =
        format!("MinScale {min_scale} is above the capacity of {capacity}, limited by {limit}");
    let finding = Finding::new(Severity::Warning, field, message);
    Some(finding.with_steps([commands::explain(&plan.function)]))
}

/// Only a soft gate lets `max_scale` stay above the ceiling.
pub fn above_soft_ceiling(plan: &Plan, sizing: &Sizing, max_scale: u32) -> Option<Finding> {
    let ceiling = sizing.ceiling.replicas;
    if !plan.policy.soft || max_scale <= ceiling {
        return None;
    }
    let limit = limit_name(plan, &sizing.ceiling.limited_by);
    let message = format!(
        "MaxScale {max_scale} is above the ceiling of {ceiling}, limited by {limit}, and stays \
         because capacity-gate is soft"
    );
    Some(Finding::new(Severity::Warning, "spec.InvokeStrategy.ExecutionStrategy.MaxScale", message))
}

/// A quota of another namespace goes unnamed.
pub fn limit_name(plan: &Plan, limit: &Limit) -> String {
    match limit {
        Limit::Quota(key) if key.namespace != plan.function.key.namespace => "quota".to_owned(),
        other => other.to_string(),
    }
}
