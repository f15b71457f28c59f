//! The soft rules on where a Pod runs, by which the scheduler scores nodes.

use super::{
    affinity::PodTerm, collections::Shared, meta::Labels, name::Name, pod_spec::PodSpec,
    selector::NodeSelectorTerm, spread::Spread,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Preferences {
    /// Each with its weight.
    pub node_terms: Vec<(i32, NodeSelectorTerm)>,
    /// Each with its weight, which is negative for anti-affinity.
    pub pod_terms: Vec<(i32, Shared<PodTerm>)>,
    /// The constraints with `ScheduleAnyway`.
    pub spread: Vec<Spread>,
}

impl Preferences {
    /// `None` if the Pod has none.
    pub fn new(namespace: &Name, labels: &Labels, spec: &PodSpec) -> Option<Shared<Self>> {
        let mut preferences = Self::default();
        if let Some(affinity) = &spec.affinity {
            preferences.node_terms = affinity.preferred_node_terms();
            preferences.pod_terms = affinity.preferred_pod_terms(namespace, labels);
        }
        let soft = spec.topology_spread_constraints.iter().filter(|each| !each.is_required());
        preferences.spread = soft.map(|constraint| constraint.resolve(namespace, labels)).collect();
        if preferences == Self::default() { None } else { Some(Shared::new(preferences)) }
    }
}
