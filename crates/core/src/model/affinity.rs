//! A Pod's `affinity`, and the terms that relate it to other Pods.

use serde::Deserialize;

use super::{
    collections::Shared,
    meta::Labels,
    name::Name,
    selector::{LabelSelector, NodeSelector, NodeSelectorTerm, Operator, Requirement},
};

/// An inter-Pod term, with its owner's namespace and labels already applied.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub topology_key: Name,
    /// `None` matches no Pod.
    pub selector: Option<LabelSelector>,
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<LabelSelector>,
}

impl PodTerm {
    /// A term on the Pods of one namespace.
    pub fn within(namespace: &Name, topology_key: Name, selector: Option<LabelSelector>) -> Self {
        let namespaces = vec![namespace.clone()];
        Self { topology_key, selector, namespaces, namespace_selector: None }
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the API's names")]
pub struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: PodTerms,
    pod_anti_affinity: PodTerms,
}

impl Affinity {
    pub fn node_terms(&self) -> Option<&NodeSelector> {
        self.node_affinity.required.as_ref()
    }

    /// The required affinity and anti-affinity of a Pod with this namespace and these labels.
    pub fn pod_terms(&self, namespace: &Name, labels: &Labels) -> [Vec<Shared<PodTerm>>; 2] {
        [
            self.pod_affinity.resolve_required(namespace, labels),
            self.pod_anti_affinity.resolve_required(namespace, labels),
        ]
    }

    /// Each with its weight.
    pub(super) fn preferred_node_terms(&self) -> Vec<(i32, NodeSelectorTerm)> {
        let terms = self.node_affinity.preferred.iter();
        terms.map(|term| (term.weight, term.preference.clone())).collect()
    }

    /// Each with its weight, which is negative for anti-affinity.
    pub(super) fn preferred_pod_terms(
        &self,
        namespace: &Name,
        labels: &Labels,
    ) -> Vec<(i32, Shared<PodTerm>)> {
        let mut terms = Vec::new();
        for (sign, list) in [(1, &self.pod_affinity), (-1, &self.pod_anti_affinity)] {
            for WeightedTerm { weight, pod_affinity_term } in &list.preferred {
                let term = pod_affinity_term.resolve(namespace, labels);
                terms.push((weight.saturating_mul(sign), term));
            }
        }
        terms
    }

    /// The `CrossNamespacePodAffinity` scope of a quota, for which preferred terms count too.
    pub fn crosses_namespaces(&self) -> bool {
        self.terms().any(WireTerm::names_namespaces)
    }

    /// Why the API server would reject one of its inter-Pod terms, in a Pod with these labels.
    pub fn validation_error(&self, labels: &Labels) -> Option<String> {
        self.terms().find_map(|term| term.validation_error(labels))
    }

    fn terms(&self) -> impl Iterator<Item = &WireTerm> {
        self.pod_affinity.all().chain(self.pod_anti_affinity.all())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
    #[serde(default, rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<WeightedNodeTerm>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct WeightedNodeTerm {
    weight: i32,
    preference: NodeSelectorTerm,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct PodTerms {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<WireTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<WeightedTerm>,
}

impl PodTerms {
    fn all(&self) -> impl Iterator<Item = &WireTerm> {
        let preferred = self.preferred.iter().map(|weighted| &weighted.pod_affinity_term);
        self.required.iter().chain(preferred)
    }

    fn resolve_required(&self, namespace: &Name, labels: &Labels) -> Vec<Shared<PodTerm>> {
        self.required.iter().map(|term| term.resolve(namespace, labels)).collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WeightedTerm {
    weight: i32,
    pod_affinity_term: WireTerm,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireTerm {
    topology_key: Name,
    label_selector: Option<LabelSelector>,
    namespaces: Vec<Name>,
    namespace_selector: Option<LabelSelector>,
    match_label_keys: Vec<Name>,
    mismatch_label_keys: Vec<Name>,
}

impl WireTerm {
    fn names_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }

    fn validation_error(&self, labels: &Labels) -> Option<String> {
        if self.topology_key.is_empty() {
            return Some("no topologyKey".to_owned());
        }
        let Some(selector) = &self.label_selector else {
            let key = self.match_label_keys.iter().chain(&self.mismatch_label_keys).next()?;
            return Some(format!("the label key {key} but no labelSelector"));
        };
        for key in &self.match_label_keys {
            if labels.get(key).is_some() && selector.has_key(key) {
                return Some(format!("{key} in both matchLabelKeys and labelSelector"));
            }
        }
        None
    }

    fn resolve(&self, namespace: &Name, labels: &Labels) -> Shared<PodTerm> {
        let mut selector = self.label_selector.clone();
        if let Some(selector) = &mut selector {
            merge_label_keys(selector, &self.match_label_keys, Operator::In, labels);
            merge_label_keys(selector, &self.mismatch_label_keys, Operator::NotIn, labels);
        }
        let namespaces =
            if self.names_namespaces() { self.namespaces.clone() } else { vec![namespace.clone()] };
        Shared::new(PodTerm {
            topology_key: self.topology_key.clone(),
            selector,
            namespaces,
            namespace_selector: self.namespace_selector.clone(),
        })
    }
}

/// Adds a requirement on the Pod's own value of each key, as the API server does.
fn merge_label_keys(
    selector: &mut LabelSelector,
    keys: &[Name],
    operator: Operator,
    labels: &Labels,
) {
    for key in keys {
        let Some(value) = labels.get(key) else { continue };
        // A stored Pod has it already.
        let is_merged = selector.match_expressions.iter().any(|requirement| {
            requirement.key == *key
                && requirement.operator == operator
                && requirement.values.len() == 1
        });
        if !is_merged {
            let values = vec![value.clone()];
            selector.match_expressions.push(Requirement { key: key.clone(), operator, values });
        }
    }
}
