//! A plain model of a [scenario](super::scenario)'s cluster, and what surplus room could serve in it.
//!
//! It shares no code with the planner. The simulation moves it, and a replay fills it from an API
//! server, so the same search judges both.

pub mod admission;
pub mod cluster;
pub mod filters;
pub mod oracle;
pub mod waiters;
