//! Label and node selectors.

use serde::Deserialize;

use super::{Labels, Name};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Requirement {
    #[serde(alias = "scopeName")]
    pub key: Name,
    pub operator: Operator,
    pub values: Vec<Name>,
}

impl Requirement {
    /// A malformed requirement matches nothing.
    pub fn accepts(&self, value: Option<&Name>) -> bool {
        let listed = || value.is_some_and(|value| self.values.contains(value));
        let compared = || match self.values.as_slice() {
            [bound] => Some(value?.parse::<i64>().ok()?.cmp(&bound.parse().ok()?)),
            _ => None,
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !self.values.is_empty() && !listed(),
            Operator::Exists => self.values.is_empty() && value.is_some(),
            Operator::DoesNotExist => self.values.is_empty() && value.is_none(),
            Operator::Gt => compared().is_some_and(std::cmp::Ordering::is_gt),
            Operator::Lt => compared().is_some_and(std::cmp::Ordering::is_lt),
            Operator::Unknown => false,
        }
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

    /// Labels of which every match carries one, for looking matches up instead of scanning.
    pub fn anchors(&self) -> impl Iterator<Item = (&Name, &[Name])> {
        let exact = self.match_labels.iter().map(|(k, v)| (k, std::slice::from_ref(v)));
        let listed = self.match_expressions.iter().filter(|r| r.operator == Operator::In);
        exact.chain(listed.map(|r| (&r.key, r.values.as_slice())))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelectorTerm {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl NodeSelector {
    pub fn only_node(&self) -> Option<&Name> {
        let [term] = self.node_selector_terms.as_slice() else { return None };
        term.match_fields.iter().find(|field| field.operator == Operator::In)?.values.first()
    }

    pub fn matches(&self, name: &Name, labels: &Labels) -> bool {
        let by_name = |r: &Requirement| {
            r.key == "metadata.name" && r.values.len() == 1 && r.accepts(Some(name))
        };
        self.node_selector_terms.iter().any(|term| {
            term.match_expressions.len() + term.match_fields.len() > 0
                && term.match_expressions.iter().all(|requirement| requirement.matches(labels))
                && term.match_fields.iter().all(by_name)
        })
    }
}
