//! The rules on where a Pod may run.

use super::{
    Shared,
    affinity::{Affinity, PodTerm},
    host_port::HostPort,
    meta::Labels,
    name::Name,
    node::Node,
    pod_spec::PodSpec,
    preferences::Preferences,
    selector::NodeSelector,
    spread::Spread,
    toleration::Toleration,
    volume::Volumes,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    pub nodes: Shared<NodeRules>,
    pub ports: Vec<HostPort>,
    pub volumes: Volumes,
    pub affinity: Vec<Shared<PodTerm>>,
    pub anti_affinity: Vec<Shared<PodTerm>>,
    /// Only those with `DoNotSchedule`.
    pub spread: Vec<Spread>,
    pub preferences: Option<Shared<Preferences>>,
    /// `None` for the default scheduler.
    pub scheduler: Option<Name>,
    /// Constraints that the scheduler applies and the capacity model does not.
    pub unmodelled: Vec<&'static str>,
}

/// The rules that depend on the Node alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    pub name: Option<Name>,
    pub selector: Labels,
    pub affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn new(namespace: &Name, labels: &Labels, spec: &PodSpec) -> Self {
        let affinity = spec.affinity.as_ref();
        let [pod_affinity, anti_affinity] =
            affinity.map(|affinity| affinity.pod_terms(namespace, labels)).unwrap_or_default();
        Self {
            nodes: Shared::new(NodeRules::new(spec)),
            ports: spec.host_ports(spec.long_running()),
            volumes: spec.volumes.clone(),
            affinity: pod_affinity,
            anti_affinity,
            spread: spec.required_spread(namespace, labels),
            preferences: Preferences::new(namespace, labels, spec),
            scheduler: match &*spec.scheduler_name {
                "" | "default-scheduler" => None,
                _ => Some(spec.scheduler_name.clone()),
            },
            unmodelled: spec.unmodelled(),
        }
    }
}

impl NodeRules {
    pub fn new(spec: &PodSpec) -> Self {
        Self {
            name: spec.node_name.non_empty().cloned(),
            selector: spec.node_selector.clone(),
            affinity: spec.affinity.as_ref().and_then(Affinity::node_terms).cloned(),
            tolerations: spec.tolerations.clone(),
        }
    }

    /// With what admission added to a Pod made from these rules, such as the toleration that goes
    /// with a GPU. A Pod that lacks part of the selector comes from another template.
    pub fn with_injected(&self, running: &Self) -> Self {
        let mut rules = self.clone();
        if running.selector.includes(&self.selector) {
            rules.selector.clone_from(&running.selector);
            rules.affinity = rules.affinity.or_else(|| running.affinity.clone());
            let added = running
                .tolerations
                .iter()
                .filter(|toleration| !self.tolerations.contains(toleration));
            rules.tolerations.extend(added.cloned());
        }
        rules
    }

    /// Whether the node has the name and the labels that the rules ask for.
    pub fn selects(&self, node: &Node) -> bool {
        self.name.as_ref().is_none_or(|name| *name == node.name)
            && node.labels.includes(&self.selector)
            && self.affinity.as_ref().is_none_or(|terms| terms.matches(&node.name, &node.labels))
    }

    pub fn tolerates_taints_of(&self, node: &Node) -> bool {
        node.taints.iter().all(|taint| self.tolerates(&taint.key, &taint.value, &taint.effect))
    }

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        // A Pod that names its node skips the scheduler, and only eviction applies to it.
        if self.name.is_some() && effect != "NoExecute" {
            return true;
        }
        self.tolerations.iter().any(|toleration| toleration.tolerates(key, value, effect))
    }
}
