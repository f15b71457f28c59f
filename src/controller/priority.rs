//! The warning about replicas that nothing can preempt.

use autofission_core::{capacity::Report, diagnostics::priority::not_preemptible};

/// One warning for all Functions, since they get their priority from one setting of Fission's.
pub fn priority_warning(reports: &[Report]) -> Option<String> {
    reports.iter().find_map(|report| {
        let finding = not_preemptible(report)?;
        Some(format!(
            "{}: {}. Name a negative PriorityClass in Fission's runtimePodSpec. autofission doctor \
             lists all such Functions",
            report.plan.function.key, finding.message
        ))
    })
}
