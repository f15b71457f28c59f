//! Indexes over a snapshot, so that no filter scans the cluster.

mod anti_affinity;
mod cluster;
mod pods;
mod positions;
#[cfg(test)]
mod tests;
mod volumes;

pub use anti_affinity::{AntiAffinityIndex, TermOwners};
pub use cluster::{ClusterIndex, FunctionPods};
pub use pods::{BoundPod, PodIndex};
