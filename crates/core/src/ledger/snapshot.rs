//! The ledger at one moment.

use std::{collections::BTreeSet, sync::Arc};

use super::{Kind, NodePods, Object, Table};
use crate::{
    fission::{Environment, Executor, Function},
    model::{
        ConfigMap, Deployment, HashSet, Hpa, Key, LimitRange, Namespace, Node, Pod, PriorityClass,
        Quota, RuntimeClass,
    },
};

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
        let loads = self.nodes.iter().map(|host| &host.pods).chain(&self.orphaned);
        loads.flat_map(|pods| pods.iter()).chain(self.unbound.iter())
    }

    pub fn position(&self, node: &str) -> Option<usize> {
        self.nodes.binary_search_by(|host| (*host.node.name).cmp(node)).ok()
    }
}

/// All that replicas are derived from. It changes far less often than Pods do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Catalog {
    pub functions: Table<Function>,
    pub environments: Table<Environment>,
    pub deployments: Table<Deployment>,
    pub executors: Table<Executor>,
    pub config_maps: Table<ConfigMap>,
    pub limit_ranges: Table<LimitRange>,
    pub priority_classes: Table<PriorityClass>,
    pub runtime_classes: Table<RuntimeClass>,
    pub unreadable: BTreeSet<Kind>,
}

impl Catalog {
    /// Whether the two agree in what all replicas have in common.
    pub fn same_defaults(&self, other: &Self) -> bool {
        self.executors == other.executors
            && self.config_maps == other.config_maps
            && self.limit_ranges == other.limit_ranges
            && self.priority_classes == other.priority_classes
            && self.runtime_classes == other.runtime_classes
            && self.unreadable == other.unreadable
    }
}

macro_rules! catalogued {
    ($($kind:ident => $table:ident),*) => {
        impl Catalog {
            pub(super) fn apply(&mut self, key: Key, object: Object) -> bool {
                match object {
                    $(Object::$kind(record) => self.$table.set(key, Some(record)),)*
                    _ => false,
                }
            }

            pub(super) fn remove(&mut self, kind: Kind, key: Key) -> bool {
                match kind {
                    $(Kind::$kind => self.$table.set(key, None),)*
                    _ => false,
                }
            }

            pub(super) fn keys(&self, kind: Kind) -> HashSet<Key> {
                match kind {
                    $(Kind::$kind => self.$table.keys(),)*
                    _ => HashSet::default(),
                }
            }
        }
    };
}

catalogued! {
    Function => functions,
    Environment => environments,
    Deployment => deployments,
    Executor => executors,
    ConfigMap => config_maps,
    LimitRange => limit_ranges,
    PriorityClass => priority_classes,
    RuntimeClass => runtime_classes
}
