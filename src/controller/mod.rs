//! Writes ceilings: when, how, and who may.

mod events;
mod lease;
mod once;
mod passes;
mod rules;
mod run;
mod track;
mod writer;

pub use lease::{Elector, Leadership};
pub use once::once;
pub use passes::{Pass, Passes};
pub use rules::Pacing;
pub use run::Reconciler;
pub use writer::Writer;

use autofission_core::capacity::Report;

/// Patches under way at one time.
const AT_A_TIME: usize = 4;

/// One warning for all Functions, since they get their priority from one setting of Fission's.
fn priority_warning(reports: &[Report]) -> Option<String> {
    reports.iter().find_map(|report| {
        let finding = autofission_core::diagnostics::priority::not_preemptible(report)?;
        Some(format!(
            "{}: {}. Name a negative PriorityClass in Fission's runtimePodSpec. autofission doctor \
             lists all such Functions",
            report.plan.function.key, finding.message
        ))
    })
}
