//! What the scheduler's scores read of other Pods.

use super::{anti_affinity::AntiAffinityIndex, placed_term::OnNode};
use crate::model::{HashMap, Name, Pod, PodInfo};

/// What a placed Pod's required affinity counts, beside preferred terms of 1 to 100.
pub const HARD_POD_AFFINITY_WEIGHT: i32 = 1;

#[derive(Default)]
pub struct ScoreIndex {
    /// The terms by which the Pods attract or repel others.
    pub terms: AntiAffinityIndex<WeightOnNode>,
    /// The node of each Pod, by the name of its controller and then by namespace.
    by_controller: HashMap<Name, HashMap<Name, Vec<usize>>>,
}

#[derive(Clone, Copy)]
pub struct WeightOnNode {
    pub weight: i32,
    pub node_index: usize,
}

impl OnNode for WeightOnNode {
    fn node_index(&self) -> usize {
        self.node_index
    }
}

impl ScoreIndex {
    pub fn add_pod(&mut self, pod: &Pod, node_index: usize) {
        let info = &*pod.info;
        for term in &info.placement.affinity {
            self.terms.insert(term, WeightOnNode { weight: HARD_POD_AFFINITY_WEIGHT, node_index });
        }
        for (weight, term) in info.placement.preferences.iter().flat_map(|each| &each.pod_terms) {
            self.terms.insert(term, WeightOnNode { weight: *weight, node_index });
        }
        let Some(controller) = info.spreading_controller().filter(|_| !pod.terminating) else {
            return;
        };
        // `entry` would clone both names for every Pod.
        let by_namespace = self.by_controller.get_mut(controller);
        if let Some(nodes) = by_namespace.and_then(|known| known.get_mut(&info.namespace)) {
            nodes.push(node_index);
        } else {
            let by_namespace = self.by_controller.entry(controller.clone()).or_default();
            by_namespace.insert(info.namespace.clone(), vec![node_index]);
        }
    }

    /// The node of each Pod that has this one's controller.
    pub fn sibling_nodes(&self, pod: &PodInfo) -> &[usize] {
        let by_namespace = pod.spreading_controller().and_then(|name| self.by_controller.get(name));
        by_namespace.and_then(|known| known.get(&pod.namespace)).map_or(&[], Vec::as_slice)
    }
}
