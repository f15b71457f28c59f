//! Finds claims' users, free volumes, and each node's drivers and attachments.

use std::sync::{Arc, OnceLock};

use super::pods::BoundPod;
use crate::{
    ledger::Snapshot,
    model::{Availability, CsiDriver, CsiNode, CsiVolume, HashMap, Key, Name, PersistentVolume},
    scheduling::volume_pool::VolumePool,
};

/// Each part is built when it is first asked for, so a cluster without volumes pays nothing.
#[derive(Default)]
pub struct VolumeIndex {
    users: OnceLock<HashMap<Key, Vec<BoundPod>>>,
    unbound: OnceLock<UnboundVolumes>,
    csi_nodes: OnceLock<Vec<Option<Arc<CsiNode>>>>,
    attachments: OnceLock<HashMap<Name, Vec<CsiVolume>>>,
}

#[derive(Default)]
pub struct UnboundVolumes {
    pub available_by_class: HashMap<Name, Arc<VolumePool>>,
    pub reserved_by_claim: HashMap<Key, Arc<PersistentVolume>>,
}

impl VolumeIndex {
    /// The bound Pods that name the claim.
    pub fn users_of(&self, snapshot: &Snapshot, claim: &Key) -> &[BoundPod] {
        let users = self.users.get_or_init(|| users_by_claim(snapshot));
        users.get(claim).map_or(&[], Vec::as_slice)
    }

    pub fn unbound(&self, snapshot: &Snapshot) -> &UnboundVolumes {
        self.unbound.get_or_init(|| unbound_volumes(snapshot))
    }

    pub fn driver(
        &self,
        snapshot: &Snapshot,
        node_index: usize,
        name: &Name,
    ) -> Option<&CsiDriver> {
        let csi_nodes = self.csi_nodes.get_or_init(|| {
            let keys = snapshot.nodes.iter().map(|entry| Key::new("", &entry.node.name));
            keys.map(|key| snapshot.catalog.csi_nodes.get(&key).cloned()).collect()
        });
        csi_nodes[node_index].as_ref()?.driver(name)
    }

    /// A volume stays attached for a while after its last Pod has gone.
    pub fn attached_to(&self, snapshot: &Snapshot, node: &Name) -> &[CsiVolume] {
        let attachments = self.attachments.get_or_init(|| attachments_by_node(snapshot));
        attachments.get(node).map_or(&[], Vec::as_slice)
    }
}

fn users_by_claim(snapshot: &Snapshot) -> HashMap<Key, Vec<BoundPod>> {
    let mut users = HashMap::<_, Vec<_>>::default();
    for (node_index, entry) in snapshot.nodes.iter().enumerate() {
        for pod in entry.pods.indexed() {
            for name in pod.info.placement.volumes.claims() {
                let claim = Key { namespace: pod.key.namespace.clone(), name: name.clone() };
                users.entry(claim).or_default().push(BoundPod { node_index, pod: pod.clone() });
            }
        }
    }
    users
}

fn unbound_volumes(snapshot: &Snapshot) -> UnboundVolumes {
    let catalog = &snapshot.catalog;
    let mut by_class = HashMap::<Name, VolumePool>::default();
    let mut reserved_by_claim = HashMap::default();
    for volume in catalog.volumes.iter() {
        match &volume.availability {
            Availability::Available => {
                by_class.entry(volume.traits.class.clone()).or_default().add(volume);
            }
            Availability::Reserved(claim) => {
                if catalog.volume_claims.get(claim).is_some_and(|claim| claim.volume.is_none()) {
                    reserved_by_claim.insert(claim.clone(), volume.clone());
                }
            }
            Availability::Unavailable => {}
        }
    }
    let available = by_class.into_iter().map(|(class, pool)| (class, Arc::new(pool)));
    UnboundVolumes { available_by_class: available.collect(), reserved_by_claim }
}

fn attachments_by_node(snapshot: &Snapshot) -> HashMap<Name, Vec<CsiVolume>> {
    let mut by_node = HashMap::<_, Vec<_>>::default();
    for attachment in snapshot.catalog.volume_attachments.iter() {
        if let Some(volume) = snapshot.catalog.volumes.get(&attachment.volume) {
            by_node.entry(attachment.node.clone()).or_default().extend(volume.csi.clone());
        }
    }
    by_node
}
