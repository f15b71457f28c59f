//! Finds the anti-affinity terms that may match a Pod.

use std::sync::Arc;

use super::pods::BoundPod;
use crate::model::{HashMap, Labels, Name, Pod, PodTerm, Shared};

/// A term, and all that carry it.
#[derive(Clone)]
pub struct TermOwners<T> {
    pub term: Shared<PodTerm>,
    pub owners: Vec<T>,
}

#[derive(Clone)]
pub struct AntiAffinityIndex<T> {
    entries: Vec<TermOwners<T>>,
    by_term: HashMap<Shared<PodTerm>, usize>,
    /// By the key and the value of one label that the term requires.
    by_label: HashMap<Name, HashMap<Name, Vec<usize>>>,
    /// Terms that require no particular label.
    unindexed: Vec<usize>,
}

impl<T> Default for AntiAffinityIndex<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            by_term: HashMap::default(),
            by_label: HashMap::default(),
            unindexed: Vec::new(),
        }
    }
}

impl<T> AntiAffinityIndex<T> {
    pub fn insert(&mut self, term: &Shared<PodTerm>, owner: T) {
        if let Some(position) = self.by_term.get(term) {
            self.entries[*position].owners.push(owner);
            return;
        }
        let Some(selector) = &term.selector else { return };
        let position = self.entries.len();
        self.entries.push(TermOwners { term: term.clone(), owners: vec![owner] });
        self.by_term.insert(term.clone(), position);

        let rarest = selector.required_labels().min_by_key(|(key, values)| {
            values.iter().map(|value| self.requiring(key, value).len()).sum::<usize>()
        });
        let Some((key, values)) = rarest else {
            self.unindexed.push(position);
            return;
        };
        let by_value = self.by_label.entry(key.clone()).or_default();
        for value in values {
            by_value.entry(value.clone()).or_default().push(position);
        }
    }

    pub fn entries(&self) -> &[TermOwners<T>] {
        &self.entries
    }

    /// Every term that matches these labels, and some that do not.
    pub fn candidates<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a TermOwners<T>> {
        let indexed = labels.iter().flat_map(|(key, value)| self.requiring(key, value));
        indexed.chain(&self.unindexed).map(|position| &self.entries[*position])
    }

    fn requiring(&self, key: &Name, value: &Name) -> &[usize] {
        let positions = self.by_label.get(key).and_then(|by_value| by_value.get(value));
        positions.map_or(&[], Vec::as_slice)
    }
}

impl AntiAffinityIndex<BoundPod> {
    pub fn add_pod(&mut self, pod: &Arc<Pod>, node_index: usize) {
        for term in &pod.info.placement.anti_affinity {
            self.insert(term, BoundPod { node_index, pod: pod.clone() });
        }
    }
}
