//! The parts of a Pod's spec that the scheduler and the API server's admission read.

use serde::Deserialize;

use super::{
    affinity::Affinity,
    drain::{DRAIN_CONTAINER, DRAIN_PORT, PORT_NAME, RUNTIME_PORT},
    host_port::HostPort,
    lifecycle::Lifecycle,
    limits::{MAX_RESOURCE_NAMES, MAX_VALUES, count_values},
    meta::Labels,
    name::Name,
    quantity::Quantity,
    resources::{Requirements, ResourceClaim, Resources, Side, is_huge_pages},
    spread::{Spread, TopologySpreadConstraint},
    toleration::Toleration,
    volume::Volumes,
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
    pub termination_grace_period_seconds: Option<i64>,
    pub volumes: Volumes,
    pub resource_claims: Vec<ResourceClaim>,
    pub scheduling_gates: Vec<Opaque>,
    pub scheduling_group: Option<Opaque>,
    /// The same, in Kubernetes 1.35.
    pub workload_ref: Option<Opaque>,
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    /// Whether [`PodSpec::within_limits`] has dropped its rules.
    #[serde(skip)]
    pub oversized: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Name,
    pub resources: Requirements,
    pub restart_policy: Name,
    pub ports: Vec<Port>,
    pub lifecycle: Lifecycle,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the API's names")]
pub struct Port {
    pub name: Name,
    pub container_port: i32,
    host_port: i32,
    protocol: Name,
    #[serde(rename = "hostIP")]
    host_ip: Name,
}

impl Port {
    /// The one that Fission gives the runtime.
    pub fn of_runtime() -> Self {
        Self { name: PORT_NAME.into(), container_port: RUNTIME_PORT, ..Self::default() }
    }

    fn on_host(&self, host_network: bool) -> Option<HostPort> {
        let port =
            if self.host_port == 0 && host_network { self.container_port } else { self.host_port };
        if port <= 0 {
            return None;
        }
        let protocol = if self.protocol.is_empty() { "TCP".into() } else { self.protocol.clone() };
        let address = match &*self.host_ip {
            "" | "0.0.0.0" => None,
            _ => Some(self.host_ip.clone()),
        };
        Some(HostPort { port, protocol, address })
    }
}

/// An entry that matters only by being there.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Opaque {}

impl Container {
    /// Only meaningful for an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodSpec {
    /// A spec beyond the limits keeps only its cost and its priority.
    #[must_use]
    pub fn within_limits(self) -> Self {
        if !self.exceeds_limits() {
            return self;
        }
        let mut resources = self.effective_requirements();
        resources.requests.truncate(MAX_RESOURCE_NAMES);
        resources.limits.truncate(MAX_RESOURCE_NAMES);
        let name = self.containers.first().map(|first| first.name.clone()).unwrap_or_default();
        Self {
            containers: vec![Container { name, resources, ..Container::default() }],
            priority_class_name: self.priority_class_name,
            priority: self.priority,
            preemption_policy: self.preemption_policy,
            active_deadline_seconds: self.active_deadline_seconds,
            termination_grace_period_seconds: self.termination_grace_period_seconds,
            oversized: true,
            ..Self::default()
        }
    }

    pub fn exceeds_limits(&self) -> bool {
        let values = count_values(self) + self.volumes.count_values();
        // Each resource is two values, so few specs need their names counted.
        values > MAX_VALUES || (values > 2 * MAX_RESOURCE_NAMES && self.has_too_many_resources())
    }

    fn has_too_many_resources(&self) -> bool {
        let mut names = Vec::new();
        let containers = self.all_containers().map(|container| &container.resources);
        for requirements in containers.chain([&self.resources]) {
            let stated = requirements.requests.iter().chain(requirements.limits.iter());
            for (name, _) in stated {
                if !names.contains(&name) {
                    names.push(name);
                }
                if names.len() > MAX_RESOURCE_NAMES {
                    return true;
                }
            }
        }
        self.overhead.len() > MAX_RESOURCE_NAMES
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    pub fn long_running(&self) -> impl Iterator<Item = &Container> {
        self.containers
            .iter()
            .chain(self.init_containers.iter().filter(|container| container.is_sidecar()))
    }

    pub fn container(&self, name: &Name) -> Option<&Container> {
        self.all_containers().find(|container| container.name == *name)
    }

    pub fn has_drain(&self) -> bool {
        self.all_containers().any(|container| container.name == DRAIN_CONTAINER)
    }

    /// Whether a Service can reach it by the name of the runtime's port.
    pub fn has_port_name(&self) -> bool {
        let mut ports = self.containers.iter().flat_map(|container| &container.ports);
        ports.any(|port| {
            port.name == PORT_NAME && matches!(port.container_port, RUNTIME_PORT | DRAIN_PORT)
        })
    }

    /// The larger of what runs together and of the peak while init containers run.
    pub fn aggregate(&self, side: Side) -> Resources {
        let mut running = Resources::default();
        let mut init_peak = Resources::default();
        for container in &self.init_containers {
            if container.is_sidecar() {
                running.add(container.resources.side(side));
            } else {
                let mut during_init = running.clone();
                during_init.add(container.resources.side(side));
                init_peak.raise(&during_init);
            }
        }
        for container in &self.containers {
            running.add(container.resources.side(side));
        }
        running.raise(&init_peak);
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

    /// What the scheduler and quotas count.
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
        Requirements {
            requests: self.effective(Side::Requests),
            limits: self.effective(Side::Limits),
            claims: Vec::new(),
        }
    }

    pub fn is_best_effort(&self) -> bool {
        let has_cpu_or_memory = |requirements: &Requirements| {
            let mut values = requirements.requests.iter().chain(requirements.limits.iter());
            values.any(|(name, value)| matches!(&**name, "cpu" | "memory") && value.is_positive())
        };
        !has_cpu_or_memory(&self.resources)
            && !self.all_containers().any(|container| has_cpu_or_memory(&container.resources))
    }

    pub fn host_ports<'a>(&self, containers: impl Iterator<Item = &'a Container>) -> Vec<HostPort> {
        let ports = containers.flat_map(|container| &container.ports);
        ports.filter_map(|port| port.on_host(self.host_network)).collect()
    }

    pub fn required_spread(&self, namespace: &Name, labels: &Labels) -> Vec<Spread> {
        let required = self.topology_spread_constraints.iter().filter(|each| each.is_required());
        required.map(|constraint| constraint.resolve(namespace, labels)).collect()
    }

    pub(super) fn unmodelled(&self) -> Vec<&'static str> {
        let mut constraints = Vec::new();
        if !self.resource_claims.is_empty() {
            constraints.push("DRA claims");
        }
        if !matches!(&*self.scheduler_name, "" | "default-scheduler") {
            constraints.push("another scheduler");
        }
        if !self.scheduling_gates.is_empty() {
            constraints.push("scheduling gates");
        }
        if self.scheduling_group.is_some() || self.workload_ref.is_some() {
            constraints.push("a scheduling group");
        }
        if self.oversized {
            constraints.push("the rules of an oversized Pod spec");
        }
        constraints
    }
}
