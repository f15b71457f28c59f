//! Finds the Pods that an affinity term matches.

use std::sync::Arc;

use crate::{
    model::{HashMap, Name, Pod, PodTerm, Shared},
    scheduling::memo::Memo,
};

/// A Pod that is bound to a node, or assumed there.
#[derive(Clone)]
pub struct BoundPod {
    pub node_index: usize,
    pub pod: Arc<Pod>,
}

/// The positions of Pods, by their value of one label.
type LabelIndex = HashMap<Name, Vec<usize>>;

#[derive(Clone, Default)]
pub struct PodIndex {
    pods: Vec<BoundPod>,
    /// Only the keys that terms ask for are indexed.
    by_label: Memo<Name, LabelIndex>,
    by_term: Memo<Shared<PodTerm>, Vec<usize>>,
}

impl PodIndex {
    pub fn new(pods: Vec<BoundPod>) -> Self {
        Self { pods, ..Self::default() }
    }

    pub fn all(&self) -> &[BoundPod] {
        &self.pods
    }

    pub fn push(&mut self, bound: BoundPod) {
        for (key, index) in self.by_label.entries_mut() {
            if let Some(value) = bound.pod.info.labels.get(key) {
                Arc::make_mut(index).entry(value.clone()).or_default().push(self.pods.len());
            }
        }
        self.by_term.entries_mut().clear();
        self.pods.push(bound);
    }

    /// `term_matches` is asked only about Pods that the labels do not rule out.
    pub fn matching(
        &self,
        term: &Shared<PodTerm>,
        term_matches: impl Fn(&Pod) -> bool,
    ) -> impl Iterator<Item = &BoundPod> {
        let positions = self.by_term.get_or_compute(term, || {
            let mut positions = self.candidates(term);
            positions.retain(|position| term_matches(&self.pods[*position].pod));
            positions
        });
        (0..positions.len()).map(move |index| &self.pods[positions[index]])
    }

    /// The Pods that carry the rarest of the labels that the term requires.
    fn candidates(&self, term: &PodTerm) -> Vec<usize> {
        let Some(selector) = &term.selector else { return Vec::new() };
        let required =
            selector.required_labels().map(|(key, values)| (self.label_index(key), values));
        let rarest = required.min_by_key(|(index, values)| {
            values.iter().filter_map(|value| index.get(value)).map(Vec::len).sum::<usize>()
        });
        let Some((index, values)) = rarest else { return (0..self.pods.len()).collect() };
        values.iter().filter_map(|value| index.get(value)).flatten().copied().collect()
    }

    fn label_index(&self, key: &Name) -> Arc<LabelIndex> {
        self.by_label.get_or_compute(key, || {
            let mut index = LabelIndex::default();
            for (position, bound) in self.pods.iter().enumerate() {
                let Some(value) = bound.pod.info.labels.get(key) else { continue };
                // `entry` would clone the name for every Pod.
                if let Some(positions) = index.get_mut(value) {
                    positions.push(position);
                } else {
                    index.insert(value.clone(), vec![position]);
                }
            }
            index
        })
    }
}
