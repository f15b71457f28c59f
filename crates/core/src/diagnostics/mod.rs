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
//! | [`workload`] | The Deployment and the HPA that Fission made |
//! | [`priority`] | Replicas that cannot be preempted |

pub mod commands;
mod finding;
pub mod metadata;
pub mod priority;
pub mod room;
pub mod spec;
#[cfg(test)]
mod tests;
pub mod update;
pub mod workload;

pub use finding::{Audience, Finding, Remedy, Severity};
