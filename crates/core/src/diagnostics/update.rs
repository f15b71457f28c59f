//! What an update loses, perhaps unnoticed.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    fission::{Function, OptIn, annotation},
    plan::Plan,
};

pub fn dropped_opt_in(old: &Function, new: &Function, opt_in: &OptIn) -> Option<Finding> {
    if !opt_in.includes(old) || opt_in.includes(new) {
        return None;
    }
    let OptIn { key, value } = opt_in;
    let message =
        format!("this update drops {key}={value}, so MaxScale no longer follows capacity");
    Some(Finding::new(Severity::Warning, "metadata", message))
}

pub fn dropped_policy(old: &Function, new: &Function) -> Option<Finding> {
    let is_dropped = |key: &&str| old.annotation(key).is_some() && new.annotation(key).is_none();
    let dropped: Vec<_> = annotation::POLICY.into_iter().filter(is_dropped).collect();
    if dropped.is_empty() {
        return None;
    }
    let message = format!(
        "this update drops {} (fission --annotation replaces all annotations)",
        dropped.join(", ")
    );
    Some(Finding::new(Severity::Warning, "metadata.annotations", message))
}

/// `plan` is that of the new Function.
pub fn min_scale_to_zero(old: &Function, plan: &Plan) -> Option<Finding> {
    let new = &plan.function;
    if old.min_scale == 0 || new.min_scale > 0 || new.executor != "newdeploy" {
        return None;
    }
    let field = "spec.InvokeStrategy.ExecutionStrategy.MinScale";
    let message = "after an update of MinScale to 0, Fission applies no MaxScale or code change";
    let restore = commands::update_function(new, "--minscale 1");
    let finding = Finding::new(Severity::Failure, field, message);
    Some(finding.with_alternatives([restore, commands::recreate_workload(plan)]))
}
