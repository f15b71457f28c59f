//! `PodTopologySpread`: the domains with the fewest of the Pod's siblings.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{
    placed_pods::PlacedPods,
    weight::{MAX_SCORE, POD_TOPOLOGY_SPREAD},
};
use crate::{
    model::{PodInfo, Spread},
    scheduling::{
        filter::Context, index::ClusterIndex, node_fit::saturating_count, topology::Topology,
    },
};

/// The key and `maxSkew` of each constraint that a controller's Pod gets if it has none.
const DEFAULTS: [(&str, u32); 2] =
    [("kubernetes.io/hostname", 3), ("topology.kubernetes.io/zone", 5)];

#[derive(Default)]
pub struct PodTopologySpread {
    constraints: Vec<Constraint>,
    /// A Pod's own constraints give no score to a node that lacks one of their keys.
    requires_all_keys: bool,
}

struct Constraint {
    topology: Arc<Topology>,
    max_skew: u32,
    /// The matching Pods, by domain.
    counts: Vec<u32>,
    matches_itself: bool,
}

impl Constraint {
    fn new(topology: Arc<Topology>, max_skew: u32, matches_itself: bool) -> Self {
        Self { counts: vec![0; topology.domain_count()], topology, max_skew, matches_itself }
    }

    fn add(&mut self, node_index: usize) {
        if let Some(domain) = self.topology.domain(node_index) {
            self.counts[domain] += 1;
        }
    }

    /// What one Pod costs, which grows with the number of domains among the nodes.
    fn cost_per_pod(&self, nodes: impl Iterator<Item = usize>) -> f64 {
        // The nodes without the key count as one more domain.
        let without_key = self.counts.len();
        let mut domains = FixedBitSet::with_capacity(without_key + 1);
        for node_index in nodes {
            domains.insert(self.topology.domain(node_index).unwrap_or(without_key));
        }
        (f64::from(saturating_count(domains.count_ones(..))) + 2.0).ln()
    }

    fn cost(&self, node_index: usize, cost_per_pod: f64) -> f64 {
        let Some(domain) = self.topology.domain(node_index) else { return 0.0 };
        f64::from(self.counts[domain]) * cost_per_pod + f64::from(self.max_skew.saturating_sub(1))
    }
}

impl PodTopologySpread {
    pub fn new(context: &Context, placed: &PlacedPods, pod: &PodInfo) -> Self {
        let own = pod.placement.preferences.iter().flat_map(|each| &each.spread);
        let own: Vec<_> = own.collect();
        if !own.is_empty() {
            return Self::of_own(context, pod, &own);
        }
        if pod.placement.spread.is_empty() && pod.spreading_controller().is_some() {
            return Self::of_defaults(context.cluster, placed, pod);
        }
        Self::default()
    }

    fn of_own(context: &Context, pod: &PodInfo, own: &[&Spread]) -> Self {
        let cluster = context.cluster;
        let rules = &pod.placement.nodes;
        let topologies: Vec<_> =
            own.iter().map(|spread| cluster.topology(&spread.term.topology_key)).collect();
        let mut constraints = Vec::new();
        for (Spread { term, max_skew, policies, .. }, topology) in own.iter().zip(&topologies) {
            let is_counted = |node_index| {
                let node = cluster.node(node_index);
                topologies.iter().all(|topology| topology.domain(node_index).is_some())
                    && (!policies.honors_affinity || rules.selects(node))
                    && (!policies.honors_taints || rules.tolerates_taints_of(node))
            };
            let matches_itself = cluster.term_matches(term, pod);
            let mut constraint = Constraint::new(topology.clone(), *max_skew, matches_itself);
            for other in context.pods_matching(term) {
                if !other.pod.terminating && is_counted(other.node_index) {
                    constraint.add(other.node_index);
                }
            }
            constraints.push(constraint);
        }
        Self { constraints, requires_all_keys: true }
    }

    /// The scheduler counts what the controller and the Pod's Services select, which is nearly
    /// always the controller's own Pods.
    fn of_defaults(cluster: &ClusterIndex, placed: &PlacedPods, pod: &PodInfo) -> Self {
        let mut siblings = placed.sibling_nodes(cluster, pod);
        siblings.retain(|node_index| pod.placement.nodes.selects(cluster.node(*node_index)));
        let mut constraints = Vec::new();
        for (key, max_skew) in DEFAULTS {
            let mut constraint = Constraint::new(cluster.topology(&key.into()), max_skew, true);
            for node_index in &siblings {
                constraint.add(*node_index);
            }
            constraints.push(constraint);
        }
        Self { constraints, requires_all_keys: false }
    }

    /// Announces that a Pod equal to its own has been placed.
    pub fn add_twin(&mut self, node_index: usize) {
        for constraint in self.constraints.iter_mut().filter(|each| each.matches_itself) {
            constraint.add(node_index);
        }
    }

    pub fn add_scores(&self, nodes: &[usize], totals: &mut [i64]) {
        if self.constraints.is_empty() {
            return;
        }
        let costs = self.costs(nodes);
        let lowest = costs.iter().flatten().copied().min().unwrap_or(0);
        let highest = costs.iter().flatten().copied().max().unwrap_or(0);
        for (total, cost) in totals.iter_mut().zip(costs) {
            let Some(cost) = cost else { continue };
            let score = if highest == 0 {
                MAX_SCORE
            } else {
                MAX_SCORE * (highest + lowest - cost) / highest
            };
            *total += POD_TOPOLOGY_SPREAD * score;
        }
    }

    /// `None` for a node that gets no score.
    #[expect(clippy::cast_possible_truncation, reason = "rounded, and far below the limit")]
    fn costs(&self, nodes: &[usize]) -> Vec<Option<i64>> {
        let scored = || nodes.iter().copied().filter(|node_index| self.is_scored(*node_index));
        let per_pod: Vec<_> =
            self.constraints.iter().map(|constraint| constraint.cost_per_pod(scored())).collect();
        let mut costs = Vec::with_capacity(nodes.len());
        for &node_index in nodes {
            let constraints = self.constraints.iter().zip(&per_pod);
            let cost: f64 =
                constraints.map(|(each, per_pod)| each.cost(node_index, *per_pod)).sum();
            costs.push(self.is_scored(node_index).then_some(cost.round() as i64));
        }
        costs
    }

    fn is_scored(&self, node_index: usize) -> bool {
        !self.requires_all_keys
            || self.constraints.iter().all(|each| each.topology.domain(node_index).is_some())
    }
}
