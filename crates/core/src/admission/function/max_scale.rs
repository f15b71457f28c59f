//! The `MaxScale` that is stored, and Autofission's annotations beside it.
//!
//! Throughout, `old_plan` is that of the stored Function, if it had opted in.

use std::collections::BTreeMap;

use super::review::FunctionReview;
use crate::{
    decide::{Ceiling, Reason, Sizing},
    fission::{OptIn, annotation},
    plan::Plan,
};

/// Whether the stored `MaxScale` is Autofission's.
pub(super) fn is_managed(old_plan: &Plan) -> bool {
    let calculated = old_plan.function.annotation(annotation::CALCULATED).is_some();
    !old_plan.policy.soft && (old_plan.refusals.is_empty() || calculated)
}

/// How far capacity may lower `MaxScale` in a review. A cut below the running replicas is left to the
/// reconciler, which waits for its claim to last and marks its victims.
pub(super) fn lowest(
    review: &FunctionReview,
    old_plan: Option<&Plan>,
    sizing: Option<&Sizing>,
    watch_down: bool,
) -> u32 {
    let (Some(old), Some(sizing)) = (&review.old, sizing) else { return 0 };
    let submitted = review.new.max_scale;
    let unlowered = if old_plan.is_some_and(is_managed) {
        old.max_scale.or(submitted)
    } else {
        submitted.or(old.max_scale)
    };
    match unlowered {
        // Neither the capacity nor the count of replicas can be trusted.
        Some(value) if watch_down => value,
        Some(value) => value.min(sizing.running),
        None => sizing.running,
    }
}

/// Only the policy's own bounds take it below `lowest`.
pub(super) fn to_store(
    plan: &Plan,
    old_plan: Option<&Plan>,
    sizing: Option<&Sizing>,
    lowest: u32,
) -> u32 {
    let function = &plan.function;
    let submitted = function.max_scale;
    let ceiling = sizing.map(|sizing| sizing.ceiling.replicas);
    let old_value = old_plan.and_then(|old| old.function.max_scale);
    if plan.policy.soft {
        let filled_in = old_value.or(ceiling).unwrap_or(0).max(function.floor());
        return submitted.unwrap_or(filled_in);
    }
    let inputs_changed = old_plan.is_some_and(|old| !old.function.same_inputs(function));
    let value = if inputs_changed && ceiling.is_some() {
        ceiling
    } else if old_plan.is_some_and(is_managed) {
        old_value.or(ceiling).or(submitted)
    } else if let (Some(submitted), Some(ceiling)) = (submitted, ceiling) {
        Some(submitted.min(ceiling))
    } else {
        submitted.or(ceiling).or(old_value)
    };
    plan.policy.bound(function, value.unwrap_or(0).max(lowest))
}

/// The ceiling that `stored` is: as calculated, held at the running replicas, or not lowered at all.
pub(super) fn ceiling_at(plan: &Plan, sizing: &Sizing, stored: u32) -> Option<Ceiling> {
    let held_at =
        |least| sizing.ceiling.clone().at_least(least, Reason::Running).within_policy(plan);
    [0, sizing.running, u32::MAX]
        .map(held_at)
        .into_iter()
        .find(|ceiling| ceiling.replicas == stored)
}

/// The changes that leave Autofission's annotations as they were, or as this review calculated them.
pub(super) fn annotation_changes(
    plan: &Plan,
    old_plan: Option<&Plan>,
    sizing: Option<&Sizing>,
    stored: u32,
    opt_in: &OptIn,
) -> Vec<(&'static str, Option<String>)> {
    let function = &plan.function;
    // Nothing is lost by leaving a new Function to the reconciler, so it is stored as it was sent.
    let untouched = function.max_scale == Some(stored);
    if old_plan.is_none() && untouched && function.annotation(annotation::PREVIOUS).is_none() {
        return Vec::new();
    }

    let mut wanted = BTreeMap::new();
    let source = old_plan.map_or(function, |old| &old.function);
    for key in annotation::WRITTEN {
        if let Some(value) = source.annotation(key) {
            wanted.insert(key, value.to_owned());
        }
    }
    if let Some(previous) = previous_max_scale(plan, old_plan) {
        wanted.insert(annotation::PREVIOUS, previous.to_string());
    }
    let recalculated = old_plan.is_none_or(|old| !old.function.same_inputs(function));
    // Below the ceiling they are left to the reconciler, which knows a new Function by their absence.
    if let Some(sizing) = sizing
        && recalculated
    {
        if plan.policy.soft {
            wanted.extend(sizing.annotations(&sizing.ceiling));
        } else if let Some(held) = ceiling_at(plan, sizing, stored) {
            wanted.extend(sizing.annotations(&held));
        }
    }

    if !wanted.is_empty() {
        wanted.extend(opt_in.signature(function).map(|value| (annotation::MANAGED_FOR, value)));
    }

    let mut changes = Vec::new();
    for key in annotation::WRITTEN {
        let value = wanted.remove(key);
        if function.annotation(key) != value.as_deref() {
            changes.push((key, value));
        }
    }
    changes
}

/// The user's own value, if this request submits one.
fn previous_max_scale(plan: &Plan, old_plan: Option<&Plan>) -> Option<u32> {
    if !plan.is_enforced() {
        return None;
    }
    // A client that reads before it writes sends the stored value back.
    if let Some(old) = old_plan.filter(|old| is_managed(old)) {
        return plan
            .function
            .users_max_scale()
            .filter(|value| Some(*value) != old.function.max_scale);
    }
    // Under a soft gate the value was the user's, even where it equals the advice.
    if old_plan.is_some_and(|old| old.policy.soft) {
        return plan.function.max_scale;
    }
    plan.function.users_max_scale()
}
