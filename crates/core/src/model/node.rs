//! The slim Node.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    meta::Labels,
    name::Name,
    resources::{Amounts, Resources},
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub ready: bool,
    pub cordoned: bool,
    /// Whether it has been deleted, and only a finalizer keeps it while it is drained.
    pub terminating: bool,
    /// Only those that exclude Pods.
    pub taints: Vec<Taint>,
    /// Those with the effect `PreferNoSchedule`.
    pub soft_taints: Vec<Taint>,
    pub allocatable: Amounts,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Name,
    #[serde(deserialize_with = "Labels::deserialize_all")]
    labels: Labels,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    capacity: Resources,
    allocatable: Option<Resources>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Name,
    status: Name,
}

impl From<Wire> for Node {
    fn from(Wire { metadata, mut spec, status }: Wire) -> Self {
        let soft_taints =
            spec.taints.extract_if(.., |taint| taint.effect == "PreferNoSchedule").collect();
        spec.taints.retain(|taint| matches!(&*taint.effect, "NoSchedule" | "NoExecute"));
        let ready = status
            .conditions
            .iter()
            .any(|condition| condition.r#type == "Ready" && condition.status == "True");
        Self {
            name: metadata.name,
            labels: metadata.labels,
            ready,
            cordoned: spec.unschedulable,
            terminating: metadata.deletion_timestamp.is_some(),
            taints: spec.taints,
            soft_taints,
            allocatable: status.allocatable.unwrap_or(status.capacity).amounts(),
        }
    }
}
