//! Results that many Functions share, computed once.

use std::{hash::Hash, sync::Arc};

use parking_lot::Mutex;

use crate::model::HashMap;

/// Entries are as large as the cluster, and reviews can ask for any number of them.
const MAX_ENTRIES: usize = 256;

pub struct Memo<K, V> {
    entries: Mutex<HashMap<K, Arc<V>>>,
    max_entries: usize,
}

impl<K, V> Memo<K, V> {
    /// Further results are computed each time.
    pub fn with_max_entries(max_entries: usize) -> Self {
        Self { entries: Mutex::default(), max_entries }
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self::with_max_entries(MAX_ENTRIES)
    }
}

impl<K, V> Clone for Memo<K, V>
where
    K: Clone,
{
    fn clone(&self) -> Self {
        Self { entries: Mutex::new(self.entries.lock().clone()), max_entries: self.max_entries }
    }
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    pub fn get_or_compute(&self, key: &K, compute: impl FnOnce() -> V) -> Arc<V> {
        if let Some(value) = self.entries.lock().get(key) {
            return value.clone();
        }
        // Unlocked meanwhile, so that a review never waits for a pass.
        let value = Arc::new(compute());
        let mut entries = self.entries.lock();
        if entries.len() < self.max_entries {
            entries.insert(key.clone(), value.clone());
        }
        value
    }

    pub fn entries_mut(&mut self) -> &mut HashMap<K, Arc<V>> {
        self.entries.get_mut()
    }
}
