//! The soft rules on where a Pod runs, by which the scheduler scores nodes.

use super::{
    affinity::PodTerm, collections::Shared, meta::Labels, name::Name, pod_spec::PodSpec,
    selector::NodeSelectorTerm,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Preferences {
    /// Each with its weight.
    pub node_terms: Vec<(i32, NodeSelectorTerm)>,
    /// Each with its weight, which is negative for anti-affinity.
    pub pod_terms: Vec<(i32, Shared<PodTerm>)>,
}

impl Preferences {
    /// `None` if the Pod has none.
    pub fn new(namespace: &Name, labels: &Labels, spec: &PodSpec) -> Option<Shared<Self>> {
        let affinity = spec.affinity.as_ref()?;
        let node_terms = affinity.preferred_node_terms();
        let pod_terms = affinity.preferred_pod_terms(namespace, labels);
        if node_terms.is_empty() && pod_terms.is_empty() {
            return None;
        }
        Some(Shared::new(Self { node_terms, pod_terms }))
    }
}
