//! The slim Service.

use serde::Deserialize;

use super::{
    drain::{PortRef, RUNTIME_PORT},
    meta::{Key, Labels, Meta},
    name::Name,
    pod::owner,
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Service {
    pub key: Key,
    /// `None` unless it leads to the runtime's port on one Function's replicas.
    pub route: Option<Route>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub owner: Name,
    /// Its position among the Service's ports.
    pub index: usize,
    pub port: i32,
    pub target: TargetPort,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TargetPort {
    /// As Fission makes it: the runtime, past any drain.
    Number,
    /// The drain where there is one, and else the runtime.
    Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Labels,
    ports: Vec<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    port: i32,
    target_port: Option<PortRef>,
}

impl From<Wire> for Service {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let uid = owner(&metadata.labels).filter(|uid| owner(&spec.selector).as_ref() == Some(uid));
        let route = spec.ports.iter().enumerate().find_map(|(index, port)| {
            let target = match port.target_port.as_ref()? {
                PortRef::Number(RUNTIME_PORT) => TargetPort::Number,
                other if other.is_the_port_name() => TargetPort::Name,
                _ => return None,
            };
            Some(Route { owner: uid.clone()?, index, port: port.port, target })
        });
        Self { key: metadata.key(), route }
    }
}
