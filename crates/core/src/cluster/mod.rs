//! The one model of the cluster: what is free on its nodes and in its quotas.
//!
//! Capacity, victims, overcommitment, shares and a what-if all ask a [`Cluster`].

mod borrowed;
mod capacity;
pub(crate) mod coverage;
pub(crate) mod daemon_pods;
mod devices;
pub(crate) mod dominant_share;
mod model;
pub(crate) mod namespace_weight;
mod object_counts;
mod quota_fit;
mod quotas;
mod refusals;
mod replica;
pub(crate) mod replicas;
mod resized;
mod storage_quota;

pub use borrowed::ClusterRoom;
pub use capacity::Capacity;
pub use model::Cluster;
pub use namespace_weight::MalformedWeight;
pub use quota_fit::{QuotaFit, within_quotas};
pub use quotas::{Quotas, unstated_request};
pub use refusals::Refusals;
