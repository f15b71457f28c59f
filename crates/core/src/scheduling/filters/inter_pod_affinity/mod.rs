//! Required inter-Pod affinity and anti-affinity.

mod crossing_keys;
mod filter;
mod reasons;
mod self_affinity;

pub use filter::InterPodAffinity;
pub use reasons::{AFFINITY_NOT_MET, ANTI_AFFINITY};
