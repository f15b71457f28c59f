//! `InterPodAffinity`: the Pod's preferred terms, and the terms of placed Pods that match it.

use std::sync::Arc;

use super::{
    placed_pods::PlacedPods,
    weight::{INTER_POD_AFFINITY, MAX_SCORE},
};
use crate::{
    model::{HashMap, Name, PodInfo},
    scheduling::{
        filter::Context,
        index::{ClusterIndex, HARD_POD_AFFINITY_WEIGHT},
        topology::Topology,
    },
};

#[derive(Default)]
pub struct InterPodAffinity {
    /// One for each topology key.
    weights: Vec<DomainWeights>,
}

struct DomainWeights {
    topology: Arc<Topology>,
    by_domain: HashMap<usize, i64>,
}

impl DomainWeights {
    fn add(&mut self, node_index: usize, weight: i32) {
        if let Some(domain) = self.topology.domain(node_index) {
            *self.by_domain.entry(domain).or_default() += i64::from(weight);
        }
    }

    fn of(&self, node_index: usize) -> Option<i64> {
        self.by_domain.get(&self.topology.domain(node_index)?).copied()
    }
}

impl InterPodAffinity {
    pub fn new(context: &Context, placed: &PlacedPods, pod: &PodInfo) -> Self {
        let cluster = context.cluster;
        let mut scores = Self::default();
        for (weight, term) in pod.placement.preferences.iter().flat_map(|each| &each.pod_terms) {
            let weights = scores.along(cluster, &term.topology_key);
            for other in context.pods_matching(term) {
                weights.add(other.node_index, *weight);
            }
        }
        for entry in placed.weighted_terms(cluster, &pod.labels) {
            if cluster.term_matches(entry.term, pod) {
                let weights = scores.along(cluster, &entry.term.topology_key);
                for owner in entry.owners() {
                    weights.add(owner.node_index, owner.weight);
                }
            }
        }
        scores
    }

    /// Announces that a Pod equal to its own has been placed.
    pub fn add_twin(&mut self, cluster: &ClusterIndex, pod: &PodInfo, node_index: usize) {
        for term in &pod.placement.affinity {
            if cluster.term_matches(term, pod) {
                self.along(cluster, &term.topology_key).add(node_index, HARD_POD_AFFINITY_WEIGHT);
            }
        }
        for (weight, term) in pod.placement.preferences.iter().flat_map(|each| &each.pod_terms) {
            if cluster.term_matches(term, pod) {
                // Each of the two has the term.
                self.along(cluster, &term.topology_key).add(node_index, weight.saturating_mul(2));
            }
        }
    }

    pub fn add_scores(&self, nodes: &[usize], totals: &mut [i64]) {
        if self.weights.is_empty() {
            return;
        }
        let sum_on = |node_index| self.weights.iter().filter_map(|each| each.of(node_index)).sum();
        let sums: Vec<i64> = nodes.iter().copied().map(sum_on).collect();
        let lowest = sums.iter().copied().min().unwrap_or(0);
        let highest = sums.iter().copied().max().unwrap_or(0);
        if highest == lowest {
            return;
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total += INTER_POD_AFFINITY * (MAX_SCORE * (sum - lowest) / (highest - lowest));
        }
    }

    fn along(&mut self, cluster: &ClusterIndex, key: &Name) -> &mut DomainWeights {
        let known = self.weights.iter().position(|each| each.topology.key == *key);
        let position = known.unwrap_or(self.weights.len());
        if known.is_none() {
            let topology = cluster.topology(key);
            self.weights.push(DomainWeights { topology, by_domain: HashMap::default() });
        }
        &mut self.weights[position]
    }
}
