//! What scores need of the bound and assumed Pods, gathered in one scan.

use std::sync::Arc;

use super::weight::HARD_POD_AFFINITY_WEIGHT;
use crate::{
    model::{HashMap, Name, OwnerKind, Pod, PodInfo},
    scheduling::{filter::Context, index::AntiAffinityIndex},
};

pub struct PlacedPods {
    /// By node, the CPU and memory that stand in for missing requests.
    pub unstated: Vec<[i64; 2]>,
    /// The terms by which they attract or repel other Pods.
    pub terms: AntiAffinityIndex<WeightOnNode>,
    /// The namespace and node of each Pod, for the controllers of waiting Pods.
    by_controller: HashMap<Name, Vec<(Name, usize)>>,
}

#[derive(Clone, Copy)]
pub struct WeightOnNode {
    pub weight: i32,
    pub node_index: usize,
}

/// The name of the Pod's controller, if the scheduler spreads the Pods of that kind by default.
pub fn spreading_controller(pod: &PodInfo) -> Option<&Name> {
    let workload = pod.workload.as_ref()?;
    match workload.kind {
        OwnerKind::ReplicaSet | OwnerKind::ReplicationController | OwnerKind::StatefulSet => {
            Some(&workload.name)
        }
        _ => None,
    }
}

impl PlacedPods {
    pub fn new(context: &Context, waiting: &[&Arc<Pod>]) -> Self {
        let controllers = waiting.iter().filter_map(|pod| spreading_controller(&pod.info).cloned());
        let mut placed = Self {
            unstated: vec![[0; 2]; context.cluster.node_count()],
            terms: AntiAffinityIndex::default(),
            by_controller: controllers.map(|controller| (controller, Vec::new())).collect(),
        };
        for (node_index, entry) in context.cluster.snapshot.nodes.iter().enumerate() {
            for pod in entry.pods.iter() {
                placed.add(pod, node_index);
            }
        }
        for assumed in context.simulation.assumed_pods.all() {
            placed.add(&assumed.pod, assumed.node_index);
        }
        placed
    }

    pub fn add(&mut self, pod: &Pod, node_index: usize) {
        let info = &*pod.info;
        for (total, amount) in self.unstated[node_index].iter_mut().zip(info.usage.unstated) {
            *total = total.saturating_add(amount);
        }
        for term in &info.placement.affinity {
            self.terms.insert(term, WeightOnNode { weight: HARD_POD_AFFINITY_WEIGHT, node_index });
        }
        for (weight, term) in info.placement.preferences.iter().flat_map(|each| &each.pod_terms) {
            self.terms.insert(term, WeightOnNode { weight: *weight, node_index });
        }
        if !pod.terminating
            && let Some(controller) = spreading_controller(info)
            && let Some(siblings) = self.by_controller.get_mut(controller)
        {
            siblings.push((info.namespace.clone(), node_index));
        }
    }

    /// The node of each Pod that has this one's controller.
    pub fn sibling_nodes(&self, pod: &PodInfo) -> Vec<usize> {
        let siblings = spreading_controller(pod).and_then(|name| self.by_controller.get(name));
        let siblings = siblings.into_iter().flatten();
        let in_namespace = siblings.filter(|(namespace, _)| *namespace == pod.namespace);
        in_namespace.map(|(_, node_index)| *node_index).collect()
    }
}
