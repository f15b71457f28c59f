//! A kubeconfig, as kubectl understands it.
//!
//! kube's own loader fails on much that kubectl accepts, and runs a credential plugin three times.

mod cluster;
mod error;
mod exec;
mod files;
mod source;
mod user;

pub use cluster::Cluster;
pub use error::KubeconfigError;
pub use files::{Context, Kubeconfig};
pub use user::{Identity, User};
