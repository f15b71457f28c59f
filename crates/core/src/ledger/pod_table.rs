//! Every Pod, by its key.

use std::{
    borrow::Borrow,
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::model::{HashSet, Key, Pod};

/// A map would hold each key a second time, which is 6 MiB for 150,000 Pods.
#[derive(Debug, Clone, Default)]
pub struct PodTable(HashSet<ByKey>);

#[derive(Debug, Clone)]
struct ByKey(Arc<Pod>);

impl PodTable {
    pub fn get(&self, key: &Key) -> Option<&Arc<Pod>> {
        self.0.get(key).map(|entry| &entry.0)
    }

    pub fn insert(&mut self, pod: Arc<Pod>) {
        self.0.replace(ByKey(pod));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Pod>> {
        self.0.take(key).map(|entry| entry.0)
    }

    /// Growing reads every Pod for its key.
    pub fn make_room_for(&mut self, total: usize) {
        self.0.reserve(total.saturating_sub(self.0.len()));
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.iter().map(|entry| &entry.0.key)
    }
}

impl PartialEq for PodTable {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.keys().all(|key| self.get(key) == other.get(key))
    }
}

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}
