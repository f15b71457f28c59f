//! The domains of a topology key, as small numbers.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::node_fit::saturating_count;
use crate::{
    ledger::NodeEntry,
    model::{HashMap, Name},
};

pub struct Topology {
    pub key: Name,
    /// By node. `None` where the node lacks the label. It may be empty if all do.
    domains: Vec<Option<u32>>,
    domain_count: usize,
    /// No two nodes share a domain, as with hostnames.
    pub one_node_per_domain: bool,
}

impl Topology {
    pub fn new(nodes: &[NodeEntry], key: &Name) -> Self {
        let mut numbers = HashMap::default();
        let mut domains = Vec::with_capacity(nodes.len());
        for entry in nodes {
            let next_number = saturating_count(numbers.len());
            let value = entry.node.labels.get(key);
            domains.push(value.map(|value| *numbers.entry(value).or_insert(next_number)));
        }
        let labelled_nodes = domains.iter().flatten().count();
        Self {
            key: key.clone(),
            domains,
            domain_count: numbers.len(),
            one_node_per_domain: labelled_nodes == numbers.len(),
        }
    }

    pub fn domain(&self, node_index: usize) -> Option<usize> {
        let domain = (*self.domains.get(node_index)?)?;
        Some(domain as usize)
    }

    pub fn domain_count(&self) -> usize {
        self.domain_count
    }

    pub fn same_domain(&self, node_index: usize, other_index: usize) -> bool {
        self.domain(node_index).is_some() && self.domain(node_index) == self.domain(other_index)
    }
}

/// A set of one topology's domains, each addressed by any node in it.
#[derive(Clone)]
pub struct DomainSet {
    pub topology: Arc<Topology>,
    domains: FixedBitSet,
}

impl DomainSet {
    pub fn new(topology: Arc<Topology>) -> Self {
        Self { domains: FixedBitSet::with_capacity(topology.domain_count), topology }
    }

    /// Returns whether the set has grown.
    pub fn insert(&mut self, node_index: usize) -> bool {
        match self.topology.domain(node_index) {
            Some(domain) => !self.domains.put(domain),
            None => false,
        }
    }

    pub fn remove(&mut self, node_index: usize) {
        if let Some(domain) = self.topology.domain(node_index) {
            self.domains.remove(domain);
        }
    }

    pub fn contains(&self, node_index: usize) -> bool {
        self.topology.domain(node_index).is_some_and(|domain| self.domains.contains(domain))
    }
}
