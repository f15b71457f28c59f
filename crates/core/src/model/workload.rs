//! The slim Deployment and HPA.

use serde::Deserialize;

use super::{
    meta::{Key, Labels, Meta},
    name::Name,
    pod::owner,
    pod_spec::PodSpec,
    selector::LabelSelector,
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template {
    pub labels: Labels,
    pub spec: PodSpec,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "DeploymentWire")]
#[expect(clippy::struct_excessive_bools, reason = "independent facts of the API object")]
pub struct Deployment {
    pub key: Key,
    pub owner: Option<Name>,
    pub terminating: bool,
    pub replicas: u32,
    /// Whether every Pod is known to come from this template.
    pub rolled_out: bool,
    /// Whether the API server refuses its Pods.
    pub replica_failure: bool,
    /// Whether the reason is a full ResourceQuota.
    pub exceeded_quota: bool,
    /// Since when it refuses them, in seconds since the epoch.
    pub refused_since: i64,
    /// Whether Pods of an older template are known to remain.
    pub rolling_out: bool,
    pub selector: Labels,
    pub template: Template,
}

impl Deployment {
    /// The Deployment controller names each of its ReplicaSets `NAME-HASH`.
    pub fn owns_replica_set(&self, name: &str) -> bool {
        name.rsplit_once('-').is_some_and(|(deployment, _)| *deployment == *self.key.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentWire {
    metadata: Meta,
    spec: DeploymentSpec,
    status: DeploymentStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentSpec {
    replicas: Option<u32>,
    selector: LabelSelector,
    template: TemplateWire,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateWire {
    metadata: Meta,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    observed_generation: i64,
    replicas: i64,
    updated_replicas: i64,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    message: String,
    last_transition_time: Option<jiff::Timestamp>,
    r#type: Name,
    status: Name,
}

impl From<DeploymentWire> for Deployment {
    fn from(DeploymentWire { metadata, spec, status }: DeploymentWire) -> Self {
        let failure = status
            .conditions
            .iter()
            .find(|condition| condition.r#type == "ReplicaFailure" && condition.status == "True");
        let since = failure.and_then(|failure| failure.last_transition_time);
        Self {
            key: metadata.key(),
            owner: owner(&metadata.labels),
            terminating: metadata.deletion_timestamp.is_some(),
            replicas: spec.replicas.unwrap_or(1),
            rolled_out: status.observed_generation >= metadata.generation.max(1)
                && status.updated_replicas >= status.replicas,
            replica_failure: failure.is_some(),
            exceeded_quota: failure
                .is_some_and(|failure| failure.message.contains("exceeded quota")),
            refused_since: since.map_or(0, jiff::Timestamp::as_second),
            rolling_out: status.updated_replicas < status.replicas,
            selector: spec.selector.match_labels,
            template: Template { labels: spec.template.metadata.labels, spec: spec.template.spec },
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "HpaWire")]
pub struct Hpa {
    pub key: Key,
    pub owner: Option<Name>,
    pub max_replicas: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HpaWire {
    metadata: Meta,
    spec: HpaSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HpaSpec {
    max_replicas: u32,
}

impl From<HpaWire> for Hpa {
    fn from(HpaWire { metadata, spec }: HpaWire) -> Self {
        Self {
            key: metadata.key(),
            owner: owner(&metadata.labels),
            max_replicas: spec.max_replicas,
        }
    }
}
