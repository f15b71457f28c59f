//! PersistentVolumes that a claim could be bound to, found by node.

use std::sync::{Arc, LazyLock};

use crate::model::{HashMap, Labels, Name, PersistentVolume};

static HOSTNAME: LazyLock<Name> = LazyLock::new(|| "kubernetes.io/hostname".into());

#[derive(Default)]
pub struct VolumePool {
    /// Local volumes, of which every node can have several.
    by_hostname: HashMap<Name, Vec<Arc<PersistentVolume>>>,
    others: Vec<Arc<PersistentVolume>>,
}

impl VolumePool {
    pub fn add(&mut self, volume: &Arc<PersistentVolume>) {
        match volume.affinity.as_ref().and_then(|affinity| affinity.only_value(&HOSTNAME)) {
            Some(host) => self.by_hostname.entry(host.clone()).or_default().push(volume.clone()),
            None => self.others.push(volume.clone()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_hostname.is_empty() && self.others.is_empty()
    }

    pub fn reachable_from<'a>(
        &'a self,
        node_labels: &'a Labels,
    ) -> impl Iterator<Item = &'a Arc<PersistentVolume>> {
        let local = node_labels.get(&HOSTNAME).and_then(|host| self.by_hostname.get(host));
        let volumes = local.into_iter().flatten().chain(&self.others);
        volumes.filter(|volume| volume.is_reachable_from(node_labels))
    }
}
