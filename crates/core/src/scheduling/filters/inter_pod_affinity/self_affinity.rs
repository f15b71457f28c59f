//! The affinity and anti-affinity that replicas have toward each other.
//!
//! Where the scheduler's order decides the count, the fits are those of its lowest.

use std::sync::Arc;

use super::{crossing_keys, reasons::AFFINITY_NOT_MET};
use crate::scheduling::{
    filter::Count,
    node_fit::{FitLimit, NodeFit},
    topology::{DomainSet, Topology},
};

pub struct SelfAffinity<'a> {
    /// No two replicas share a domain of any of these.
    pub apart_by: &'a [Arc<Topology>],
    /// All replicas share a domain of each of these, which the first one chooses.
    pub group_by: &'a [DomainSet],
}

impl SelfAffinity<'_> {
    /// `running_on` are the nodes of the replicas that run already.
    pub fn limit(&self, fits: &mut [NodeFit], running_on: &[usize]) -> Count {
        if self.apart_by.is_empty() && self.group_by.is_empty() {
            return Count::Exact;
        }
        let mut occupied = Occupied(self.apart_by.iter().cloned().map(DomainSet::new).collect());
        let has_room = |fit: NodeFit| fit.count > 0 && fit.is_feasible();
        let nodes: Vec<_> = (0..fits.len()).filter(|node| has_room(fits[*node])).collect();
        let order_dependent = if self.group_by.is_empty() {
            self.keep_apart(&mut occupied, fits, &nodes, running_on)
        } else {
            self.keep_smallest_group(&mut occupied, fits, nodes)
        };
        if order_dependent { Count::OrderDependent } else { Count::Exact }
    }

    /// Nodes that agree in these can hold one group.
    fn group_domains(&self, node: usize) -> impl Iterator<Item = Option<usize>> {
        self.group_by.iter().map(move |domains| domains.topology.domain(node))
    }

    /// Returns whether the order matters, like the method below.
    fn keep_smallest_group(
        &self,
        occupied: &mut Occupied,
        fits: &mut [NodeFit],
        mut nodes: Vec<usize>,
    ) -> bool {
        nodes.sort_by(|a, b| self.group_domains(*a).cmp(self.group_domains(*b)));
        let groups: Vec<_> =
            nodes.chunk_by(|a, b| self.group_domains(*a).eq(self.group_domains(*b))).collect();
        let mut order_dependent = false;
        let mut sizes = Vec::new();
        for group in &groups {
            order_dependent |= self.keep_apart(occupied, fits, group, &[]);
            sizes.push(group.iter().map(|node| u64::from(fits[*node].count)).sum::<u64>());
            for node in *group {
                occupied.remove(*node);
            }
        }
        let smallest = (0..groups.len()).min_by_key(|position| sizes[*position]);
        for (position, group) in groups.iter().enumerate() {
            if Some(position) != smallest {
                for node in *group {
                    fits[*node] = NodeFit::none(FitLimit::Rejected(&AFFINITY_NOT_MET));
                }
            }
        }
        order_dependent || sizes.windows(2).any(|pair| pair[0] != pair[1])
    }

    /// Leaves at most one replica in each domain. A node in no domain keeps all its room.
    fn keep_apart(
        &self,
        occupied: &mut Occupied,
        fits: &mut [NodeFit],
        nodes: &[usize],
        running_on: &[usize],
    ) -> bool {
        let in_a_domain = |node: &usize| self.apart_by.iter().any(|t| t.domain(*node).is_some());
        let mut nodes: Vec<_> = nodes.iter().copied().filter(in_a_domain).collect();
        for node in &nodes {
            fits[*node] = NodeFit::none(FitLimit::OtherReplicas);
        }
        // Replicas that stay on a relabelled node keep their domains from the others.
        for node in running_on {
            if !fits[*node].is_feasible() && fits[*node].count > 0 {
                occupied.insert(*node);
            }
        }
        for node in running_on {
            if nodes.binary_search(node).is_ok() {
                occupied.place_if_free(*node, fits);
            }
        }
        let mut order_dependent = false;
        if self.apart_by.len() > 1 {
            nodes.retain(|node| !occupied.contains(*node));
            let worst = crossing_keys::worst_order(self.apart_by, &nodes);
            nodes = worst.nodes;
            order_dependent = worst.another_order_places_more;
        }
        for node in nodes {
            occupied.place_if_free(node, fits);
        }
        order_dependent
    }
}

/// The domains that have a replica, for each key that keeps replicas apart.
struct Occupied(Vec<DomainSet>);

impl Occupied {
    fn contains(&self, node: usize) -> bool {
        self.0.iter().any(|domains| domains.contains(node))
    }

    fn insert(&mut self, node: usize) {
        for domains in &mut self.0 {
            domains.insert(node);
        }
    }

    fn remove(&mut self, node: usize) {
        for domains in &mut self.0 {
            domains.remove(node);
        }
    }

    fn place_if_free(&mut self, node: usize, fits: &mut [NodeFit]) {
        if !self.contains(node) {
            fits[node].count = 1;
            self.insert(node);
        }
    }
}
