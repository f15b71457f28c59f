//! Indexes over a snapshot, so that no filter scans the cluster.

mod anti_affinity;
mod bound_pods;
mod cluster;
mod placed_term;
mod pods;
mod positions;
mod score_index;
#[cfg(test)]
mod tests;
mod volumes;

pub use anti_affinity::{AntiAffinityIndex, TermOwners};
pub use cluster::{ClusterIndex, FunctionPods};
pub use placed_term::PlacedTerm;
pub use pods::{BoundPod, PodIndex};
pub use score_index::{HARD_POD_AFFINITY_WEIGHT, ScoreIndex, WeightOnNode};
