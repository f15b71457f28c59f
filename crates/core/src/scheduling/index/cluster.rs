//! A snapshot with the indexes that every Function's verdict shares.

use std::sync::{Arc, OnceLock};

use super::{
    bound_pods::BoundPods,
    pods::{BoundPod, Namespaces},
    volumes::VolumeIndex,
};
use crate::{
    fission::Owner,
    ledger::Snapshot,
    model::{HashMap, HashSet, Name, Namespace, Node, Pod, PodInfo, PodTerm},
    scheduling::{
        memo::Memo,
        spread_domains::{SpreadDomains, SpreadScope},
        topology::Topology,
    },
};

/// Up to this many keys, a scan of the nodes for each costs less than listing all their keys.
const FEW_TOPOLOGIES: usize = 8;

pub struct ClusterIndex {
    pub snapshot: Snapshot,
    pub bound_pods: BoundPods,
    pub volumes: VolumeIndex,
    function_pods: PodsByFunction,
    namespaces: OnceLock<HashMap<Name, Arc<Namespace>>>,
    node_label_keys: OnceLock<HashSet<Name>>,
    topologies: Memo<Name, Topology>,
    spread_domains: Memo<SpreadScope, SpreadDomains>,
}

/// A Function's own Pods.
#[derive(Default)]
pub struct FunctionPods {
    /// In the order of their nodes.
    pub bound: Vec<BoundPod>,
    /// Unbound, or on a node that is gone.
    pub unplaced: Vec<Arc<Pod>>,
}

static NO_PODS: FunctionPods = FunctionPods { bound: Vec::new(), unplaced: Vec::new() };

impl FunctionPods {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.bound.iter().map(|bound| &bound.pod).chain(&self.unplaced)
    }
}

/// By the Function's uid and then by namespace, since a Pod anywhere can carry any uid.
#[derive(Default)]
struct PodsByFunction(HashMap<Name, Vec<(Name, FunctionPods)>>);

impl PodsByFunction {
    fn get(&self, owner: &Owner) -> Option<&FunctionPods> {
        let namespaces = self.0.get(&owner.uid)?;
        let (_, pods) = namespaces.iter().find(|(namespace, _)| *namespace == owner.namespace)?;
        Some(pods)
    }

    /// `None` if the Pod is no Function's.
    fn entry_for(&mut self, pod: &Pod) -> Option<&mut FunctionPods> {
        let namespaces = self.0.entry(pod.owner.clone()?).or_default();
        let known = namespaces.iter().position(|(namespace, _)| *namespace == pod.key.namespace);
        let position = known.unwrap_or(namespaces.len());
        if known.is_none() {
            namespaces.push((pod.key.namespace.clone(), FunctionPods::default()));
        }
        Some(&mut namespaces[position].1)
    }
}

impl ClusterIndex {
    pub fn new(snapshot: Snapshot) -> Self {
        let bound_pods = BoundPods::new(&snapshot);
        Self::with_bound_pods(snapshot, bound_pods)
    }

    /// For a later snapshot. It keeps the indexes that still hold.
    pub fn next(&self, snapshot: Snapshot) -> Self {
        if !snapshot.namespaces.is_clone_of(&self.snapshot.namespaces) {
            return Self::new(snapshot);
        }
        let bound_pods = self.bound_pods.next(&snapshot);
        Self::with_bound_pods(snapshot, bound_pods)
    }

    fn with_bound_pods(snapshot: Snapshot, bound_pods: BoundPods) -> Self {
        let mut function_pods = PodsByFunction::default();
        for (node_index, entry) in snapshot.nodes.iter().enumerate() {
            for pod in &entry.pods.of_functions {
                if let Some(pods) = function_pods.entry_for(pod) {
                    pods.bound.push(BoundPod { node_index, pod: pod.clone() });
                }
            }
        }
        let orphaned = snapshot.orphaned.iter().flat_map(|pods| &pods.of_functions);
        for pod in orphaned.chain(snapshot.unbound.iter()) {
            if let Some(pods) = function_pods.entry_for(pod) {
                pods.unplaced.push(pod.clone());
            }
        }
        Self {
            snapshot,
            bound_pods,
            volumes: VolumeIndex::default(),
            function_pods,
            namespaces: OnceLock::new(),
            node_label_keys: OnceLock::new(),
            topologies: Memo::default(),
            spread_domains: Memo::default(),
        }
    }

    pub fn node_count(&self) -> usize {
        self.snapshot.nodes.len()
    }

    pub fn node(&self, node_index: usize) -> &Node {
        &self.snapshot.nodes[node_index].node
    }

    pub fn pods_of(&self, owner: &Owner) -> &FunctionPods {
        self.function_pods.get(owner).unwrap_or(&NO_PODS)
    }

    pub fn topology(&self, key: &Name) -> Arc<Topology> {
        // A Pod can name any key, and each would cost a scan and a place in the memo.
        if self.topologies.len() >= FEW_TOPOLOGIES && !self.node_label_keys().contains(key) {
            return Arc::new(Topology::new(&[], key));
        }
        self.topologies.get_or_compute(key, || Topology::new(&self.snapshot.nodes, key))
    }

    fn node_label_keys(&self) -> &HashSet<Name> {
        self.node_label_keys.get_or_init(|| {
            let labels = self.snapshot.nodes.iter().flat_map(|entry| entry.node.labels.iter());
            labels.map(|(key, _)| key.clone()).collect()
        })
    }

    pub fn spread_domains(&self, scope: &SpreadScope) -> Arc<SpreadDomains> {
        self.spread_domains.get_or_compute(scope, || {
            SpreadDomains::new(&self.snapshot.nodes, self.topology(&scope.topology_key), scope)
        })
    }

    pub fn term_matches(&self, term: &PodTerm, pod: &PodInfo) -> bool {
        term.selects(&pod.labels) && self.term_covers(term, &pod.namespace)
    }

    pub fn namespace(&self, name: &Name) -> Option<&Namespace> {
        let by_name = self.namespaces.get_or_init(|| {
            let namespaces = self.snapshot.namespaces.iter();
            namespaces.map(|namespace| (namespace.name.clone(), namespace.clone())).collect()
        });
        by_name.get(name).map(Arc::as_ref)
    }
}

impl Namespaces for ClusterIndex {
    fn term_covers(&self, term: &PodTerm, namespace: &Name) -> bool {
        if term.namespaces.contains(namespace) {
            return true;
        }
        let Some(selector) = &term.namespace_selector else { return false };
        match self.namespace(namespace) {
            Some(namespace) => selector.matches(&namespace.labels),
            None => selector.matches(&Namespace::implicit_labels(namespace)),
        }
    }
}
