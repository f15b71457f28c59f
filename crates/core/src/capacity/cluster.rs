//! A snapshot with the indexes that every Function's verdict shares.

use std::sync::{Arc, OnceLock};

use super::{
    crowd::{Crowd, Holders, Resident},
    memo::Memo,
    quota::Usage,
    topology::Topology,
};
use crate::{
    fission::Owner,
    ledger::Snapshot,
    model::{
        Exclusion, HashMap, Labels, Name, Namespace, Node, NodeRules, Pod, PodInfo, PodTerm, Shared,
    },
};

pub struct Cluster {
    pub snapshot: Snapshot,
    /// Of anti-affinity terms, among bound Pods.
    pub holders: Holders<Resident>,
    /// By uid. One uid can be claimed in several namespaces.
    families: HashMap<Name, Vec<Family>>,
    crowd: OnceLock<Crowd>,
    usage: OnceLock<Usage>,
    namespaces: OnceLock<HashMap<Name, Arc<Namespace>>>,
    topologies: Memo<Name, Topology>,
    exclusions: Memo<(Shared<NodeRules>, bool), Vec<Option<Exclusion>>>,
}

/// A Function's own Pods.
#[derive(Default)]
pub struct Family {
    namespace: Option<Name>,
    /// In the order of their nodes.
    pub residents: Vec<Resident>,
    /// Unbound, or on a node that is gone.
    pub homeless: Vec<Arc<Pod>>,
}

static NO_FAMILY: Family = Family { namespace: None, residents: Vec::new(), homeless: Vec::new() };

impl Family {
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.residents.iter().map(|resident| &resident.pod).chain(&self.homeless)
    }

    fn of<'a>(families: &'a mut HashMap<Name, Vec<Self>>, pod: &Pod) -> Option<&'a mut Self> {
        let claims = families.entry(pod.owner.clone()?).or_default();
        let known = claims.iter().position(|f| f.namespace.as_ref() == Some(&pod.key.namespace));
        let at = known.unwrap_or_else(|| {
            claims.push(Self { namespace: Some(pod.key.namespace.clone()), ..Self::default() });
            claims.len() - 1
        });
        Some(&mut claims[at])
    }
}

impl Cluster {
    pub fn new(snapshot: Snapshot) -> Self {
        let (mut holders, mut families) = (Holders::default(), HashMap::default());
        for (node, host) in snapshot.nodes.iter().enumerate() {
            for pod in &host.pods.indexed {
                holders.admit(node, pod);
                if let Some(family) = Family::of(&mut families, pod) {
                    family.residents.push(Resident { node, pod: pod.clone() });
                }
            }
        }
        let orphaned = snapshot.orphaned.iter().flat_map(|load| &load.indexed);
        for pod in orphaned.chain(snapshot.unbound.iter()) {
            if let Some(family) = Family::of(&mut families, pod) {
                family.homeless.push(pod.clone());
            }
        }
        Self {
            snapshot,
            holders,
            families,
            crowd: OnceLock::new(),
            usage: OnceLock::new(),
            namespaces: OnceLock::new(),
            topologies: Memo::default(),
            exclusions: Memo::default(),
        }
    }

    pub fn size(&self) -> usize {
        self.snapshot.nodes.len()
    }

    pub fn node(&self, position: usize) -> &Node {
        &self.snapshot.nodes[position].node
    }

    pub fn family(&self, owner: &Owner) -> &Family {
        let mut claims = self.families.get(&owner.uid).into_iter().flatten();
        claims.find(|f| f.namespace.as_ref() == Some(&owner.namespace)).unwrap_or(&NO_FAMILY)
    }

    /// Every Pod on a node.
    pub fn crowd(&self) -> &Crowd {
        self.crowd.get_or_init(|| {
            let residents = self.snapshot.nodes.iter().enumerate().flat_map(|(node, host)| {
                host.pods.iter().map(move |pod| Resident { node, pod: pod.clone() })
            });
            Crowd::new(residents.collect())
        })
    }

    pub fn usage(&self) -> &Usage {
        self.usage.get_or_init(|| Usage::new(&self.snapshot))
    }

    pub fn topology(&self, key: &Name) -> Arc<Topology> {
        self.topologies.get(key, || Topology::new(&self.snapshot.nodes, key))
    }

    /// By node.
    pub fn exclusions(
        &self,
        rules: &Shared<NodeRules>,
        ignore_taints: bool,
    ) -> Arc<Vec<Option<Exclusion>>> {
        self.exclusions.get(&(rules.clone(), ignore_taints), || {
            let nodes = self.snapshot.nodes.iter().map(|host| &host.node);
            nodes.map(|node| rules.exclusion(node, ignore_taints)).collect()
        })
    }

    pub fn matches(&self, term: &PodTerm, pod: &PodInfo) -> bool {
        let with = |labels: &Labels| term.matches(&pod.namespace, labels, &pod.labels);
        if term.namespace_selector.is_none() {
            return with(&Labels::default());
        }
        let namespaces = self.namespaces.get_or_init(|| {
            self.snapshot.namespaces.iter().map(|ns| (ns.name.clone(), ns.clone())).collect()
        });
        match namespaces.get(&pod.namespace) {
            Some(namespace) => with(&namespace.labels),
            None => with(&Namespace::implicit_labels(&pod.namespace)),
        }
    }
}
