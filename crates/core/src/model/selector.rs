//! Label and node selectors.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{
    limits::{MAX_VALUES, count_values},
    meta::Labels,
    name::Name,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default)]
pub struct Requirement {
    #[serde(alias = "scopeName")]
    pub key: Name,
    pub operator: Operator,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Name>,
}

impl Requirement {
    /// A malformed requirement matches nothing.
    pub fn accepts(&self, value: Option<&Name>) -> bool {
        let listed = || value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !self.values.is_empty() && !listed(),
            Operator::Exists => self.values.is_empty() && value.is_some(),
            Operator::DoesNotExist => self.values.is_empty() && value.is_none(),
            Operator::Gt => self.compare(value) == Some(Ordering::Greater),
            Operator::Lt => self.compare(value) == Some(Ordering::Less),
            Operator::Unknown => false,
        }
    }

    /// How the value compares with the requirement's only one, if both are integers.
    fn compare(&self, value: Option<&Name>) -> Option<Ordering> {
        let [bound] = self.values.as_slice() else { return None };
        let bound: i64 = bound.parse().ok()?;
        let value: i64 = value?.parse().ok()?;
        Some(value.cmp(&bound))
    }

    fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: Labels,
    pub match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        labels.includes(&self.match_labels)
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    /// A selector beyond the limit matches nothing.
    pub(super) fn within_limits(self) -> Self {
        if count_values(&self) <= MAX_VALUES {
            return self;
        }
        Self { match_labels: Labels::default(), match_expressions: vec![Requirement::default()] }
    }

    pub(super) fn has_key(&self, key: &Name) -> bool {
        self.match_labels.get(key).is_some()
            || self.match_expressions.iter().any(|requirement| requirement.key == *key)
    }

    /// Labels of which every match carries one, for looking matches up instead of scanning.
    pub fn required_labels(&self) -> impl Iterator<Item = (&Name, &[Name])> {
        let exact = self.match_labels.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
        let listed = self
            .match_expressions
            .iter()
            .filter(|requirement| requirement.operator == Operator::In);
        exact.chain(listed.map(|requirement| (&requirement.key, requirement.values.as_slice())))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelectorTerm {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl NodeSelector {
    /// The one value that a node must have for this label, if that is plain to see.
    pub fn only_value(&self, key: &Name) -> Option<&Name> {
        let [term] = self.node_selector_terms.as_slice() else { return None };
        let mut requirements = term.match_expressions.iter();
        let only = requirements.find(|each| {
            each.key == *key && each.operator == Operator::In && each.values.len() == 1
        });
        only?.values.first()
    }

    /// As for a volume's affinity, in which the scheduler passes over `matchFields`.
    pub fn matches_labels(&self, labels: &Labels) -> bool {
        self.node_selector_terms.iter().any(|term| {
            *term != NodeSelectorTerm::default()
                && term.match_expressions.iter().all(|requirement| requirement.matches(labels))
        })
    }

    pub fn only_node(&self) -> Option<&Name> {
        let [term] = self.node_selector_terms.as_slice() else { return None };
        term.match_fields.iter().find(|field| field.operator == Operator::In)?.values.first()
    }

    pub fn matches(&self, name: &Name, labels: &Labels) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(name, labels))
    }
}

impl NodeSelectorTerm {
    /// An empty term matches no node.
    pub fn matches(&self, name: &Name, labels: &Labels) -> bool {
        if self.match_expressions.is_empty() && self.match_fields.is_empty() {
            return false;
        }
        let matches_name = |field: &Requirement| {
            field.key == "metadata.name" && field.values.len() == 1 && field.accepts(Some(name))
        };
        self.match_expressions.iter().all(|requirement| requirement.matches(labels))
            && self.match_fields.iter().all(matches_name)
    }
}
