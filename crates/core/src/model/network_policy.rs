//! The slim NetworkPolicy: only its rules that admit the runtime's port or the drain's.

use serde::Deserialize;

use super::{
    drain::{DRAIN_PORT, PortRef, RUNTIME_PORT},
    meta::{Key, Meta},
    name::Name,
    selector::LabelSelector,
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct NetworkPolicy {
    pub key: Key,
    pub pod_selector: LabelSelector,
    pub ingress: Vec<NetworkRule>,
    pub egress: Vec<NetworkRule>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NetworkRule {
    /// Empty for all.
    pub peers: Vec<Peer>,
    /// Otherwise it admits the runtime's port alone.
    pub admits_drain: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Peer {
    pub pod_selector: Option<LabelSelector>,
    pub namespace_selector: Option<LabelSelector>,
    pub ip_block: Option<IpBlock>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct IpBlock {
    cidr: Name,
    except: Vec<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    pod_selector: LabelSelector,
    policy_types: Vec<Name>,
    ingress: Vec<Rule>,
    egress: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    #[serde(alias = "to")]
    from: Vec<Peer>,
    ports: Vec<Ports>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ports {
    protocol: Name,
    port: Option<PortRef>,
    end_port: Option<i32>,
}

impl Ports {
    fn include(&self, number: i32) -> bool {
        let is_listed = match &self.port {
            None => true,
            Some(PortRef::Number(first)) => {
                (*first..=self.end_port.unwrap_or(*first)).contains(&number)
            }
            // The name follows the traffic.
            Some(name) => name.is_the_port_name(),
        };
        is_listed && matches!(&*self.protocol, "" | "TCP")
    }
}

impl Rule {
    fn admits(&self, port: i32) -> bool {
        self.ports.is_empty() || self.ports.iter().any(|ports| ports.include(port))
    }
}

impl From<Wire> for NetworkPolicy {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let types = &spec.policy_types;
        let in_force = |r#type: &str, mut rules: Vec<Rule>| {
            let is_listed = types.is_empty() || types.iter().any(|each| *each == r#type);
            rules
                .retain(|rule| is_listed && (rule.admits(RUNTIME_PORT) || rule.admits(DRAIN_PORT)));
            let slim = |rule: Rule| NetworkRule {
                admits_drain: rule.admits(DRAIN_PORT),
                peers: rule.from,
            };
            rules.into_iter().map(slim).collect()
        };
        Self {
            key: metadata.key(),
            pod_selector: spec.pod_selector,
            ingress: in_force("Ingress", spec.ingress),
            egress: in_force("Egress", spec.egress),
        }
    }
}
