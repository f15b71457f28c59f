//! The indexes over all bound Pods, which one pass hands to the next.
//!
//! Building one reads every Pod, which is over 100 ms of a pass on 5,000 nodes. So a pass keeps an
//! earlier pass's indexes, and builds small ones for the nodes whose Pods have changed since.

use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;

use super::{
    anti_affinity::AntiAffinityIndex,
    placed_term::PlacedTerm,
    pods::{BoundPod, Namespaces, PodIndex},
    score_index::{ScoreIndex, WeightOnNode},
};
use crate::{
    ledger::{NodePods, Snapshot},
    model::{Labels, Pod, PodInfo, PodTerm, Shared},
};

/// Once more than one node in this many has changed, all are indexed anew.
const NODES_PER_CHANGED_NODE: usize = 16;

pub struct BoundPods {
    /// Of every node, in this pass or an earlier one.
    earlier: Arc<Indexes>,
    /// The nodes for which `earlier` no longer holds.
    changed_nodes: FixedBitSet,
    of_changed_nodes: Box<Indexes>,
}

/// Over the Pods of some nodes. Each is built when it is first asked for.
#[derive(Default)]
struct Indexes {
    nodes: Vec<(usize, Arc<NodePods>)>,
    pods: OnceLock<PodIndex>,
    anti_affinity: OnceLock<AntiAffinityIndex<BoundPod>>,
    scores: OnceLock<ScoreIndex>,
}

impl BoundPods {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            earlier: Arc::new(Indexes::new(snapshot, 0..snapshot.nodes.len())),
            changed_nodes: FixedBitSet::new(),
            of_changed_nodes: Box::default(),
        }
    }

    /// For a later snapshot with the same Namespaces, since terms select those by their labels.
    pub fn next(&self, snapshot: &Snapshot) -> Self {
        let node_count = snapshot.nodes.len();
        if node_count != self.earlier.nodes.len() {
            return Self::new(snapshot);
        }
        let mut changed_nodes = FixedBitSet::with_capacity(node_count);
        for (node_index, pods) in &self.earlier.nodes {
            changed_nodes.set(*node_index, !Arc::ptr_eq(pods, &snapshot.nodes[*node_index].pods));
        }
        if changed_nodes.count_ones(..) > node_count.div_ceil(NODES_PER_CHANGED_NODE) {
            return Self::new(snapshot);
        }
        let of_changed_nodes = Box::new(Indexes::new(snapshot, changed_nodes.ones()));
        Self { earlier: self.earlier.clone(), changed_nodes, of_changed_nodes }
    }

    pub fn matching(
        &self,
        term: &Shared<PodTerm>,
        namespaces: &dyn Namespaces,
    ) -> impl Iterator<Item = &BoundPod> + use<'_> {
        let earlier = self.earlier.pods().matching(term, namespaces);
        let unchanged = earlier.filter(|bound| self.is_unchanged(bound.node_index));
        unchanged.chain(self.of_changed_nodes.pods().matching(term, namespaces))
    }

    /// The node of each Pod that matches any of the terms and is not excluded. Some are repeated.
    pub fn nodes_matching_any(
        &self,
        terms: &[&Shared<PodTerm>],
        namespaces: &dyn Namespaces,
        is_excluded: &dyn Fn(&Pod) -> bool,
    ) -> Vec<usize> {
        let mut nodes = self.earlier.pods().nodes_matching_any(terms, namespaces, is_excluded);
        nodes.retain(|node_index| self.is_unchanged(*node_index));
        let of_changed_nodes = self.of_changed_nodes.pods();
        nodes.extend(of_changed_nodes.nodes_matching_any(terms, namespaces, is_excluded));
        nodes
    }

    /// Every anti-affinity term that matches these labels, and some that do not, with its Pods.
    pub fn anti_affinity<'a>(
        &'a self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = PlacedTerm<'a, BoundPod>> {
        let earlier = self.earlier.anti_affinity().candidates(labels);
        let unchanged = earlier.filter_map(|entry| PlacedTerm::without(entry, &self.changed_nodes));
        let changed = self.of_changed_nodes.anti_affinity().candidates(labels);
        unchanged.chain(changed.map(PlacedTerm::new))
    }

    /// The same for the terms that count in scores.
    pub fn weighted_terms<'a>(
        &'a self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = PlacedTerm<'a, WeightOnNode>> {
        let earlier = self.earlier.scores().terms.candidates(labels);
        let unchanged = earlier.filter_map(|entry| PlacedTerm::without(entry, &self.changed_nodes));
        let changed = self.of_changed_nodes.scores().terms.candidates(labels);
        unchanged.chain(changed.map(PlacedTerm::new))
    }

    /// As [`ScoreIndex::sibling_nodes`].
    pub fn sibling_nodes(&self, pod: &PodInfo) -> Vec<usize> {
        let mut nodes = self.earlier.scores().sibling_nodes(pod).to_vec();
        nodes.retain(|node_index| self.is_unchanged(*node_index));
        nodes.extend(self.of_changed_nodes.scores().sibling_nodes(pod));
        nodes
    }

    fn is_unchanged(&self, node_index: usize) -> bool {
        !self.changed_nodes.contains(node_index)
    }
}

impl Indexes {
    fn new(snapshot: &Snapshot, nodes: impl Iterator<Item = usize>) -> Self {
        let with_pods = |node_index: usize| (node_index, snapshot.nodes[node_index].pods.clone());
        Self { nodes: nodes.map(with_pods).collect(), ..Self::default() }
    }

    fn pods(&self) -> &PodIndex {
        self.pods.get_or_init(|| {
            let mut all = Vec::new();
            for &(node_index, ref pods) in &self.nodes {
                all.extend(pods.iter().map(|pod| BoundPod { node_index, pod: pod.clone() }));
            }
            PodIndex::new(all)
        })
    }

    fn anti_affinity(&self) -> &AntiAffinityIndex<BoundPod> {
        self.anti_affinity.get_or_init(|| {
            let mut index = AntiAffinityIndex::default();
            for (node_index, pods) in &self.nodes {
                for pod in pods.indexed() {
                    index.add_pod(pod, *node_index);
                }
            }
            index
        })
    }

    fn scores(&self) -> &ScoreIndex {
        self.scores.get_or_init(|| {
            let mut index = ScoreIndex::default();
            for (node_index, pods) in &self.nodes {
                for pod in pods.iter() {
                    index.add_pod(pod, *node_index);
                }
            }
            index
        })
    }
}
