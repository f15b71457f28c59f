//! The volumes that claims get as their Pods are placed.

use std::sync::Arc;

use crate::{
    model::{HashMap, HashSet, Key, Labels, Name, NodeSelector, PersistentVolume, Shared},
    scheduling::{index::ClusterIndex, volume_claims::UnboundClaim, volume_pool::VolumePool},
};

/// The nodes from which a claim's volume can be used.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reach {
    /// Of a volume that exists.
    Affinity(Option<Shared<NodeSelector>>),
    /// The labels that a provisioned volume takes from its first node.
    Topology(Labels),
}

impl Reach {
    pub fn includes(&self, node_labels: &Labels) -> bool {
        match self {
            Self::Affinity(None) => true,
            Self::Affinity(Some(affinity)) => affinity.matches_labels(node_labels),
            Self::Topology(labels) => node_labels.includes(labels),
        }
    }
}

/// What one claim gets on one node.
pub struct Binding {
    pub reach: Reach,
    /// `None` unless it takes a volume that another claim could have had.
    volume: Option<Key>,
}

#[derive(Clone, Default)]
pub struct Bindings {
    by_claim: HashMap<Key, Reach>,
    taken: HashSet<Key>,
    /// The ephemeral volumes of replicas that are counted again.
    returned: Arc<VolumePool>,
}

impl Bindings {
    pub fn new(returned: VolumePool) -> Self {
        Self { returned: Arc::new(returned), ..Self::default() }
    }

    /// One for each claim, or `None` if one gets no volume there. The smallest claim must be first.
    pub fn propose(
        &self,
        cluster: &ClusterIndex,
        claims: &[UnboundClaim],
        node_index: usize,
    ) -> Option<Vec<Binding>> {
        let mut bindings = Vec::new();
        for claim in claims {
            let binding = match self.decided(cluster, claim) {
                Some(reach) => Binding { reach, volume: None },
                None => self.choose(cluster, claim, node_index, &bindings)?,
            };
            if !binding.reach.includes(&cluster.node(node_index).labels) {
                return None;
            }
            bindings.push(binding);
        }
        Some(bindings)
    }

    /// Returns false, and changes nothing, if a claim gets no volume there.
    pub fn bind(
        &mut self,
        cluster: &ClusterIndex,
        claims: &[UnboundClaim],
        node_index: usize,
    ) -> bool {
        let Some(bindings) = self.propose(cluster, claims, node_index) else { return false };
        for (claim, binding) in claims.iter().zip(bindings) {
            self.taken.extend(binding.volume);
            if let Some(key) = &claim.key {
                self.by_claim.insert(key.clone(), binding.reach);
            }
        }
        true
    }

    /// Whether the claim competes with others for volumes that exist.
    pub fn has_volumes_for(&self, cluster: &ClusterIndex, claim: &UnboundClaim) -> bool {
        let unbound = cluster.volumes.unbound(&cluster.snapshot);
        unbound.available_by_class.contains_key(&claim.class_name) || !self.returned.is_empty()
    }

    /// The volumes that are left for the claim on a node.
    pub fn candidates<'a>(
        &'a self,
        cluster: &'a ClusterIndex,
        claim: &'a UnboundClaim,
        node_index: usize,
    ) -> impl Iterator<Item = &'a Arc<PersistentVolume>> {
        let unbound = cluster.volumes.unbound(&cluster.snapshot);
        let pools = unbound.available_by_class.get(&claim.class_name).into_iter();
        let labels = &cluster.node(node_index).labels;
        let reachable = pools.chain([&self.returned]).flat_map(|pool| pool.reachable_from(labels));
        reachable.filter(|volume| {
            volume.traits.class == claim.class_name
                && claim.spec.accepts(volume)
                && !self.taken.contains(&volume.key)
        })
    }

    /// `None` while the claim's first Pod can still choose.
    fn decided(&self, cluster: &ClusterIndex, claim: &UnboundClaim) -> Option<Reach> {
        let key = claim.key.as_ref()?;
        if let Some(reach) = self.by_claim.get(key) {
            return Some(reach.clone());
        }
        if let Some(volume) = cluster.volumes.unbound(&cluster.snapshot).reserved_by_claim.get(key)
            && volume.traits.class == claim.class_name
            && claim.spec.fits_in(volume)
        {
            return Some(Reach::Affinity(volume.affinity.clone()));
        }
        let node_index = cluster.snapshot.position(claim.selected_node.as_ref()?)?;
        Some(provisioned(cluster, claim, node_index))
    }

    /// The scheduler takes the smallest volume that will do, and has one provisioned only if none does.
    fn choose(
        &self,
        cluster: &ClusterIndex,
        claim: &UnboundClaim,
        node_index: usize,
        earlier: &[Binding],
    ) -> Option<Binding> {
        let is_chosen = |key: &Key| earlier.iter().any(|each| each.volume.as_ref() == Some(key));
        let candidates = self.candidates(cluster, claim, node_index);
        let free = candidates.filter(|volume| !is_chosen(&volume.key));
        if let Some(volume) = free.min_by_key(|volume| volume.traits.size) {
            let reach = Reach::Affinity(volume.affinity.clone());
            return Some(Binding { reach, volume: Some(volume.key.clone()) });
        }
        if !claim.class.as_ref()?.provisions_for(&cluster.node(node_index).labels) {
            return None;
        }
        Some(Binding { reach: provisioned(cluster, claim, node_index), volume: None })
    }
}

/// A driver places a volume by the labels that its CSINode names. Failing those, the class's are
/// the best evidence.
fn provisioned(cluster: &ClusterIndex, claim: &UnboundClaim, node_index: usize) -> Reach {
    let driver =
        claim.driver().and_then(|name| cluster.volumes.driver(&cluster.snapshot, node_index, name));
    let mut keys: Vec<&Name> = driver.iter().flat_map(|driver| &driver.topology_keys).collect();
    if keys.is_empty() {
        keys.extend(claim.class.iter().flat_map(|class| class.topology_keys()));
    }
    let labels = cluster.node(node_index).labels.iter().filter(|(key, _)| keys.contains(key));
    Reach::Topology(labels.map(|(key, value)| (key.clone(), value.clone())).collect())
}
