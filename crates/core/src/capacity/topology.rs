//! The domains of a topology key, as small numbers.

use std::sync::Arc;

use crate::{
    ledger::NodeEntry,
    model::{HashMap, Name},
};

pub struct Topology {
    pub key: Name,
    /// By node. `None` where the node lacks the label.
    domains: Vec<Option<u32>>,
    size: usize,
    /// No two nodes share a domain, as with hostnames.
    pub discrete: bool,
}

impl Topology {
    pub fn new(hosts: &[NodeEntry], key: &Name) -> Self {
        let mut numbers = HashMap::default();
        let mut number = |value| {
            let next = super::count(numbers.len());
            *numbers.entry(value).or_insert(next)
        };
        let domains: Vec<_> =
            hosts.iter().map(|host| host.node.labels.get(key).map(&mut number)).collect();
        let discrete = domains.iter().flatten().count() == numbers.len();
        Self { key: key.clone(), domains, size: numbers.len(), discrete }
    }

    pub fn domain(&self, node: usize) -> Option<usize> {
        self.domains[node].map(|domain| domain as usize)
    }
}

/// A set of domains, addressed by any node in them.
pub struct Marks {
    pub topology: Arc<Topology>,
    marked: Vec<bool>,
}

impl Marks {
    pub fn new(topology: Arc<Topology>) -> Self {
        Self { marked: vec![false; topology.size], topology }
    }

    /// Returns whether the node is in any domain.
    pub fn set(&mut self, node: usize, mark: bool) -> bool {
        self.topology.domain(node).map(|domain| self.marked[domain] = mark).is_some()
    }

    pub fn has(&self, node: usize) -> bool {
        self.topology.domain(node).is_some_and(|domain| self.marked[domain])
    }
}
