//! The ledger at one moment.

use std::sync::Arc;

use super::{catalog::Catalog, node_pods::NodePods, object::Kind, table::Table};
use crate::model::{Hpa, Namespace, Node, Pod, Quota};

#[derive(Debug)]
pub struct Snapshot {
    /// Sorted by name. A node is known everywhere by its position here.
    pub nodes: Vec<NodeEntry>,
    /// Pods bound to nodes that do not exist.
    pub orphaned: Vec<Arc<NodePods>>,
    pub unbound: Table<Pod>,
    pub namespaces: Table<Namespace>,
    pub quotas: Table<Quota>,
    pub hpas: Table<Hpa>,
    pub catalog: Arc<Catalog>,
    pub staleness: Option<Staleness>,
}

#[derive(Debug)]
pub struct NodeEntry {
    pub node: Arc<Node>,
    pub pods: Arc<NodePods>,
}

/// Why the ledger may not describe the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Staleness {
    #[error("{} have not been read yet", .0.plural())]
    Unsynced(Kind),
    #[error("the view of {} is stale", .0.plural())]
    Stale(Kind),
}

impl Snapshot {
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let bound = self.nodes.iter().map(|entry| &entry.pods).chain(&self.orphaned);
        bound.flat_map(|pods| pods.iter()).chain(self.unbound.iter())
    }

    pub fn position(&self, node: &str) -> Option<usize> {
        self.nodes.binary_search_by(|entry| (*entry.node.name).cmp(node)).ok()
    }
}
