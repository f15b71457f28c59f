//! The hard rules on where a Pod may run.

use serde::Deserialize;

use super::{Labels, Name, PodSpec, PodTerm, Shared, affinity::Affinity, selector::NodeSelector};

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
    pub selector: Labels,
    pub affinity: Option<NodeSelector>,
    tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn new(namespace: &Name, labels: &Labels, spec: &PodSpec) -> Self {
        let affinity = spec.affinity.as_ref();
        let [pod_affinity, anti_affinity] =
            affinity.map(|affinity| affinity.pod_terms(namespace, labels)).unwrap_or_default();
        Self {
            nodes: Shared::new(NodeRules {
                name: spec.node_name.non_empty().cloned(),
                selector: spec.node_selector.clone(),
                affinity: affinity.and_then(Affinity::node_terms).cloned(),
                tolerations: spec.tolerations.clone(),
            }),
            ports: spec.host_ports(spec.long_running()),
            affinity: pod_affinity,
            anti_affinity,
            unmodelled: spec.unmodelled(),
        }
    }
}

impl NodeRules {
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

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        // A Pod that names its node skips the scheduler, and only eviction applies to it.
        if self.name.is_some() && effect != "NoExecute" {
            return true;
        }
        self.tolerations.iter().any(|toleration| toleration.tolerates(key, value, effect))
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
