//! Weighted dominant-resource fairness on real nodes.
//!
//! With every managed replica taken out, the Function with the lowest weighted dominant share
//! places one replica at a time until none can. One such fill settles every Function whose demand it
//! does not meet. Each other Function needs a fill of its own, in which it wants everything. Where
//! that would take too long, its share is estimated.

mod calculator;
mod estimate;
mod fill;
mod node_cursor;
mod participant;
mod participants;
mod share;
#[cfg(test)]
mod tests;

pub use calculator::FairShare;
pub use share::Share;
