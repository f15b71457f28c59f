//! Settings of an Environment that harm its Functions.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::plan::{Plan, Plans};

/// Kubernetes' own default. Whatever preempts a surplus replica waits this long.
const SUGGESTED_GRACE_SECONDS: u32 = 30;

pub fn zero_grace(plan: &Plan, plans: &Plans) -> Option<Finding> {
    let environment = plan.environment.as_ref()?;
    // With drains on, the webhook raises the grace.
    if plan.drain.is_some() || environment.spec_error.is_some() || plans.grace_of(environment) > 0 {
        return None;
    }
    let seconds = SUGGESTED_GRACE_SECONDS;
    // The preStop sleep always follows the Environment's own field, but a podspec beats it for the
    // Pod's grace, and the Environment's podspec beats Fission's.
    let mut spec = format!(r#""terminationGracePeriod":{seconds}"#);
    let mut podspecs = environment.podspec.iter().chain(&plans.fission.patch);
    if podspecs.any(|podspec| podspec.value.termination_grace_period_seconds.is_some()) {
        let containers = if environment.podspec.is_none() { r#""containers":[],"# } else { "" };
        spec = format!(
            r#"{spec},"runtime":{{"podspec":{{{containers}"terminationGracePeriodSeconds":{seconds}}}}}"#
        );
    }
    let message = format!(
        "Environment {} has a grace period of 0, so requests in flight die at every scale-down. \
         A new terminationGracePeriod reaches a deployed Function with its next code update",
        environment.key.name
    );
    let command = commands::patch_environment(&environment.key, &format!("{{{spec}}}"));
    Some(Finding::new(Severity::Warning, "spec.environment", message).with_steps([command]))
}
