//! The scores of kube-scheduler's default profile, each named after the plugin that it mirrors.
//!
//! `ImageLocality` is left out, since the ledger keeps no images.

mod inter_pod_affinity;
mod node_preferences;
mod node_resources;
mod placed_pods;
mod pod_topology_spread;
mod profile;
mod weight;

pub use profile::Scores;
