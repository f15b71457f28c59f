//! A `MaxScale` that is the user's bound, under `--write-to=hpa`.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::plan::{Plan, WriteTo};

const MAX_SCALE: &str = "spec.InvokeStrategy.ExecutionStrategy.MaxScale";

/// The `fission` CLI sets `MaxScale` to `MinScale` unless it is told otherwise.
pub fn nothing_to_manage(plan: &Plan) -> Option<Finding> {
    if plan.write_to != WriteTo::Hpa || !plan.is_enforced() {
        return None;
    }
    let cause = match plan.function.max_scale {
        None => "MaxScale is missing, and is not filled in".to_owned(),
        Some(bound) if bound <= plan.function.floor() => {
            format!("MaxScale {bound} leaves nothing to manage")
        }
        Some(_) => return None,
    };
    Some(ask_for_a_bound(plan, &cause))
}

/// The ceiling that was last written under `--write-to=function` has become the bound.
pub fn left_by_autofission(plan: &Plan) -> Option<Finding> {
    let bound = plan.function.max_scale?;
    if !plan.is_bounded_by_spec() || plan.function.users_max_scale().is_some() {
        return None;
    }
    let cause = format!("MaxScale {bound} is a ceiling that Autofission wrote earlier");
    Some(ask_for_a_bound(plan, &cause))
}

pub fn raise_command(plan: &Plan, max_scale: u32) -> String {
    commands::update_function(&plan.function, &format!("--maxscale {max_scale}"))
}

fn ask_for_a_bound(plan: &Plan, cause: &str) -> Finding {
    let message = format!(
        "{cause}: under --write-to=hpa it is the upper bound, so set it to the most replicas that \
         the Function may ever have"
    );
    let example = plan.function.max_scale.unwrap_or(0).saturating_mul(2).max(100);
    Finding::new(Severity::Warning, MAX_SCALE, message).with_steps([raise_command(plan, example)])
}
