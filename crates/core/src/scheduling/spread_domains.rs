//! The nodes and domains that a topology spread constraint compares.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::topology::Topology;
use crate::{
    ledger::NodeEntry,
    model::{LabelSelector, Name, Node, NodeInclusionPolicies, NodeRules, Shared},
};

/// All that the domains depend on. Most workloads agree in it, so the domains are shared.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SpreadScope {
    pub topology_key: Name,
    /// Of all the Pod's constraints. A node that lacks any counts for none of them.
    pub all_keys: Vec<Name>,
    pub rules: Shared<NodeRules>,
    /// The Pod webhook adds it to the node affinity.
    pub surplus_node_selector: Option<Shared<LabelSelector>>,
    pub policies: NodeInclusionPolicies,
}

pub struct SpreadDomains {
    pub topology: Arc<Topology>,
    /// Only Pods on these are counted. A node is among them even if it is full or not Ready.
    pub nodes: FixedBitSet,
    /// The domains of those nodes.
    pub domains: FixedBitSet,
}

impl SpreadDomains {
    pub fn new(entries: &[NodeEntry], topology: Arc<Topology>, scope: &SpreadScope) -> Self {
        let mut nodes = FixedBitSet::with_capacity(entries.len());
        let mut domains = FixedBitSet::with_capacity(topology.domain_count());
        for (node_index, entry) in entries.iter().enumerate() {
            if let Some(domain) = topology.domain(node_index)
                && scope.includes(&entry.node)
            {
                nodes.insert(node_index);
                domains.insert(domain);
            }
        }
        Self { topology, nodes, domains }
    }

    /// `None` if Pods on this node are not counted.
    pub fn counted_domain(&self, node_index: usize) -> Option<usize> {
        if self.nodes.contains(node_index) { self.topology.domain(node_index) } else { None }
    }
}

impl SpreadScope {
    fn includes(&self, node: &Node) -> bool {
        self.all_keys.iter().all(|key| node.labels.get(key).is_some())
            && (!self.policies.honors_affinity || self.selects(node))
            && (!self.policies.honors_taints || self.tolerates(node))
    }

    fn selects(&self, node: &Node) -> bool {
        let labels = &node.labels;
        labels.includes(&self.rules.selector)
            && self.rules.affinity.as_ref().is_none_or(|terms| terms.matches(&node.name, labels))
            && self.surplus_node_selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }

    fn tolerates(&self, node: &Node) -> bool {
        node.taints
            .iter()
            .all(|taint| self.rules.tolerates(&taint.key, &taint.value, &taint.effect))
    }
}
