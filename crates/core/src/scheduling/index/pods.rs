//! Finds the Pods that an affinity term matches.
//!
//! A term that requires a rare label is tried on the Pods that carry it. Any other is worked out on
//! sets of bits, one for each Pod, so that no term reads every Pod.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use fixedbitset::FixedBitSet;

use super::{
    placed_term::OnNode,
    positions::{Positions, is_many},
};
use crate::{
    model::{HashMap, LabelSelector, Name, Operator, Pod, PodTerm, Requirement, Shared},
    scheduling::memo::Memo,
};

/// Up to this many keys, a scan of the Pods for each costs less than listing all their keys.
const FEW_KEYS: usize = 8;

/// A Pod that is bound to a node, or assumed there.
#[derive(Clone)]
pub struct BoundPod {
    pub node_index: usize,
    pub pod: Arc<Pod>,
}

impl OnNode for BoundPod {
    fn node_index(&self) -> usize {
        self.node_index
    }
}

pub trait Namespaces {
    /// Whether the term applies to the Pods of this namespace.
    fn term_covers(&self, term: &PodTerm, namespace: &Name) -> bool;
}

#[derive(Clone)]
pub struct PodIndex {
    pods: Vec<BoundPod>,
    /// The runs of Pods that are on one node.
    runs: Vec<Range<usize>>,
    by_namespace: OnceLock<PositionsByName>,
    by_key: OnceLock<PositionsByName>,
    /// Only the keys that terms ask for are indexed. Together they are no more than the Pods' labels.
    by_label: Memo<Name, LabelIndex>,
    by_term: Memo<Shared<PodTerm>, Positions>,
}

#[derive(Clone, Default)]
struct PositionsByName(HashMap<Name, Positions>);

impl PositionsByName {
    fn push(&mut self, name: &Name, position: usize) {
        // `entry` would clone the name for every Pod.
        if let Some(positions) = self.0.get_mut(name) {
            positions.push(position);
        } else {
            self.0.insert(name.clone(), Positions::Few(vec![position]));
        }
    }

    fn of<'a>(&'a self, names: &'a [Name]) -> impl Iterator<Item = &'a Positions> {
        names.iter().filter_map(|name| self.0.get(name))
    }
}

/// The Pods that have one key.
#[derive(Clone, Default)]
struct LabelIndex {
    all: Positions,
    by_value: PositionsByName,
}

impl LabelIndex {
    fn push(&mut self, value: &Name, position: usize) {
        self.all.push(position);
        self.by_value.push(value, position);
    }
}

impl Default for PodIndex {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl PodIndex {
    pub fn new(pods: Vec<BoundPod>) -> Self {
        let mut runs = Vec::new();
        let mut start = 0;
        for run in pods.chunk_by(|a, b| a.node_index == b.node_index) {
            runs.push(start..start + run.len());
            start += run.len();
        }
        Self {
            pods,
            runs,
            by_namespace: OnceLock::new(),
            by_key: OnceLock::new(),
            by_label: Memo::with_max_entries(usize::MAX),
            by_term: Memo::default(),
        }
    }

    pub fn all(&self) -> &[BoundPod] {
        &self.pods
    }

    pub fn push(&mut self, bound: BoundPod) {
        let position = self.pods.len();
        if let Some(by_namespace) = self.by_namespace.get_mut() {
            by_namespace.push(&bound.pod.info.namespace, position);
        }
        for (key, value) in bound.pod.info.labels.iter() {
            if let Some(by_key) = self.by_key.get_mut() {
                by_key.push(key, position);
            }
            if let Some(index) = self.by_label.entries_mut().get_mut(key) {
                Arc::make_mut(index).push(value, position);
            }
        }
        self.by_term.entries_mut().clear();
        self.runs.push(position..position + 1);
        self.pods.push(bound);
    }

    pub fn matching(
        &self,
        term: &Shared<PodTerm>,
        namespaces: &dyn Namespaces,
    ) -> impl Iterator<Item = &BoundPod> + use<'_> {
        let positions = self.positions(term, namespaces).to_vec();
        positions.into_iter().map(|position| &self.pods[position])
    }

    /// The node of each Pod that matches any of the terms and is not excluded. Some are repeated.
    pub fn nodes_matching_any(
        &self,
        terms: &[&Shared<PodTerm>],
        namespaces: &dyn Namespaces,
        is_excluded: &dyn Fn(&Pod) -> bool,
    ) -> Vec<usize> {
        let mut nodes = Vec::new();
        let mut many = FixedBitSet::new();
        for term in terms {
            match &*self.positions(term, namespaces) {
                Positions::Many(bits) => many.union_with(bits),
                Positions::Few(list) => {
                    let pods = list.iter().map(|position| &self.pods[*position]);
                    let counted = pods.filter(|bound| !is_excluded(&bound.pod));
                    nodes.extend(counted.map(|bound| bound.node_index));
                }
            }
        }
        if many.is_clear() {
            return nodes;
        }
        for run in &self.runs {
            for position in run.clone() {
                if many.contains(position) && !is_excluded(&self.pods[position].pod) {
                    nodes.push(self.pods[position].node_index);
                    break;
                }
            }
        }
        nodes
    }

