//! What is free on each node, once some Pods have been placed and others removed.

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
pub struct Room {
    pub free: FreeResources,
    /// Those that were placed here, as the scheduler assumes a Pod before it binds it.
    pub assumed_pods: PodIndex,
    /// Of the assumed Pods.
    pub anti_affinity: AntiAffinityIndex<BoundPod>,
    /// The addresses of bound Pods that count as gone.
    removed: HashSet<usize>,
    /// The uids of the Functions that have an assumed Pod, which may not be created yet.
    assumed_owners: HashSet<Name>,
}

impl Room {
    pub fn new(cluster: &ClusterIndex) -> Self {
        Self {
            free: FreeResources::new(&cluster.snapshot.nodes),
            assumed_pods: PodIndex::default(),
            anti_affinity: AntiAffinityIndex::default(),
            removed: HashSet::default(),
            assumed_owners: HashSet::default(),
        }
    }

    pub fn place(&mut self, pod: &Arc<Pod>, node_index: usize) {
        self.free.reserve(node_index, pod.amounts());
        self.anti_affinity.add_pod(pod, node_index);
        self.assumed_pods.push(BoundPod { node_index, pod: pod.clone() });
        self.assumed_owners.extend(pod.owner.clone());
    }

    pub fn has_assumed_pod_of(&self, owner: &Owner) -> bool {
        self.assumed_owners.contains(&owner.uid)
    }

    /// Treats a bound Pod as gone. Returns false if it was already.
    pub fn remove(&mut self, bound: &BoundPod) -> bool {
        let is_new = self.removed.insert(bound.pod.address());
        if is_new {
            self.free.release(bound.node_index, bound.pod.amounts());
        }
        is_new
    }

    pub fn is_removed(&self, pod: &Pod) -> bool {
        self.removed.contains(&pod.address())
    }

    pub fn assumed_addresses(&self) -> HashSet<usize> {
        self.assumed_pods.all().iter().map(|assumed| assumed.pod.address()).collect()
    }

    pub fn assumed_count(&self) -> usize {
        self.assumed_pods.all().len()
    }
}
