//! `topologySpreadConstraints` with `DoNotSchedule`.

mod all_orders;
mod filter;
mod in_turns;
mod one_constraint;
mod skew;

pub use filter::PodTopologySpread;
