//! From a snapshot to each Function's ceiling, and from that to the next write.
//!
//! To tell why a replica ended, read `pass.rs`, `ceiling.rs` and `next_write.rs`. The few that end
//! without a lower ceiling are in `repairs.rs`.

mod bounds;
mod ceiling;
mod decisions;
mod marks;
mod next_write;
mod pass;
mod repairs;
mod replacements;
mod report;
mod sizing;
#[cfg(test)]
mod tests;
mod verdict;

pub use bounds::{Bound, Ceiling, Reason};
pub use decisions::{Decisions, FitDetail};
pub use marks::Marks;
pub use next_write::{Change, MIN_WRITE_INTERVAL, Next, Urgency, WriteLog, next_write};
pub use pass::decide;
pub use repairs::{Action, RELEASED, Repair, repairs};
pub use replacements::Replacements;
pub use report::{Report, State};
pub use verdict::{Sizing, Verdict};
