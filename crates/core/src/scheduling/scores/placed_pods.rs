//! What scores need of the bound and the assumed Pods together.

use crate::{
    model::{Labels, Pod, PodInfo},
    scheduling::{
        filter::Context,
        index::{ClusterIndex, PlacedTerm, ScoreIndex, WeightOnNode},
    },
};

pub struct PlacedPods {
    /// By node, the CPU and memory that stand in for missing requests.
    pub unstated: Vec<[i64; 2]>,
    assumed: ScoreIndex,
}

impl PlacedPods {
    pub fn new(context: &Context) -> Self {
        let nodes = context.cluster.snapshot.nodes.iter();
        let unstated = nodes.map(|entry| entry.pods.unstated).collect();
        let mut placed = Self { unstated, assumed: ScoreIndex::default() };
        for assumed in context.room.assumed_pods.all() {
            placed.add(&assumed.pod, assumed.node_index);
        }
        placed
    }

    pub fn add(&mut self, pod: &Pod, node_index: usize) {
        for (total, amount) in self.unstated[node_index].iter_mut().zip(pod.info.usage.unstated) {
            *total = total.saturating_add(amount);
        }
        self.assumed.add_pod(pod, node_index);
    }

    /// Every term of theirs that matches these labels, and some that do not.
    pub fn weighted_terms<'a>(
        &'a self,
        cluster: &'a ClusterIndex,
        labels: &'a Labels,
    ) -> impl Iterator<Item = PlacedTerm<'a, WeightOnNode>> {
        let assumed = self.assumed.terms.candidates(labels).map(PlacedTerm::new);
        cluster.bound_pods.weighted_terms(labels).chain(assumed)
    }

    /// The node of each Pod that has this one's controller.
    pub fn sibling_nodes(&self, cluster: &ClusterIndex, pod: &PodInfo) -> Vec<usize> {
        let mut nodes = cluster.bound_pods.sibling_nodes(pod);
        nodes.extend(self.assumed.sibling_nodes(pod));
        nodes
    }
}
