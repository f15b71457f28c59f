//! The list of rules.

use crate::{
    model::PodInfo,
    scheduling::{
        filter::{Context, Dependency, Filter, Input},
        index::ClusterIndex,
    },
};

/// Of rules with the same input, the first to reject a node gives the reason.
pub const PLUGINS: &[Plugin] = &[
    plugin::<super::node_ready::NodeReady>(),
    plugin::<super::node_name::NodeName>(),
    plugin::<super::node_affinity::NodeAffinity>(),
    plugin::<super::node_unschedulable::NodeUnschedulable>(),
    plugin::<super::taint_toleration::TaintToleration>(),
    plugin::<super::node_resources_fit::NodeResourcesFit>(),
    plugin::<super::node_ports::NodePorts>(),
    plugin::<super::inter_pod_affinity::InterPodAffinity>(),
    #[cfg(test)]
    plugin::<super::max_per_zone::MaxPerZone>(),
];

/// The functions of a [`Filter`] that need no instance.
pub struct Plugin {
    pub input: fn() -> Input,
    pub pre_filter: fn(&Context, &PodInfo) -> Option<Box<dyn Filter>>,
    pub dependencies: fn(&ClusterIndex, &[&PodInfo]) -> Option<Vec<Dependency>>,
}

const fn plugin<F: Filter + 'static>() -> Plugin {
    Plugin {
        input: F::input,
        pre_filter: |context, pod| Some(Box::new(F::pre_filter(context, pod)?)),
        dependencies: F::dependencies,
    }
}
