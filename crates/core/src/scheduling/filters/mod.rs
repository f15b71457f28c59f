//! The scheduling rules, each named after the kube-scheduler plugin that it mirrors.

use super::plugin::Plugin;

/// Declares each rule's module, and lists its type.
macro_rules! rules {
    ($($(#[$attribute:meta])* $module:ident::$rule:ident,)*) => {
        $($(#[$attribute])* pub mod $module;)*

        pub(super) const PLUGINS: &[Plugin] = &[$($(#[$attribute])* Plugin::of::<$module::$rule>(),)*];
    };
}

// Of rules with the same input, the first to reject a node gives the reason.
rules! {
    node_ready::NodeReady,
    node_os::NodeOs,
    node_name::NodeName,
    node_affinity::NodeAffinity,
    node_unschedulable::NodeUnschedulable,
    taint_toleration::TaintToleration,
    volume_binding::VolumeBinding,
    volume_zone::VolumeZone,
    surplus_node_selector::SurplusNodeSelector,
    node_resources_fit::NodeResourcesFit,
    node_ports::NodePorts,
    volume_restrictions::VolumeRestrictions,
    node_volume_limits::NodeVolumeLimits,
    delayed_binding::DelayedBinding,
    pod_topology_spread::PodTopologySpread,
    inter_pod_affinity::InterPodAffinity,
    #[cfg(test)]
    max_per_zone::MaxPerZone,
}
