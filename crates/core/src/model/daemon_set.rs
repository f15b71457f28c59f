//! The slim DaemonSet.

use serde::Deserialize;

use super::{
    Template,
    meta::{Key, Meta, OwnerKind},
    pod::Pod,
    selector::LabelSelector,
    toleration::Toleration,
};

/// What the DaemonSet controller makes each of its Pods tolerate, as key and effect.
const TOLERATED: [(&str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
];

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct DaemonSet {
    pub key: Key,
    pub terminating: bool,
    /// Whether every Pod is known to come from this template.
    pub rolled_out: bool,
    pub selector: LabelSelector,
    /// With the tolerations that its controller adds.
    pub template: Template,
}

impl DaemonSet {
    /// Its controller also adopts a Pod that has no owner and matches the selector.
    pub fn owns(&self, pod: &Pod) -> bool {
        if pod.key.namespace != self.key.namespace {
            return false;
        }
        match &pod.info.workload {
            Some(workload) if workload.kind != OwnerKind::DaemonSet => false,
            Some(workload) if !workload.name.is_empty() => *workload.name == *self.key.name,
            _ => {
                self.selector != LabelSelector::default() && self.selector.matches(&pod.info.labels)
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: LabelSelector,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    current_number_scheduled: i64,
    updated_number_scheduled: i64,
}

impl From<Wire> for DaemonSet {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let mut pod_spec = spec.template.spec;
        for (key, effect) in TOLERATED {
            pod_spec.tolerations.push(Toleration::exists(key, effect));
        }
        if pod_spec.host_network {
            let key = "node.kubernetes.io/network-unavailable";
            pod_spec.tolerations.push(Toleration::exists(key, "NoSchedule"));
        }
        Self {
            key: metadata.key(),
            terminating: metadata.deletion_timestamp.is_some(),
            rolled_out: status.observed_generation >= metadata.generation
                && status.updated_number_scheduled >= status.current_number_scheduled,
            selector: spec.selector.within_limits(),
            template: Template { labels: spec.template.labels, spec: pod_spec },
        }
    }
}
