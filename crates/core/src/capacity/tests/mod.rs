//! Verdicts on clusters that are built in the process.

#![allow(clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod affinity;
mod cases;
mod ceiling;
mod claim_history;
mod claims;
mod defaults;
mod new_rule;
mod nodes;
mod own;
mod properties;
mod quota;
mod scores;
mod shortcuts;
mod simulation;
mod stuck;
mod tiers;
mod waiting;
