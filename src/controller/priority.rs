//! The warning about replicas that nothing can preempt.

use autofission_core::{
    decide::{Decisions, Report},
    diagnostics::priority::not_preemptible,
};

/// One warning for all Functions, since one setting mends them all.
pub fn priority_warning(decisions: &Decisions, reports: &[Report]) -> Option<String> {
    if decisions.plans.settings.tiers.are_enabled() {
        return None;
    }
    reports.iter().find_map(|report| {
        let finding = not_preemptible(report)?;
        Some(format!(
            "{}: {}. Turn tiers on, or without the webhook name a negative PriorityClass in \
             Fission's runtimePodSpec. autofission doctor lists all such Functions",
            report.plan.function.key, finding.message
        ))
    })
}
