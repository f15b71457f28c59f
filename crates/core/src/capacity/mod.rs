//! From a snapshot of the ledger to a verdict. All of it is synchronous and pure.
//!
//! A [`Plan`] says what a Function's replica is, and a [`Evaluator`] says how many of them fit.

mod base;
mod cluster;
mod crowd;
mod drift;
mod evaluator;
mod fair_share;
mod fit;
mod grid;
mod memo;
mod outcome;
mod plan;
mod quota;
mod report;
mod rules;
mod settings;
mod siblings;
#[cfg(test)]
mod tests;
mod topology;
mod verdict;
mod waiting;

pub use evaluator::{Evaluator, FitDetail};
pub use fit::{FitLimit, NodeFit};
pub use plan::{Plan, Plans};
pub use quota::QuotaRoom;
pub use report::{Report, State};
pub use settings::{Settings, Sharing};
pub use verdict::{Limit, Sizing, Unknown, Verdict};

use crate::fission::LARGEST_SCALE;

/// A count as Fission can store it.
fn count<N: TryInto<u32> + Default + PartialOrd>(number: N) -> u32 {
    if number < N::default() {
        0
    } else {
        number.try_into().map_or(LARGEST_SCALE, |n| n.min(LARGEST_SCALE))
    }
}
