//! The slim StatefulSet, Job, ReplicaSet or `ReplicationController`: how many Pods it wants, and of
//! which template. The status of the first two does not tell that a quota refuses their Pods.

use serde::Deserialize;

use super::{Key, Meta, Name, Template};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Workload {
    pub key: Key,
    pub replicas: u32,
    pub template: Template,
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
    replicas: Option<u32>,
    template: Template,
    // A Job's.
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    succeeded: u32,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Name,
    status: Name,
}

impl Wire {
    fn pods_of_job(&self) -> u32 {
        let Self { spec, status, .. } = self;
        let is_over = status.conditions.iter().any(|condition| {
            let ends = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
            condition.status == "True" && ends.contains(&&*condition.r#type)
        });
        if is_over || spec.suspend {
            return 0;
        }
        let parallelism = spec.parallelism.unwrap_or(1);
        match spec.completions {
            Some(completions) => parallelism.min(completions.saturating_sub(status.succeeded)),
            None if status.succeeded > 0 => 0,
            None => parallelism,
        }
    }
}

impl From<Wire> for Workload {
    fn from(wire: Wire) -> Self {
        let wanted = wire.spec.replicas.unwrap_or_else(|| wire.pods_of_job());
        // Its Deployment speaks for such a ReplicaSet.
        let is_of_deployment = wire.metadata.labels.find("pod-template-hash").is_some();
        let is_idle = is_of_deployment || wire.metadata.deletion_timestamp.is_some();
        let replicas = if is_idle { 0 } else { wanted };
        Self { key: wire.metadata.key(), replicas, template: wire.spec.template }
    }
}
