//! Which findings the webhook warns of, and how it tells of its own changes.

use super::{
    max_scale::{ceiling_at, is_managed},
    review::FunctionReview,
};
use crate::{
    decide::{Sizing, Verdict},
    diagnostics::{
        Finding, bound, drain, environment, hpa, metadata, room, spec, tiers, update, workload,
    },
    fission::{Function, OptIn, annotation},
    plan::{Limit, Plan, Plans},
};

/// What needs no capacity.
pub(super) fn about_request(review: &FunctionReview, plan: &Plan, opt_in: &OptIn) -> Vec<String> {
    let new = &review.new;
    let mut findings = metadata::all(new, opt_in);
    if opt_in.includes(new) {
        findings.extend(spec::empty_environment_namespace(new));
    }
    let Some(old) = &review.old else { return messages(findings) };
    findings.extend(update::dropped_opt_in(old, new, opt_in));
    findings.extend(update::dropped_policy(old, new));

    let mut warnings = messages(findings);
    let ignored = ignored_by_fission(review, old, plan);
    warnings.extend(ignored.iter().map(Finding::message_with_commands));
    warnings
}

/// The parts of an update that Fission will accept and not apply.
fn ignored_by_fission(review: &FunctionReview, old: &Function, plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::from_iter(update::min_scale_to_zero(old, plan));
    let frozen = workload::frozen_label(plan);
    let will_roll = review.code_changed && frozen.is_none();
    if review.code_changed || old.labels != review.new.labels {
        findings.extend(frozen);
    }
    if !will_roll {
        findings.extend(workload::resource_drift(plan));
    }
    findings
}

/// `opts_in` is true of a create too.
pub(super) fn about_tiers(plan: &Plan, plans: &Plans, opts_in: bool) -> Vec<String> {
    let mut findings = Vec::new();
    for problem in tiers::problems(plan) {
        findings.push(tiers::problem(plan, plans, problem));
    }
    if opts_in && plan.tiers.is_some() {
        findings.extend(environment::zero_grace(plan, plans));
        findings.extend(drain::obstacle(plan, plans));
    }
    messages(findings)
}

/// What keeps it from scaling up, or from ending well. Only the request that brings that about is warned.
pub(super) fn about_scaling(plan: &Plan, old_plan: Option<&Plan>) -> Vec<String> {
    let mut findings = Vec::new();
    for find in [bound::nothing_to_manage, hpa::unreachable_target, drain::call_outlasts_grace] {
        if old_plan.and_then(find).is_none() {
            findings.extend(find(plan));
        }
    }
    messages(findings)
}

/// `stored` is the `MaxScale` that the review leaves.
pub(super) fn about_verdict(plan: &Plan, verdict: &Verdict, stored: u32) -> Vec<String> {
    match verdict {
        Verdict::Sized(sizing) => {
            let mut findings = room::shortages(plan, sizing);
            findings.extend(tiers::cannot_give_way(plan, sizing));
            findings.extend(room::above_soft_ceiling(plan, sizing, stored));
            messages(findings)
        }
        Verdict::Unknown(unknown) => {
            let cause = room::unknown_capacity(&plan.function, unknown).message;
            vec![format!("capacity is unknown for now, because {cause}")]
        }
        Verdict::Refused(_) => Vec::new(),
    }
}

/// Says so if `stored` is not the `MaxScale` that was submitted.
pub(super) fn about_replaced_value(
    plan: &Plan,
    old_plan: Option<&Plan>,
    sizing: Option<&Sizing>,
    stored: u32,
) -> Option<String> {
    let function = &plan.function;
    let submitted = function.max_scale?;
    if submitted == stored {
        return None;
    }
    let cap = format!("{}={}", annotation::MAX_SCALE, submitted.max(function.floor()));
    let how_to_cap = format!("To cap it: {}", function.annotate_command(&cap));
    let managed = old_plan.filter(|old| is_managed(old));
    if managed.is_some_and(|old| old.function.max_scale != Some(submitted)) {
        return Some(format!(
            "MaxScale is Autofission's, so {stored} is stored and not {submitted}. {how_to_cap}"
        ));
    }

    let raised = stored > submitted;
    let bound = if raised { Limit::MinScale } else { Limit::MaxScale };
    let limit = sizing
        .and_then(|sizing| ceiling_at(plan, sizing, stored))
        .map_or(bound, |held| held.limited_by);
    let limit = room::limit_name(plan, &limit);
    let moved = if raised { "raised" } else { "lowered" };
    let warning = format!("MaxScale {submitted} is {moved} to {stored}, limited by {limit}");
    if managed.is_some() && plan.policy.max_scale.is_none() {
        return Some(format!("{warning}. {how_to_cap}"));
    }
    Some(warning)
}

fn messages(findings: Vec<Finding>) -> Vec<String> {
    findings.into_iter().map(|finding| finding.message).collect()
}
