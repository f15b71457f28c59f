//! All scores together.

use super::{
    inter_pod_affinity::InterPodAffinity,
    node_preferences,
    node_resources::{NodeResources, Requests},
    placed_pods::PlacedPods,
    pod_topology_spread::PodTopologySpread,
};
use crate::{
    model::{Pod, PodInfo, Shared},
    scheduling::{filter::Context, index::ClusterIndex},
};

/// Every Pod that is assumed while this lives must be announced by [`Scores::add_pod`].
pub struct Scores {
    resources: NodeResources,
    placed: PlacedPods,
    has_soft_taints: bool,
    prepared: Option<Prepared>,
}

/// For a run of equal Pods.
struct Prepared {
    pod: Shared<PodInfo>,
    requests: Requests,
    spread: PodTopologySpread,
    affinity: InterPodAffinity,
}

impl Scores {
    pub fn new(context: &Context) -> Self {
        let mut nodes = context.cluster.snapshot.nodes.iter();
        Self {
            resources: NodeResources::new(context),
            placed: PlacedPods::new(context),
            has_soft_taints: nodes.any(|entry| !entry.node.soft_taints.is_empty()),
            prepared: None,
        }
    }

    /// For each of `nodes`. Most scores are relative to the others among them.
    pub fn of(&mut self, context: &Context, pod: &Shared<PodInfo>, nodes: &[usize]) -> Vec<i64> {
        self.prepared.take_if(|prepared| prepared.pod != *pod);
        let prepared = self.prepared.get_or_insert_with(|| Prepared {
            pod: pod.clone(),
            requests: Requests::of(pod),
            spread: PodTopologySpread::new(context, &self.placed, pod),
            affinity: InterPodAffinity::new(context, &self.placed, pod),
        });
        let free = &context.room.free;
        let mut totals = Vec::with_capacity(nodes.len());
        for &node_index in nodes {
            let unstated = self.placed.unstated[node_index];
            totals.push(self.resources.score(&prepared.requests, free, node_index, unstated));
        }
        if self.has_soft_taints {
            node_preferences::add_taint_scores(context.cluster, pod, nodes, &mut totals);
        }
        node_preferences::add_affinity_scores(context.cluster, pod, nodes, &mut totals);
        prepared.spread.add_scores(nodes, &mut totals);
        prepared.affinity.add_scores(nodes, &mut totals);
        totals
    }

    pub fn add_pod(&mut self, cluster: &ClusterIndex, pod: &Pod, node_index: usize) {
        self.placed.add(pod, node_index);
        self.prepared.take_if(|prepared| prepared.pod != pod.info);
        if let Some(prepared) = &mut self.prepared {
            prepared.spread.add_twin(node_index);
            prepared.affinity.add_twin(cluster, &pod.info, node_index);
        }
    }
}
