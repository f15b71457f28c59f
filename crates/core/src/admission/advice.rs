//! What is warned of. No message names a node, or an object of another namespace.

use super::review::{Review, is_managed};
use crate::{
    capacity::{Limit, Plan, Sizing, Verdict},
    fission::{Function, OptIn, annotation, excerpt},
};

/// What the Function alone shows.
pub fn on_keys(function: &Function, opt_in: &OptIn) -> Vec<String> {
    let keys = function.annotations.keys().filter(|key| **key != opt_in.key);
    let unknown = keys.filter_map(|key| {
        let nearest = annotation::nearest_known(key)?;
        Some(format!(
            "the annotation {} is unknown and ignored: the nearest is {nearest}",
            excerpt(key)
        ))
    });
    let labels = annotation::POLICY.into_iter().filter(|key| function.labels.find(key).is_some());
    let misplaced = labels.map(|key| format!("{key} is ignored as a label: make it an annotation"));
    opt_in.near_miss(function).into_iter().chain(unknown.take(8)).chain(misplaced).collect()
}

/// What needs no capacity.
pub(super) fn on_review(review: &Review, plan: &Plan, opt_in: &OptIn) -> Vec<String> {
    let new = &review.new;
    let mut warnings = on_keys(new, opt_in);
    if opt_in.includes(new) && new.broken.is_none() && new.environment.namespace.is_empty() {
        warnings.push(format!(
            "Fission makes no Deployment while spec.environment.namespace is empty: set it to {}",
            new.key.namespace
        ));
    }
    let Some(old) = &review.old else { return warnings };

    if opt_in.includes(old) && !opt_in.includes(new) {
        warnings.push(format!(
            "this update drops {}={}, so MaxScale no longer follows capacity",
            opt_in.key, opt_in.value
        ));
    }
    let dropped = |key: &&str| old.annotation(key).is_some() && new.annotation(key).is_none();
    let dropped: Vec<_> = annotation::POLICY.into_iter().filter(dropped).collect();
    if !dropped.is_empty() {
        warnings.push(format!(
            "this update drops {} (fission --annotation replaces all annotations)",
            dropped.join(", ")
        ));
    }
    if old.min_scale > 0 && new.min_scale == 0 && new.executor == "newdeploy" {
        warnings.push(format!(
            "after an update of MinScale to 0, Fission applies no MaxScale or code change: set it \
             back to 1, or run {}",
            plan.recreation()
        ));
    }
    let frozen = plan.frozen_by();
    match &frozen {
        Some(label) if review.code_changed || old.labels != new.labels => warnings.push(format!(
            "Fission skips code updates while label {label} differs from the Deployment's selector: \
             undo that and use an annotation, or run {}",
            plan.recreation()
        )),
        _ => {}
    }
    if plan.resources_drifted() && (!review.code_changed || frozen.is_some()) {
        warnings.push(format!(
            "the resources differ from the live Deployment's, and Fission does not roll it: run {}",
            plan.recreation()
        ));
    }
    warnings
}

/// `stored` is the `MaxScale` that the review leaves.
pub(super) fn on_scale(
    plan: &Plan,
    before: Option<&Plan>,
    verdict: &Verdict,
    stored: u32,
) -> Vec<String> {
    let function = &plan.function;
    let mut warnings = match verdict {
        Verdict::Sized(sizing) => on_sizing(plan, sizing, stored),
        Verdict::Unknown(unknown) => {
            vec![format!("capacity is unknown for now, because {unknown}")]
        }
        Verdict::Refused(_) => Vec::new(),
    };
    let Some(submitted) = function.max_scale.filter(|submitted| *submitted != stored) else {
        return warnings;
    };
    let reason = match verdict.sizing() {
        Some(sizing) if sizing.ceiling == stored => limit(plan, &sizing.limited_by),
        _ if stored > submitted => Limit::MinScale.to_string(),
        _ => Limit::MaxScale.to_string(),
    };
    let way = if stored < submitted { "lowered" } else { "raised" };
    let moved = format!("MaxScale {submitted} is {way} to {stored}, limited by {reason}");
    let capped = format!("{}={}", annotation::MAX_SCALE, submitted.max(function.floor()));
    let cap = format!("To cap it: {}", function.annotate_command(&capped));
    let change = match before.filter(|old| is_managed(old)).map(|old| &old.function) {
        Some(old) if old.max_scale != Some(submitted) => {
            format!("MaxScale is Autofission's, so {stored} is stored and not {submitted}. {cap}")
        }
        Some(_) if plan.policy.max_scale.is_none() => format!("{moved}. {cap}"),
        _ => moved,
    };
    warnings.insert(0, change);
    warnings
}

fn on_sizing(plan: &Plan, sizing: &Sizing, stored: u32) -> Vec<String> {
    let (capacity, min_scale) = (sizing.capacity, plan.function.min_scale);
    let scarce = limit(plan, &sizing.capacity_limit);
    let mut warnings = Vec::new();
    if let Some(cause) = &sizing.rejection {
        warnings.push(format!("no replica can be created, as it would be rejected: {cause}"));
    } else if capacity == 0 {
        warnings.push(format!("no replica fits on any node now, limited by {scarce}"));
    }
    if min_scale > capacity && sizing.rejection.is_none() {
        warnings.push(format!(
            "MinScale {min_scale} is above the capacity of {capacity}, limited by {scarce}"
        ));
    }
    if plan.policy.soft && stored > sizing.ceiling {
        warnings.push(format!(
            "MaxScale {stored} is above the ceiling of {}, limited by {}, and stays because \
             capacity-gate is soft",
            sizing.ceiling,
            limit(plan, &sizing.limited_by)
        ));
    }
    warnings
}

fn limit(plan: &Plan, limit: &Limit) -> String {
    match limit {
        Limit::Quota(key) if key.namespace != plan.function.key.namespace => "quota".to_owned(),
        other => other.to_string(),
    }
}
