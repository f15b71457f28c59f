//! Weighted dominant-resource fairness on real nodes.
//!
//! With every managed replica taken out, the Function with the lowest weighted dominant share
//! places one replica at a time until none can. One such fill settles every Function whose demand it
//! does not meet. Each other Function needs a fill in which it wants everything. Like Functions
//! have one in common, and a large cluster does not repeat it in every pass.

mod calculator;
mod demand;
mod fill;
mod like;
mod namespaces;
mod node_cursor;
mod outcome;
mod participant;
mod participants;
mod recent;
#[cfg(test)]
mod tests;
mod turns;

pub use calculator::Shares;
pub use namespaces::NamespaceShare;
pub use outcome::Share;
