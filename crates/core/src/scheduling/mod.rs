//! What kube-scheduler would do.
//!
//! Each rule is a [`Filter`](filter::Filter), and [`filters`] lists them. [`pending`] gives waiting
//! Pods their nodes, and [`Fit`] counts the replicas that fit beside them.

mod accuracy;
mod closed_nodes;
pub mod filter;
pub mod filter_set;
pub mod filters;
mod fit;
mod fit_cache;
mod free_layout;
mod free_resources;
mod index;
pub(crate) mod memo;
mod node_fit;
mod node_fits;
mod one_by_one;
pub mod pending;
mod plugin;
mod room;
mod scores;
pub(crate) mod signature;
mod spread_domains;
mod topology;
pub mod volume_claims;
mod volume_pool;

pub use accuracy::Accuracy;
pub use fit::{Fit, FitRequest, replicas_on_nodes};
pub use fit_cache::FitCache;
pub use free_resources::FreeResources;
pub use index::{BoundPod, ClusterIndex, FunctionPods};
pub use node_fit::{FitLimit, NodeFit, NodeReason, saturating_count};
pub use one_by_one::MAX_PLACED_REPLICAS;
pub use room::Room;
