//! Each finding about a Function, detected and worded once.
//!
//! A finding is one function that returns a [`Finding`]. To add one, write that function in the
//! module of its subject, and call it from each surface that is to report it: the webhook, Events,
//! `status`, `explain`, `check` or `doctor`. A surface may put words before a message, but never
//! rewords it.
//!
//! The Function's author reads these, so none names a node, or an object of another namespace.
//!
//! | Module | Findings about |
//! |---|---|
//! | [`metadata`] | Labels and annotations |
//! | [`spec`] | What keeps a Function from being managed, or from getting Pods |
//! | [`update`] | What an update loses |
//! | [`room`] | The verdict |
//! | [`bound`] | A `MaxScale` that is the user's bound |
//! | [`workload`] | The Deployment that Fission made |
//! | [`hpa`] | Its HPA |
//! | [`priority`] | Replicas that cannot be preempted |
//! | [`tiers`] | Replicas without a tier, or that could not give way |
//! | [`drain`] | Replicas without a drain, and calls that outlast the grace |
//! | [`first_replica`] | A first replica that is Pending |
//! | [`environment`] | The Environment's grace period |

pub mod bound;
pub mod commands;
pub mod drain;
pub mod environment;
mod finding;
pub mod first_replica;
pub mod hpa;
pub mod metadata;
pub mod priority;
pub mod room;
pub mod spec;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tier_tests;
pub mod tiers;
pub mod update;
pub mod workload;

pub use finding::{Audience, Finding, Remedy, Severity};
