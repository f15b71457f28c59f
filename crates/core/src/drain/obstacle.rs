//! What in a replica or its namespace keeps it from getting a drain.

use super::network;
use crate::{
    fission::{FETCHER, Policy, annotation},
    ledger::Catalog,
    model::{
        Container, DRAIN_CONTAINER, DRAIN_PORT, Key, Labels, Name, PORT_NAME, PodSpec, PreStop,
        RUNTIME_PORT,
    },
};

/// Each completes "its replicas have no drain, because".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoDrain {
    #[error("{} is false", annotation::DRAIN)]
    Declined,
    #[error("container {0} has a preStop hook of its own")]
    OwnHook(Name),
    #[error("port {DRAIN_PORT} or the name {DRAIN_CONTAINER} is taken")]
    Taken,
    #[error("the name {PORT_NAME} is not on the runtime's port {RUNTIME_PORT} alone")]
    Unnamed,
    #[error("NetworkPolicy {} admits port {RUNTIME_PORT} and not {DRAIN_PORT}", .0.name)]
    IngressPolicy(Key),
    /// It is in Fission's namespace, so the Function's author is not told its name.
    #[error("a NetworkPolicy lets the router out to port {RUNTIME_PORT} and not {DRAIN_PORT}")]
    EgressPolicy(Key),
    #[error("with one, {0}")]
    Rejected(String),
}

/// For a replica of this spec and these labels.
pub fn check(
    spec: &PodSpec,
    (namespace, labels): (&Name, &Labels),
    policy: &Policy,
    fission_namespace: &Name,
    catalog: &Catalog,
) -> Result<(), NoDrain> {
    // This comes first, since it also cuts off the drains that run already.
    network::check(catalog, fission_namespace, namespace, labels)?;
    check_spec(spec)?;
    if policy.drain { Ok(()) } else { Err(NoDrain::Declined) }
}

/// Returns the runtime's position among the containers.
pub fn check_spec(spec: &PodSpec) -> Result<usize, NoDrain> {
    let mut named = spec.containers.iter().enumerate().filter_map(|(index, container)| {
        Some((index, container.ports.iter().find(|port| port.name == PORT_NAME)?.container_port))
    });
    let (Some((index, RUNTIME_PORT)), None) = (named.next(), named.next()) else {
        return Err(NoDrain::Unnamed);
    };
    let mut ports = spec.all_containers().flat_map(|container| &container.ports);
    // On the node's network, any other Pod may have the port.
    if spec.host_network || spec.has_drain() || ports.any(|port| port.container_port == DRAIN_PORT)
    {
        return Err(NoDrain::Taken);
    }
    let runtime = &spec.containers[index];
    if runtime.lifecycle.pre_stop == PreStop::Other {
        return Err(NoDrain::OwnHook(runtime.name.clone()));
    }
    Ok(index)
}

/// The drain as capacity sees it. It has the fetcher's resources, which the namespace's LimitRanges
/// and quotas accept already.
pub fn container_for(spec: &PodSpec) -> Container {
    let fetcher = spec.container(&FETCHER.into());
    let resources = fetcher.map(|fetcher| fetcher.resources.clone()).unwrap_or_default();
    Container { name: DRAIN_CONTAINER.into(), resources, ..Container::default() }
}
