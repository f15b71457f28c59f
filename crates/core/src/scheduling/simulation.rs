//! The cluster with waiting Pods assumed on nodes, as the scheduler assumes one before it binds it.

use std::sync::Arc;

use super::{
    free_resources::FreeResources,
    index::{AntiAffinityIndex, BoundPod, ClusterIndex, PodIndex},
};
use crate::model::Pod;

#[derive(Clone)]
pub struct Simulation {
    pub free: FreeResources,
    pub assumed_pods: PodIndex,
    /// Of the assumed Pods.
    pub anti_affinity: AntiAffinityIndex<BoundPod>,
    /// Whether an assumed Pod takes room that replicas hold.
    pub displaces_replicas: bool,
}

impl Simulation {
    pub fn new(cluster: &ClusterIndex) -> Self {
        Self {
            free: FreeResources::new(&cluster.snapshot.nodes),
            assumed_pods: PodIndex::default(),
            anti_affinity: AntiAffinityIndex::default(),
            displaces_replicas: false,
        }
    }

    pub fn assume(&mut self, pod: &Arc<Pod>, node_index: usize) {
        self.free.reserve(node_index, pod.amounts());
        self.anti_affinity.add_pod(pod, node_index);
        self.assumed_pods.push(BoundPod { node_index, pod: pod.clone() });
    }

    pub fn assumed_count(&self) -> usize {
        self.assumed_pods.all().len()
    }
}
