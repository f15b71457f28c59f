//! The records of one kind.

use std::{collections::BTreeMap, sync::Arc};

use crate::model::{HashSet, Key, Name};

/// Sorted by key, and copied on write.
#[derive(Debug, PartialEq)]
pub struct Table<T>(Arc<BTreeMap<Key, Arc<T>>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: PartialEq> Table<T> {
    pub fn get(&self, key: &Key) -> Option<&Arc<T>> {
        self.0.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.0.values()
    }

    pub fn within(&self, namespace: &Name) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        let namespace = namespace.clone();
        let first = Key { namespace: namespace.clone(), name: Arc::default() };
        let entries = self.0.range(first..).take_while(move |(key, _)| key.namespace == namespace);
        entries.map(|(_, record)| record)
    }

    /// Whether neither has changed since one was cloned from the other.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn keys(&self) -> HashSet<Key> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn set(&mut self, key: Key, record: Option<Arc<T>>) -> bool {
        if self.0.get(&key) == record.as_ref() {
            return false;
        }
        let records = Arc::make_mut(&mut self.0);
        match record {
            Some(record) => records.insert(key, record),
            None => records.remove(&key),
        };
        true
    }
}
