//! From Kubernetes objects to each Function's ceiling, with no client, runtime, clock or I/O.
//!
//! This crate is internal to `autofission`. Nothing in it is a stable interface.
//!
//! Each module imports only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`model`] | Quantities, selectors and slim records |
//! | [`protobuf`] | Kubernetes' other encoding of those records |
//! | [`fission`] | Functions, Environments, policy, and deriving the replica |
//! | [`ledger`] | What is known of the cluster |
//! | [`scheduling`] | What kube-scheduler would do |
//! | [`drain`] | Which replicas get a drain |
//! | [`plan`] | What follows from a Function's spec |
//! | [`cluster`] | Room on nodes and in quotas |
//! | [`reclaim`] | Which replicas end, and for whom |
//! | [`share`] | What each Function is due |
//! | [`decide`] | Each Function's ceiling, and the next write |
//! | [`diagnostics`] | Each finding about a Function, worded once |
//! | [`admission`] | The rules for a review |

// clippy.toml lists what these lints bar. Only tests and their builders may use it.
#![cfg_attr(
    not(any(test, feature = "testing")),
    forbid(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)
)]
#![cfg_attr(
    test,
    allow(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)
)]

pub mod admission;
pub mod cluster;
pub mod decide;
pub mod diagnostics;
pub mod drain;
pub mod fission;
pub mod ledger;
pub mod model;
pub mod plan;
pub mod protobuf;
pub mod reclaim;
pub mod scheduling;
pub mod share;
#[cfg(any(test, feature = "testing"))]
#[allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "reads fixtures")]
pub mod testing;
