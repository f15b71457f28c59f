//! Gives room to waiting Pods before any replica gets it.
//!
//! The scheduler picks among nodes by score, with random ties. The scores are followed here, so a
//! count beside waiting Pods is an estimate.

mod best_score;
mod feasible;
mod other_schedulers;
mod queue;

pub use queue::{Queue, place_waiting, waiting_pods};
