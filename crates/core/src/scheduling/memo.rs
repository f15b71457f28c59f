//! Results that many Functions share, computed once.

use std::{hash::Hash, sync::Arc};

use parking_lot::Mutex;

use crate::model::HashMap;

/// Entries are as large as the cluster, and reviews can ask for any number of them.
const MAX_ENTRIES: usize = 256;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K, V> Clone for Memo<K, V>
where
    K: Clone,
{
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    pub fn get_or_compute(&self, key: &K, compute: impl FnOnce() -> V) -> Arc<V> {
        if let Some(value) = self.0.lock().get(key) {
            return value.clone();
        }
        // Unlocked meanwhile, so that a review never waits for a pass.
        let value = Arc::new(compute());
        let mut entries = self.0.lock();
        if entries.len() < MAX_ENTRIES {
            entries.insert(key.clone(), value.clone());
        }
        value
    }

    pub fn remove(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().remove(key)
    }

    pub fn entries_mut(&mut self) -> &mut HashMap<K, Arc<V>> {
        self.0.get_mut()
    }
}
