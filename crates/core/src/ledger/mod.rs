//! What is known of the cluster: a small record per object, with running totals per node.
//!
//! Everything is copied on write, so a [`Snapshot`] costs one pointer per node and never changes.

mod node_pods;
mod object;
mod snapshot;
mod table;
mod watch_event;

use std::{collections::BTreeMap, sync::Arc};

pub use node_pods::NodePods;
pub use object::{Kind, Object, Streamed};
pub use snapshot::{Catalog, NodeEntry, Snapshot, Staleness};
pub use table::Table;
pub use watch_event::{Metadata, WatchEvent};

use crate::model::{HashMap, HashSet, Hpa, Key, Name, Namespace, Node, Pod, Quota};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    slots: BTreeMap<Name, Slot>,
    pods: HashMap<Key, Arc<Pod>>,
    unbound: Table<Pod>,
    namespaces: Table<Namespace>,
    quotas: Table<Quota>,
    hpas: Table<Hpa>,
    catalog: Arc<Catalog>,
}

/// Pods can name a node before it is seen, and after it is gone.
#[derive(Debug, Clone, Default, PartialEq)]
struct Slot {
    node: Option<Arc<Node>>,
    pods: Arc<NodePods>,
}

impl Ledger {
    /// Each change returns whether a record differs afterwards.
    pub fn apply(&mut self, object: Object) -> bool {
        let key = object.key();
        match object {
            Object::Node(node) => self.set_node(&key, Some(node)),
            Object::Pod(pod) => self.set_pod(key, Some(pod).filter(|pod| !pod.finished)),
            Object::Namespace(record) => self.namespaces.set(key, Some(record)),
            Object::Quota(record) => self.quotas.set(key, Some(record)),
            Object::Hpa(record) => self.hpas.set(key, Some(record)),
            other => self.edit_catalog(|catalog| catalog.apply(key, other)),
        }
    }

    pub fn remove(&mut self, kind: Kind, key: Key) -> bool {
        match kind {
            Kind::Node => self.set_node(&key, None),
            Kind::Pod => self.set_pod(key, None),
            Kind::Namespace => self.namespaces.set(key, None),
            Kind::Quota => self.quotas.set(key, None),
            Kind::Hpa => self.hpas.set(key, None),
            other => self.edit_catalog(|catalog| catalog.remove(other, key)),
        }
    }

    /// Makes `objects` all that is known of their kind.
    pub fn replace(&mut self, kind: Kind, objects: Vec<Object>) -> bool {
        let mut gone = self.keys(kind);
        let mut changed = self.set_readable(kind, true);
        for object in objects {
            gone.remove(&object.key());
            changed |= self.apply(object);
        }
        gone.into_iter().fold(changed, |changed, key| self.remove(kind, key) | changed)
    }

    /// An unreadable kind is not an empty one: verdicts name it, and assume nothing of it.
    pub fn set_readable(&mut self, kind: Kind, readable: bool) -> bool {
        self.edit_catalog(|catalog| {
            if readable {
                catalog.unreadable.remove(&kind)
            } else {
                catalog.unreadable.insert(kind)
            }
        })
    }

    pub fn snapshot(&self, staleness: Option<Staleness>) -> Snapshot {
        let (mut nodes, mut orphaned) = (Vec::with_capacity(self.slots.len()), Vec::new());
        for Slot { node, pods } in self.slots.values().cloned() {
            match node {
                Some(node) => nodes.push(NodeEntry { node, pods }),
                None => orphaned.push(pods),
            }
        }
        Snapshot {
            nodes,
            orphaned,
            unbound: self.unbound.clone(),
            namespaces: self.namespaces.clone(),
            quotas: self.quotas.clone(),
            hpas: self.hpas.clone(),
            catalog: self.catalog.clone(),
            staleness,
        }
    }

    fn keys(&self, kind: Kind) -> HashSet<Key> {
        match kind {
            Kind::Node => self.slots.keys().map(|name| Key::new("", name)).collect(),
            Kind::Pod => self.pods.keys().cloned().collect(),
            Kind::Namespace => self.namespaces.keys(),
            Kind::Quota => self.quotas.keys(),
            Kind::Hpa => self.hpas.keys(),
            other => self.catalog.keys(other),
        }
    }

    /// Keeps the pointer unless something changed, since what is derived from it is reused by it.
    fn edit_catalog(&mut self, edit: impl FnOnce(&mut Catalog) -> bool) -> bool {
        if let Some(catalog) = Arc::get_mut(&mut self.catalog) {
            return edit(catalog);
        }
        let mut copy = Catalog::clone(&self.catalog);
        let changed = edit(&mut copy);
        if changed {
            self.catalog = Arc::new(copy);
        }
        changed
    }

    fn edit_slot<T>(&mut self, name: &Name, edit: impl FnOnce(&mut Slot) -> T) -> T {
        let slot = self.slots.entry(name.clone()).or_default();
        let result = edit(slot);
        if slot.node.is_none() && slot.pods.is_empty() {
            self.slots.remove(name);
        }
        result
    }

    fn set_node(&mut self, key: &Key, node: Option<Arc<Node>>) -> bool {
        self.edit_slot(&Name::from(&*key.name), |slot| {
            let changed = slot.node != node;
            if changed {
                slot.node = node;
            }
            changed
        })
    }

    fn set_pod(&mut self, key: Key, pod: Option<Arc<Pod>>) -> bool {
        if self.pods.get(&key) == pod.as_ref() {
            return false;
        }
        if let Some(old) = self.pods.remove(&key) {
            match &old.node {
                Some(node) => {
                    self.edit_slot(node, |slot| Arc::make_mut(&mut slot.pods).remove(&old));
                }
                None => drop(self.unbound.set(key.clone(), None)),
            }
        }
        if let Some(new) = pod {
            match &new.node {
                Some(node) => self.edit_slot(node, |slot| Arc::make_mut(&mut slot.pods).add(&new)),
                None => drop(self.unbound.set(key.clone(), Some(new.clone()))),
            }
            self.pods.insert(key, new);
        }
        true
    }
}

impl FromIterator<Object> for Ledger {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut ledger = Self::default();
        for object in objects {
            ledger.apply(object);
        }
        ledger
    }
}
