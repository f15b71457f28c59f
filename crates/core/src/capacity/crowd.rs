//! Pods on nodes, indexed so that inter-Pod rules need no scan of the cluster.

use std::sync::Arc;

use super::memo::Memo;
use crate::model::{HashMap, Labels, Name, Pod, PodTerm, Shared};

#[derive(Clone)]
pub struct Resident {
    pub node: usize,
    pub pod: Arc<Pod>,
}

/// Finds the Pods that a term matches.
#[derive(Clone, Default)]
pub struct Crowd {
    pub residents: Vec<Resident>,
    /// By label key, then by value. Only the keys that terms ask for are indexed.
    by_label: Memo<Name, HashMap<Name, Vec<usize>>>,
    by_term: Memo<Shared<PodTerm>, Vec<usize>>,
}

impl Crowd {
    pub fn new(residents: Vec<Resident>) -> Self {
        Self { residents, ..Self::default() }
    }

    pub fn push(&mut self, resident: Resident) {
        for (key, index) in self.by_label.entries() {
            if let Some(value) = resident.pod.info.labels.get(key) {
                Arc::make_mut(index).entry(value.clone()).or_default().push(self.residents.len());
            }
        }
        self.by_term.entries().clear();
        self.residents.push(resident);
    }

    pub fn matching(
        &self,
        term: &Shared<PodTerm>,
        matches: impl Fn(&Pod) -> bool,
    ) -> impl Iterator<Item = &Resident> {
        let found = self.by_term.get(term, || {
            let mut found = self.candidates(term);
            found.retain(|at| matches(&self.residents[*at].pod));
            found
        });
        (0..found.len()).map(move |at| &self.residents[found[at]])
    }

    fn candidates(&self, term: &PodTerm) -> Vec<usize> {
        let Some(selector) = &term.selector else { return Vec::new() };
        let anchors = selector.anchors().map(|(key, values)| (self.index(key), values));
        let rarest = anchors.min_by_key(|(index, values)| {
            values.iter().filter_map(|value| index.get(value)).map(Vec::len).sum::<usize>()
        });
        match rarest {
            Some((index, values)) => {
                values.iter().filter_map(|value| index.get(value)).flatten().copied().collect()
            }
            None => (0..self.residents.len()).collect(),
        }
    }

    fn index(&self, key: &Name) -> Arc<HashMap<Name, Vec<usize>>> {
        self.by_label.get(key, || {
            let mut index = HashMap::<Name, Vec<usize>>::default();
            for (at, resident) in self.residents.iter().enumerate() {
                if let Some(value) = resident.pod.info.labels.get(key) {
                    match index.get_mut(value) {
                        Some(positions) => positions.push(at),
                        None => drop(index.insert(value.clone(), vec![at])),
                    }
                }
            }
            index
        })
    }
}

/// Finds the terms that may match a Pod, each with its holders.
#[derive(Clone)]
pub struct Holders<T> {
    groups: Vec<(Shared<PodTerm>, Vec<T>)>,
    by_term: HashMap<Shared<PodTerm>, usize>,
    by_label: HashMap<Name, HashMap<Name, Vec<usize>>>,
    unanchored: Vec<usize>,
}

impl<T> Default for Holders<T> {
    fn default() -> Self {
        let (by_term, by_label) = (HashMap::default(), HashMap::default());
        Self { groups: Vec::new(), by_term, by_label, unanchored: Vec::new() }
    }
}

impl<T> Holders<T> {
    pub fn push(&mut self, term: &Shared<PodTerm>, holder: T) {
        if let Some(group) = self.by_term.get(term) {
            return self.groups[*group].1.push(holder);
        }
        let Some(selector) = &term.selector else { return };
        let group = self.groups.len();
        self.groups.push((term.clone(), vec![holder]));
        self.by_term.insert(term.clone(), group);
        let rarest = selector.anchors().min_by_key(|(key, values)| {
            values.iter().map(|value| self.listed(key, value).len()).sum::<usize>()
        });
        match rarest {
            Some((key, values)) => {
                let index = self.by_label.entry(key.clone()).or_default();
                for value in values {
                    index.entry(value.clone()).or_default().push(group);
                }
            }
            None => self.unanchored.push(group),
        }
    }

    pub fn near<'a>(
        &'a self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = &'a (Shared<PodTerm>, Vec<T>)> {
        let anchored = labels.iter().flat_map(|(key, value)| self.listed(key, value));
        anchored.chain(&self.unanchored).map(|group| &self.groups[*group])
    }

    fn listed(&self, key: &Name, value: &Name) -> &[usize] {
        self.by_label.get(key).and_then(|index| index.get(value)).map_or(&[], Vec::as_slice)
    }
}

impl Holders<Resident> {
    pub fn admit(&mut self, node: usize, pod: &Arc<Pod>) {
        for term in &pod.info.placement.anti_affinity {
            self.push(term, Resident { node, pod: pod.clone() });
        }
    }
}
