//! The hard rules on where a Pod may run.

use serde::Deserialize;

use super::{
    Labels, Name, Node, PodSpec, PodTerm, Shared, affinity::Affinity, selector::NodeSelector,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    pub nodes: Shared<NodeRules>,
    pub ports: Vec<HostPort>,
    pub affinity: Vec<Shared<PodTerm>>,
    pub anti_affinity: Vec<Shared<PodTerm>>,
    /// Constraints that the scheduler applies and the capacity model does not.
    pub unmodelled: Vec<&'static str>,
}

/// The rules that depend on the Node alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    pub name: Option<Name>,
    selector: Labels,
    affinity: Option<NodeSelector>,
    tolerations: Vec<Toleration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Exclusion {
    NotReady,
    NodeName,
    Selector,
    NodeAffinity,
    Cordon,
    Taint,
}

impl Placement {
    pub fn new(namespace: &Name, labels: &Labels, spec: &PodSpec) -> Self {
        let affinity = spec.affinity.as_ref();
        let [toward, away] = affinity.map(|a| a.pod_terms(namespace, labels)).unwrap_or_default();
        Self {
            nodes: Shared::new(NodeRules {
                name: spec.node_name.non_empty().cloned(),
                selector: spec.node_selector.clone(),
                affinity: affinity.and_then(Affinity::node_terms).cloned(),
                tolerations: spec.tolerations.clone(),
            }),
            ports: spec.host_ports(spec.long_running()),
            affinity: toward,
            anti_affinity: away,
            unmodelled: spec.unmodelled(),
        }
    }

    pub fn shares_port_with(&self, other: &Self) -> bool {
        self.ports.iter().any(|port| other.ports.iter().any(|taken| port.conflicts_with(taken)))
    }
}

impl NodeRules {
    /// The node that a DaemonSet's Pod is made for.
    pub fn only_node(&self) -> Option<&Name> {
        self.name.as_ref().or_else(|| self.affinity.as_ref()?.only_node())
    }

    /// With what admission added to a Pod made from these rules, such as the toleration that goes
    /// with a GPU. A Pod that lacks part of the selector comes from another template.
    pub fn with_injected(&self, shown: &Self) -> Self {
        let mut rules = self.clone();
        if shown.selector.includes(&self.selector) {
            rules.selector.clone_from(&shown.selector);
            rules.affinity = rules.affinity.or_else(|| shown.affinity.clone());
            let added = shown.tolerations.iter().filter(|t| !self.tolerations.contains(t));
            rules.tolerations.extend(added.cloned());
        }
        rules
    }

    pub fn exclusion(&self, node: &Node, ignore_taints: bool) -> Option<Exclusion> {
        let tolerates = |key: &str, value: &str, effect: &str| {
            // A Pod that names its node skips the scheduler, and only eviction applies to it.
            (self.name.is_some() && effect != "NoExecute")
                || self.tolerations.iter().any(|t| t.tolerates(key, value, effect))
        };
        if !node.ready {
            Some(Exclusion::NotReady)
        } else if self.name.as_ref().is_some_and(|name| *name != node.name) {
            Some(Exclusion::NodeName)
        } else if !node.labels.includes(&self.selector) {
            Some(Exclusion::Selector)
        } else if self.affinity.as_ref().is_some_and(|a| !a.matches(&node.name, &node.labels)) {
            Some(Exclusion::NodeAffinity)
        } else if node.cordoned && !tolerates("node.kubernetes.io/unschedulable", "", "NoSchedule")
        {
            Some(Exclusion::Cordon)
        } else if !ignore_taints
            && !node.taints.iter().all(|taint| tolerates(&taint.key, &taint.value, &taint.effect))
        {
            Some(Exclusion::Taint)
        } else {
            None
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

impl Toleration {
    /// Why the API server would reject it.
    pub fn flaw(&self) -> Option<&'static str> {
        let exists = self.operator == "Exists";
        if !exists && !matches!(&*self.operator, "" | "Equal") {
            Some("an operator other than Equal or Exists")
        } else if exists && !self.value.is_empty() {
            Some("a value beside the operator Exists")
        } else if !exists && self.key.is_empty() {
            Some("neither a key nor the operator Exists")
        } else if !matches!(&*self.effect, "" | "NoSchedule" | "PreferNoSchedule" | "NoExecute") {
            Some("an effect other than NoSchedule, PreferNoSchedule or NoExecute")
        } else if self.seconds.is_some() && self.effect != "NoExecute" {
            Some("tolerationSeconds without the effect NoExecute")
        } else {
            None
        }
    }

    fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        (self.effect.is_empty() || self.effect == effect)
            && (self.key.is_empty() || self.key == key)
            && match &*self.operator {
                "Exists" => true,
                "" | "Equal" => self.value == value,
                _ => false,
            }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i32,
    pub protocol: Name,
    /// `None` is every address.
    pub address: Option<Name>,
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}
