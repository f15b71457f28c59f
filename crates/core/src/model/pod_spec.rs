//! The parts of a Pod's spec that the scheduler and the API server's admission read.

use serde::{Deserialize, Deserializer, de::IgnoredAny};

use super::{
    Labels, Name, Quantity, Requirements, Resources, Side,
    affinity::Affinity,
    is_huge_pages,
    placement::{HostPort, Toleration},
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Requirements,
    pub overhead: Resources,
    pub node_name: Name,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub tolerations: Vec<Toleration>,
    pub host_network: bool,
    pub scheduler_name: Name,
    pub runtime_class_name: Name,
    pub priority_class_name: Name,
    pub priority: Option<i32>,
    pub preemption_policy: Name,
    pub active_deadline_seconds: Option<i64>,
    #[serde(rename = "volumes", deserialize_with = "any_claim")]
    pub claims_volumes: bool,
    pub resource_claims: Vec<Opaque>,
    pub scheduling_gates: Vec<Opaque>,
    pub topology_spread_constraints: Vec<Spread>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Name,
    pub resources: Requirements,
    pub restart_policy: Name,
    pub ports: Vec<Port>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the API's names")]
pub struct Port {
    container_port: i32,
    host_port: i32,
    protocol: Name,
    #[serde(rename = "hostIP")]
    host_ip: Name,
}

/// An entry that matters only by being there.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Opaque {}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    when_unsatisfiable: Name,
}

fn any_claim<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Volume {
        persistent_volume_claim: Option<IgnoredAny>,
        ephemeral: Option<IgnoredAny>,
    }
    let volumes = Vec::<Volume>::deserialize(deserializer)?;
    Ok(volumes.iter().any(|v| v.persistent_volume_claim.is_some() || v.ephemeral.is_some()))
}

impl Container {
    /// Only meaningful for an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    pub fn long_running(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(self.init_containers.iter().filter(|c| c.is_sidecar()))
    }

    pub fn container(&self, name: &Name) -> Option<&Container> {
        self.all_containers().find(|container| container.name == *name)
    }

    /// The larger of what runs together and of the peak while init containers run.
    pub fn aggregate(&self, side: Side) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            if container.is_sidecar() {
                running.add(container.resources.side(side));
            } else {
                let mut step = running.clone();
                step.add(container.resources.side(side));
                peak.raise(&step);
            }
        }
        for container in &self.containers {
            running.add(container.resources.side(side));
        }
        running.raise(&peak);
        running
    }

    /// The aggregate, where Pod-level values replace the containers'.
    pub fn without_overhead(&self, side: Side) -> Resources {
        let mut total = self.aggregate(side);
        for (resource, quantity) in self.resources.side(side).iter() {
            if matches!(&**resource, "cpu" | "memory") || is_huge_pages(resource) {
                total.set(resource, quantity);
            }
        }
        total
    }

    /// What the scheduler and quotas charge.
    pub fn effective(&self, side: Side) -> Resources {
        let mut total = self.without_overhead(side);
        for (resource, overhead) in self.overhead.iter() {
            let base = total.get(resource).unwrap_or(Quantity::ZERO);
            // No limit plus overhead is still no limit.
            if side == Side::Requests || base.is_positive() {
                total.set(resource, base + overhead);
            }
        }
        total
    }

    pub fn effective_requirements(&self) -> Requirements {
        let [requests, limits] = Side::BOTH.map(|side| self.effective(side));
        Requirements { requests, limits }
    }

    pub fn is_best_effort(&self) -> bool {
        let asks = |requirements: &Requirements| {
            let mut values = requirements.requests.iter().chain(requirements.limits.iter());
            values.any(|(name, value)| matches!(&**name, "cpu" | "memory") && value.is_positive())
        };
        !asks(&self.resources) && !self.all_containers().any(|c| asks(&c.resources))
    }

    pub fn host_ports<'a>(&self, containers: impl Iterator<Item = &'a Container>) -> Vec<HostPort> {
        let host_port = |port: &Port| {
            let number = match port.host_port {
                0 if self.host_network => port.container_port,
                number => number,
            };
            (number > 0).then(|| HostPort {
                port: number,
                protocol: port.protocol.non_empty().cloned().unwrap_or_else(|| "TCP".into()),
                address: port.host_ip.non_empty().filter(|ip| *ip != "0.0.0.0").cloned(),
            })
        };
        containers.flat_map(|container| &container.ports).filter_map(host_port).collect()
    }

    pub(super) fn unmodelled(&self) -> Vec<&'static str> {
        let spreads = &self.topology_spread_constraints;
        let constraints = [
            (self.claims_volumes, "volume topology"),
            (!self.resource_claims.is_empty(), "DRA claims"),
            (!matches!(&*self.scheduler_name, "" | "default-scheduler"), "another scheduler"),
            (spreads.iter().any(|s| s.when_unsatisfiable == "DoNotSchedule"), "topology spread"),
            (!self.scheduling_gates.is_empty(), "scheduling gates"),
        ];
        constraints.into_iter().filter(|(applies, _)| *applies).map(|(_, name)| name).collect()
    }
}
