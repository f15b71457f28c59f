//! The scheduling rules, each named after the kube-scheduler plugin that it mirrors.

pub mod inter_pod_affinity;
#[cfg(test)]
pub mod max_per_zone;
pub mod node_affinity;
pub mod node_name;
pub mod node_ports;
pub mod node_ready;
pub mod node_resources_fit;
pub mod node_unschedulable;
mod registry;
mod set;
pub mod taint_toleration;

pub use set::{NodeFilters, PodFilters};
