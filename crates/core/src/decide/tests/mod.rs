//! Verdicts on clusters that are built in the process.

#![allow(clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod affinity;
mod cases;
mod ceiling;
mod claim_history;
mod claims;
mod defaults;
mod limits;
mod namespace;
mod new_rule;
mod nodes;
mod own;
mod properties;
mod quota;
mod rollouts;
mod scores;
mod shortcuts;
mod simulation;
mod spread;
mod stuck;
mod tiers;
mod transitions;
mod volumes;
mod waiting;
mod write_to;
