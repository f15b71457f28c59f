//! Results that many Functions share, computed once.

use std::{hash::Hash, sync::Arc};

use parking_lot::Mutex;

use crate::model::HashMap;

/// Entries are as large as the cluster, and reviews can ask for any number of them.
const MOST_ENTRIES: usize = 256;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// A copy starts empty: it is made in order to change what the entries were computed from.
impl<K, V> Clone for Memo<K, V> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> Arc<V> {
        if let Some(value) = self.0.lock().get(key) {
            return value.clone();
        }
        // Unlocked meanwhile, so that a review never waits for a pass.
        let value = Arc::new(compute());
        let mut entries = self.0.lock();
        if entries.len() < MOST_ENTRIES {
            entries.insert(key.clone(), value.clone());
        }
        value
    }

    pub fn take(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().remove(key)
    }

    /// A copy with the entries so far.
    pub fn shared(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }

    pub fn entries(&mut self) -> &mut HashMap<K, Arc<V>> {
        self.0.get_mut()
    }
}
