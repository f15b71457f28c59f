//! The ledger itself, and each change to it.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    catalog::Catalog,
    node_pods::NodePods,
    object::{Kind, Object},
    pod_table::PodTable,
    snapshot::{NodeEntry, Snapshot, Staleness},
    table::Table,
};
use crate::{
    fission::Owner,
    model::{HashMap, HashSet, Hpa, Key, Name, Namespace, Node, Pod, Quota},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    by_node: BTreeMap<Name, NodeRecord>,
    pods: PodTable,
    /// Functions' Pods, by the uid of their ReplicaSet and sorted by key.
    by_replica_set: HashMap<Name, Vec<Arc<Pod>>>,
    unbound: Table<Pod>,
    namespaces: Table<Namespace>,
    quotas: Table<Quota>,
    hpas: Table<Hpa>,
    catalog: Arc<Catalog>,
}

/// Pods can name a node before it is seen, and after it is gone.
#[derive(Debug, Clone, Default, PartialEq)]
struct NodeRecord {
    node: Option<Arc<Node>>,
    pods: Arc<NodePods>,
}

impl Ledger {
    /// Each change returns whether a record differs afterwards.
    pub fn apply(&mut self, object: Object) -> bool {
        let key = object.key();
        if let Some((kind, workload)) = object.workload()
            && (workload.replicas == 0 || workload.template.spec.oversized)
        {
            return self.remove(kind, key);
        }
        match object {
            Object::Node(node) => self.set_node(&key, Some(node)),
            Object::Pod(pod) if pod.is_finished() => self.set_pod(&key, None),
            Object::Pod(pod) => self.set_pod(&key, Some(pod)),
            Object::Namespace(record) => self.namespaces.set(key, Some(record)),
            Object::Quota(record) => self.quotas.set(key, Some(record)),
            Object::Hpa(record) => self.hpas.set(key, Some(record)),
            // Other workloads matter only as claims on a quota.
            Object::Deployment(record) if record.owner.is_none() && !record.exceeded_quota => {
                self.catalog.deployments.get(&key).is_some() && self.remove(Kind::Deployment, key)
            }
            // Without their rules, the Pods that these have yet to create would seem to fit anywhere.
            Object::Deployment(record)
                if record.owner.is_none() && record.template.spec.oversized =>
            {
                self.remove(Kind::Deployment, key)
            }
            Object::DaemonSet(record) if record.template.spec.oversized => {
                self.remove(Kind::DaemonSet, key)
            }
            Object::Service(record) if record.route.is_none() => self.remove(Kind::Service, key),
            other => self.edit_catalog(|catalog| catalog.apply(key, other)),
        }
    }

    pub fn remove(&mut self, kind: Kind, key: Key) -> bool {
        match kind {
            Kind::Node => self.set_node(&key, None),
            Kind::Pod => self.set_pod(&key, None),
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
        if kind == Kind::Pod {
            self.pods.make_room_for(objects.len());
        }
        for object in objects {
            gone.remove(&object.key());
            changed |= self.apply(object);
        }
        for key in gone {
            changed |= self.remove(kind, key);
        }
        changed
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

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn pod(&self, key: &Key) -> Option<&Arc<Pod>> {
        self.pods.get(key)
    }

    pub fn pods_of_replica_set(&self, uid: &Name) -> &[Arc<Pod>] {
        self.by_replica_set.get(uid).map_or(&[], Vec::as_slice)
    }

    /// Those that a ReplicaSet owns.
    pub fn pods_of<'a>(&'a self, owner: &'a Owner) -> impl Iterator<Item = &'a Pod> {
        let sets = self.by_replica_set.values();
        let own = sets.filter(|pods| pods.first().is_some_and(|pod| owner.owns(pod)));
        own.flatten().map(Arc::as_ref)
    }

    pub fn snapshot(&self, staleness: Option<Staleness>) -> Snapshot {
        let mut nodes = Vec::with_capacity(self.by_node.len());
        let mut orphaned = Vec::new();
        for NodeRecord { node, pods } in self.by_node.values().cloned() {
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
            Kind::Node => self.by_node.keys().map(|name| Key::new("", name)).collect(),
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

    fn edit_node_record<T>(&mut self, name: &Name, edit: impl FnOnce(&mut NodeRecord) -> T) -> T {
        let record = self.by_node.entry(name.clone()).or_default();
        let result = edit(record);
        if record.node.is_none() && record.pods.is_empty() {
            self.by_node.remove(name);
        }
        result
    }

    fn set_node(&mut self, key: &Key, node: Option<Arc<Node>>) -> bool {
        self.edit_node_record(&Name::from(&*key.name), |record| {
            let changed = record.node != node;
            if changed {
                record.node = node;
            }
            changed
        })
    }

    fn set_pod(&mut self, key: &Key, pod: Option<Arc<Pod>>) -> bool {
        if self.pods.get(key) == pod.as_ref() {
            return false;
        }
        if let Some(old) = self.pods.remove(key) {
            self.unindex_pod(&old);
        }
        if let Some(new) = pod {
            self.index_pod(&new);
            self.pods.insert(new);
        }
        true
    }

    /// Lists it under its ReplicaSet, and under its node or among the unbound Pods.
    fn index_pod(&mut self, pod: &Arc<Pod>) {
        if let Some(replica_set) = &pod.info.replica_set {
            let pods = self.by_replica_set.entry(replica_set.uid.clone()).or_default();
            pods.insert(pods.partition_point(|other| other.key < pod.key), pod.clone());
        }
        if let Some(node) = &pod.node {
            self.edit_node_record(node, |record| Arc::make_mut(&mut record.pods).add(pod));
        } else {
            self.unbound.set(pod.key.clone(), Some(pod.clone()));
        }
    }

    fn unindex_pod(&mut self, pod: &Arc<Pod>) {
        if let Some(replica_set) = &pod.info.replica_set
            && let Some(pods) = self.by_replica_set.get_mut(&replica_set.uid)
        {
            pods.retain(|other| !Arc::ptr_eq(other, pod));
            if pods.is_empty() {
                self.by_replica_set.remove(&replica_set.uid);
            }
        }
        if let Some(node) = &pod.node {
            self.edit_node_record(node, |record| Arc::make_mut(&mut record.pods).remove(pod));
        } else {
            self.unbound.set(pod.key.clone(), None);
        }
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