    fn positions(&self, term: &Shared<PodTerm>, namespaces: &dyn Namespaces) -> Arc<Positions> {
        self.by_term.get_or_compute(term, || {
            let Some(selector) = &term.selector else { return Positions::default() };
            let Some(mut candidates) = self.few_candidates(selector) else {
                let mut bits = self.covered_by(term, namespaces);
                self.keep_selected(selector, &mut bits);
                return Positions::Many(bits);
            };
            candidates.retain(|position| {
                let pod = &self.pods[*position].pod.info;
                selector.matches(&pod.labels) && namespaces.term_covers(term, &pod.namespace)
            });
            Positions::Few(candidates)
        })
    }

    /// The Pods that carry the rarest of the labels that the selector requires, if those are few.
    fn few_candidates(&self, selector: &LabelSelector) -> Option<Vec<usize>> {
        if !is_many(self.pods.len(), self.pods.len()) {
            return Some((0..self.pods.len()).collect());
        }
        let required = selector.required_labels().map(|(key, values)| {
            let index = self.label_index(key);
            let count: usize = index.by_value.of(values).map(Positions::len).sum();
            (count, index, values)
        });
        let (count, index, values) = required.min_by_key(|(count, ..)| *count)?;
        if is_many(count, self.pods.len()) {
            return None;
        }
        let mut candidates: Vec<_> =
            index.by_value.of(values).flat_map(Positions::to_vec).collect();
        // A selector may list a value twice.
        candidates.sort_unstable();
        candidates.dedup();
        Some(candidates)
    }

    /// The Pods in the term's namespaces.
    fn covered_by(&self, term: &PodTerm, namespaces: &dyn Namespaces) -> FixedBitSet {
        let by_namespace = self.by_namespace();
        if term.namespace_selector.is_none() {
            return self.union(by_namespace.of(&term.namespaces));
        }
        let all = by_namespace.0.iter();
        let (covered, others): (Vec<_>, Vec<_>) =
            all.partition(|(namespace, _)| namespaces.term_covers(term, namespace));
        if covered.len() < others.len() {
            return self.union(covered.into_iter().map(|(_, positions)| positions));
        }
        let mut bits = FixedBitSet::with_capacity(self.pods.len());
        bits.insert_range(..);
        for (_, positions) in others {
            positions.remove_from(&mut bits);
        }
        bits
    }

    fn keep_selected(&self, selector: &LabelSelector, bits: &mut FixedBitSet) {
        for (key, value) in selector.match_labels.iter() {
            let index = self.label_index(key);
            bits.intersect_with(&self.union(index.by_value.of(std::slice::from_ref(value))));
        }
        for requirement in &selector.match_expressions {
            self.keep_accepted(requirement, bits);
        }
    }

    /// As [`Requirement::accepts`].
    fn keep_accepted(&self, requirement: &Requirement, bits: &mut FixedBitSet) {
        let index = self.label_index(&requirement.key);
        let listed = index.by_value.of(&requirement.values);
        let has_values = !requirement.values.is_empty();
        match requirement.operator {
            Operator::In => bits.intersect_with(&self.union(listed)),
            Operator::NotIn if has_values => {
                for positions in listed {
                    positions.remove_from(bits);
                }
            }
            Operator::Exists if !has_values => bits.intersect_with(&self.union([&index.all])),
            Operator::DoesNotExist if !has_values => index.all.remove_from(bits),
            Operator::Gt | Operator::Lt => {
                let by_value = index.by_value.0.iter();
                let accepted = by_value.filter(|(value, _)| requirement.accepts(Some(value)));
                bits.intersect_with(&self.union(accepted.map(|(_, positions)| positions)));
            }
            _ => bits.clear(),
        }
    }

    fn union<'a>(&self, sets: impl IntoIterator<Item = &'a Positions>) -> FixedBitSet {
        let mut bits = FixedBitSet::with_capacity(self.pods.len());
        for positions in sets {
            positions.add_to(&mut bits);
        }
        bits
    }

    fn label_index(&self, key: &Name) -> Arc<LabelIndex> {
        if self.by_label.len() < FEW_KEYS {
            return self.by_label.get_or_compute(key, || self.index_of(key, 0..self.pods.len()));
        }
        match self.by_key().0.get(key) {
            Some(pods) => self.by_label.get_or_compute(key, || self.index_of(key, pods.to_vec())),
            None => Arc::default(),
        }
    }

    fn index_of(&self, key: &Name, positions: impl IntoIterator<Item = usize>) -> LabelIndex {
        let mut index = LabelIndex::default();
        for position in positions {
            if let Some(value) = self.pods[position].pod.info.labels.get(key) {
                index.push(value, position);
            }
        }
        index
    }

    fn by_key(&self) -> &PositionsByName {
        self.by_key.get_or_init(|| {
            let mut by_key = PositionsByName::default();
            for (position, bound) in self.pods.iter().enumerate() {
                for (key, _) in bound.pod.info.labels.iter() {
                    by_key.push(key, position);
                }
            }
            by_key
        })
    }

    fn by_namespace(&self) -> &PositionsByName {
        self.by_namespace.get_or_init(|| {
            let mut by_namespace = PositionsByName::default();
            for (position, bound) in self.pods.iter().enumerate() {
                by_namespace.push(&bound.pod.info.namespace, position);
            }
            by_namespace
        })
    }
}
