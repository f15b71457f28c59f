//! The cluster with waiting Pods assumed on nodes, as the scheduler assumes one before it binds it.

use std::sync::Arc;

use super::{
    free_resources::FreeResources,
    index::{AntiAffinityIndex, BoundPod, ClusterIndex, PodIndex},
};
use crate::{
    fission::Owner,
    model::{HashSet, Name, Pod},
};

#[derive(Clone)]
pub struct Simulation {
    pub free: FreeResources,
    pub assumed_pods: PodIndex,
    /// Of the assumed Pods.
    pub anti_affinity: AntiAffinityIndex<BoundPod>,
    /// Whether an assumed Pod takes room that replicas hold.
    pub displaces_replicas: bool,
    /// The addresses of bound Pods that count as gone.
    released: HashSet<usize>,
    /// The uids of the Functions that have an assumed Pod, which may not be created yet.
    assumed_owners: HashSet<Name>,
}

impl Simulation {
    pub fn new(cluster: &ClusterIndex) -> Self {
        Self {
            free: FreeResources::new(&cluster.snapshot.nodes),
            assumed_pods: PodIndex::default(),
            anti_affinity: AntiAffinityIndex::default(),
            displaces_replicas: false,
            released: HashSet::default(),
            assumed_owners: HashSet::default(),
        }
    }

    pub fn assume(&mut self, pod: &Arc<Pod>, node_index: usize) {
        self.free.reserve(node_index, pod.amounts());
        self.anti_affinity.add_pod(pod, node_index);
        self.assumed_pods.push(BoundPod { node_index, pod: pod.clone() });
        self.assumed_owners.extend(pod.owner.clone());
    }

    pub fn has_assumed_pod_of(&self, owner: &Owner) -> bool {
        self.assumed_owners.contains(&owner.uid)
    }

    /// Treats a bound Pod as gone. Returns false if it was already.
    pub fn release(&mut self, bound: &BoundPod) -> bool {
        let is_new = self.released.insert(bound.pod.address());
        if is_new {
            self.free.release(bound.node_index, bound.pod.amounts());
        }
        is_new
    }

    pub fn is_released(&self, pod: &Pod) -> bool {
        self.released.contains(&pod.address())
    }

    pub fn assumed_addresses(&self) -> HashSet<usize> {
        self.assumed_pods.all().iter().map(|assumed| assumed.pod.address()).collect()
    }

    pub fn assumed_count(&self) -> usize {
        self.assumed_pods.all().len()
    }
}
