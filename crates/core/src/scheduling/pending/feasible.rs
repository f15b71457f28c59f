//! Finds the nodes that accept a waiting Pod, and never asks one again that cannot have changed.

use std::{collections::VecDeque, ops::Range};

use fixedbitset::FixedBitSet;

use crate::{
    model::{HashMap, PodInfo, Shared},
    scheduling::{
        filter::{Context, Effect, NodeInfo},
        filter_set::{NodeFilters, PodFilters},
        index::ClusterIndex,
        signature::Signature,
    },
};

/// A prime above any number of nodes. Steps of it reach each node once, and mix the node pools,
/// whose names sort together.
const STRIDE: u64 = 2_654_435_761;
/// The steps between the first nodes of two searches, so that unlike Pods sample unlike nodes.
const SEARCH_DISTANCE: usize = 101;

/// The room may only shrink while this lives, and each Pod that is assumed must be the
/// last that was asked about, and be announced by [`FeasibleNodes::add_pod`].
#[derive(Clone, Default)]
pub struct FeasibleNodes {
    searches: Vec<Search>,
    by_signatures: HashMap<Vec<Signature>, usize>,
    by_template: HashMap<Shared<PodInfo>, usize>,
    /// Nodes that are known to pass `filter_node`, which Pods of many sizes have in common. Reading
    /// each Node again was a fifth of placing 1,000 Pods.
    passed_nodes: Vec<FixedBitSet>,
    by_node_signatures: HashMap<Vec<Signature>, usize>,
    /// The search and the filters of the last Pod.
    current: usize,
    pod_filters: PodFilters,
    /// The nodes that those filters have rejected. They are out of that search meanwhile.
    barred: Vec<usize>,
}

/// For all Pods with the same node filters. A node that these reject is never asked again.
#[derive(Clone)]
struct Search {
    filters: NodeFilters,
    /// A position in `passed_nodes`.
    passed: usize,
    candidates: Range<usize>,
    /// The steps to the candidates that have not been asked yet.
    unasked: Range<usize>,
    /// In the order of their next turn.
    accepted: VecDeque<usize>,
}

impl Search {
    /// As [`NodeFilters::accept`].
    fn accepts(&self, context: &Context, node: &NodeInfo, passed: &mut FixedBitSet) -> bool {
        if !self.filters.has_room(context, node) {
            return false;
        }
        if !passed.contains(node.index) && self.filters.filter_node(context, node).is_ok() {
            passed.grow_and_insert(node.index);
        }
        passed.contains(node.index)
    }

    fn len(&self) -> usize {
        self.unasked.len() + self.accepted.len()
    }

    fn pop(&mut self) -> Option<usize> {
        let Some(step) = self.unasked.next() else { return self.accepted.pop_front() };
        let offset = (step as u64).wrapping_mul(STRIDE) % self.candidates.len() as u64;
        Some(self.candidates.start + usize::try_from(offset).ok()?)
    }
}

impl FeasibleNodes {
    /// Whether any node would take the Pod, other Pods' rules aside. Ask this before any `find`.
    pub fn has_candidates(&mut self, context: &Context, pod: &Shared<PodInfo>) -> bool {
        let search_index = self.search_for(context, pod);
        let search = &mut self.searches[search_index];
        while search.accepted.is_empty()
            && let Some(node_index) = search.pop()
        {
            if search.accepts(
                context,
                &context.node(node_index),
                &mut self.passed_nodes[search.passed],
            ) {
                search.accepted.push_back(node_index);
            }
        }
        !search.accepted.is_empty()
    }

    /// At most `limit` nodes. As in the scheduler, the next Pod's sample begins where this one ends.
    pub fn find(&mut self, context: &Context, pod: &Shared<PodInfo>, limit: usize) -> Vec<usize> {
        let search_index = self.search_for(context, pod);
        let same_filters = self.pod_filters.prepare_for(context, pod);
        if !same_filters || self.current != search_index {
            self.lift_bars();
            self.current = search_index;
        }
        let search = &mut self.searches[search_index];
        let mut found = Vec::with_capacity(limit.min(search.len()));
        while found.len() < limit
            && let Some(node_index) = search.pop()
        {
            let node = context.node(node_index);
            if !search.accepts(context, &node, &mut self.passed_nodes[search.passed]) {
                continue;
            }
            match self.pod_filters.filter(context, &node) {
                Ok(()) => found.push(node_index),
                Err(_) => self.barred.push(node_index),
            }
        }
        search.accepted.extend(&found);
        found
    }

    pub fn add_pod(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) {
        if self.pod_filters.add_pod(cluster, pod, node_index) == Effect::MayAccept {
            self.lift_bars();
        }
    }

    /// Whether placing other Pods could make a node accept the last one.
    pub fn others_may_help(&self) -> bool {
        !self.barred.is_empty() && !self.pod_filters.are_local()
    }

    fn lift_bars(&mut self) {
        if let Some(search) = self.searches.get_mut(self.current) {
            search.accepted.extend(self.barred.drain(..));
        }
    }

    fn search_for(&mut self, context: &Context, pod: &Shared<PodInfo>) -> usize {
        if let Some(search_index) = self.by_template.get(pod) {
            return *search_index;
        }
        let filters = NodeFilters::new(context, pod);
        let new_index = self.searches.len();
        let search_index = match filters.signatures() {
            Some(signatures) => *self.by_signatures.entry(signatures).or_insert(new_index),
            None => new_index,
        };
        if search_index == new_index {
            let candidates = filters.candidates(context.cluster);
            let first_step = new_index * SEARCH_DISTANCE;
            let unasked = first_step..first_step + candidates.len();
            let passed = self.passed_nodes_for(&filters);
            self.searches.push(Search {
                filters,
                passed,
                candidates,
                unasked,
                accepted: VecDeque::new(),
            });
        }
        self.by_template.insert(pod.clone(), search_index);
        search_index
    }

    fn passed_nodes_for(&mut self, filters: &NodeFilters) -> usize {
        let new_position = self.passed_nodes.len();
        let position = match filters.node_signatures() {
            Some(signatures) => *self.by_node_signatures.entry(signatures).or_insert(new_position),
            None => new_position,
        };
        if position == new_position {
            self.passed_nodes.push(FixedBitSet::new());
        }
        position
    }
}
