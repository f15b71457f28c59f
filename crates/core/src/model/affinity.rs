//! A Pod's `affinity`, and the terms that relate it to other Pods.

use serde::Deserialize;

use super::{
    Labels, Name, Shared,
    selector::{LabelSelector, NodeSelector, Operator, Requirement},
};

/// A required inter-Pod term, with its owner's namespace and labels already applied.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub topology_key: Name,
    /// `None` matches no Pod.
    pub selector: Option<LabelSelector>,
    namespaces: Vec<Name>,
    pub namespace_selector: Option<LabelSelector>,
}

impl PodTerm {
    pub fn matches(&self, namespace: &Name, namespace_labels: &Labels, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
            && (self.namespaces.contains(namespace)
                || self.namespace_selector.as_ref().is_some_and(|s| s.matches(namespace_labels)))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the API's names")]
pub struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: PodRules,
    pod_anti_affinity: PodRules,
}

impl Affinity {
    pub fn node_terms(&self) -> Option<&NodeSelector> {
        self.node_affinity.required.as_ref()
    }

    /// The required affinity and anti-affinity of a Pod with this namespace and these labels.
    pub fn pod_terms(&self, namespace: &Name, labels: &Labels) -> [Vec<Shared<PodTerm>>; 2] {
        [&self.pod_affinity, &self.pod_anti_affinity].map(|rules| {
            rules.required.iter().map(|term| term.resolve(namespace, labels)).collect()
        })
    }

    /// The `CrossNamespacePodAffinity` scope of a quota, for which preferred terms count too.
    pub fn crosses_namespaces(&self) -> bool {
        self.terms().any(WireTerm::names_namespaces)
    }

    /// Why the API server would reject one of its inter-Pod terms, in a Pod with these labels.
    pub fn flaw(&self, labels: &Labels) -> Option<String> {
        self.terms().find_map(|term| term.flaw(labels))
    }

    fn terms(&self) -> impl Iterator<Item = &WireTerm> {
        [&self.pod_affinity, &self.pod_anti_affinity].into_iter().flat_map(|rules| {
            let preferred = rules.preferred.iter().map(|weighted| &weighted.pod_affinity_term);
            rules.required.iter().chain(preferred)
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct PodRules {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<WireTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<WeightedTerm>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WeightedTerm {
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

    fn flaw(&self, labels: &Labels) -> Option<String> {
        if self.topology_key.is_empty() {
            return Some("no topologyKey".to_owned());
        }
        let Some(selector) = &self.label_selector else {
            let key = self.match_label_keys.iter().chain(&self.mismatch_label_keys).next()?;
            return Some(format!("the label key {key} but no labelSelector"));
        };
        let selected = |key: &&Name| {
            selector.match_labels.get(key).is_some()
                || selector.match_expressions.iter().any(|requirement| requirement.key == **key)
        };
        let mut merged = self.match_label_keys.iter().filter(|key| labels.get(key).is_some());
        merged.find(selected).map(|key| format!("{key} in both matchLabelKeys and labelSelector"))
    }

    fn resolve(&self, namespace: &Name, labels: &Labels) -> Shared<PodTerm> {
        let mut selector = self.label_selector.clone();
        let lists =
            [(&self.match_label_keys, Operator::In), (&self.mismatch_label_keys, Operator::NotIn)];
        for (keys, operator) in lists {
            for key in keys {
                // The API server has merged these into a stored Pod already.
                let merged = |r: &Requirement| {
                    r.key == *key && r.operator == operator && r.values.len() == 1
                };
                if let (Some(selector), Some(value)) = (&mut selector, labels.get(key))
                    && !selector.match_expressions.iter().any(merged)
                {
                    let values = vec![value.clone()];
                    let requirement = Requirement { key: key.clone(), operator, values };
                    selector.match_expressions.push(requirement);
                }
            }
        }
        let own = (!self.names_namespaces()).then_some(namespace);
        Shared::new(PodTerm {
            topology_key: self.topology_key.clone(),
            selector,
            namespaces: self.namespaces.iter().chain(own).cloned().collect(),
            namespace_selector: self.namespace_selector.clone(),
        })
    }
}
