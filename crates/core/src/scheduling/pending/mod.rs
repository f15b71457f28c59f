//! Gives room to waiting Pods before any replica gets it.
//!
//! The scheduler picks among nodes by score, with random ties. Where the choices are few, each is
//! followed, and a verdict takes the lowest. Otherwise the scores are followed, for an estimate.

mod all_choices;
mod best_score;
mod feasible;
mod other_schedulers;
mod queue;

pub use queue::{Simulations, simulate, waiting_pods};
