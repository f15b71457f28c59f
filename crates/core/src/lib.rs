//! From Kubernetes objects to each Function's ceiling, with no client, runtime, clock or I/O.
//!
//! This crate is internal to `autofission`. Nothing in it is a stable interface.
//!
//! Each module imports only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`model`] | Quantities, selectors and slim records |
//! | [`fission`] | Functions, Environments, policy, and deriving the replica |
//! | [`ledger`] | What is known of the cluster |
//! | [`capacity`] | Quotas, sharing, the ceiling and the verdict |
//! | [`admission`] | The rules for a review |

pub mod admission;
pub mod capacity;
pub mod fission;
pub mod ledger;
pub mod model;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
