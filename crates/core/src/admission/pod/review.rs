//! The parts of a submitted Pod that the review reads. All others stay as they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Map, Value};

use crate::{
    admission::wire::{Operation, PROBE, Request, check_size},
    model::{DELETION_COST, Exec, Labels, Name, OwnerReference, PodSpec, Requirement},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodReview {
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
    /// The same spec, as the ledger would hold it.
    #[serde(skip)]
    pub(super) slim_spec: PodSpec,
    #[serde(skip)]
    pub(super) dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub namespace: Name,
    pub labels: Labels,
    pub annotations: Option<BTreeMap<String, String>>,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub priority_class_name: Name,
    pub priority: Option<i32>,
    pub preemption_policy: Name,
    pub termination_grace_period_seconds: Option<i64>,
    pub affinity: Option<Affinity>,
    pub volumes: Vec<Named>,
    pub security_context: SecurityContext,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub share_process_namespace: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SecurityContext {
    pub run_as_user: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    pub name: String,
    pub lifecycle: Option<Lifecycle>,
    pub ports: Vec<Named>,
    pub resources: Resources,
    pub volume_mounts: Vec<IgnoredAny>,
    pub startup_probe: Option<Handler>,
    pub readiness_probe: Option<Handler>,
    pub liveness_probe: Option<Handler>,
}

/// As they are written.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Resources {
    #[serde(skip_serializing_if = "Map::is_empty")]
    requests: Map<String, Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    limits: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Lifecycle {
    pub post_start: Option<Handler>,
    pub pre_stop: Option<Handler>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Handler {
    pub sleep: Option<Sleep>,
    pub exec: Exec,
    pub http_get: Target,
    pub tcp_socket: Target,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Sleep {
    pub seconds: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    pub port: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
}

#[derive(Deserialize)]
pub(super) struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeSelector {
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeSelectorTerm {
    pub match_expressions: Vec<Requirement>,
    pub match_fields: Vec<Requirement>,
}

#[derive(Deserialize)]
struct SlimPod {
    spec: PodSpec,
}

impl Container {
    pub fn pre_stop(&self) -> Option<&Handler> {
        self.lifecycle.as_ref()?.pre_stop.as_ref()
    }

    /// Fission's `preStop` is a sleep action, or in older releases a `sleep` command.
    pub fn pre_stop_sleep(&self) -> Option<i64> {
        let Handler { sleep, exec, .. } = self.pre_stop()?;
        exec.as_sleep().map(|(_, seconds)| seconds).or(sleep.as_ref().map(|sleep| sleep.seconds))
    }
}

impl PodReview {
    /// `None` unless the request creates a Fission Pod that can be read.
    pub fn of(request: &Request) -> Option<Self> {
        if request.operation() != Ok(Some(Operation::Create)) {
            return None;
        }
        let json = request.object?.get();
        check_size(json.as_bytes(), "Pod").ok()?;
        // Not the lenient decoding, which drops nulls from lists and so would shift the patch's paths.
        let mut review: Self = serde_json::from_str(json).ok()?;
        review.metadata.labels.find("executorType")?;
        if review.spec.containers.is_empty() {
            return None;
        }
        if review.metadata.namespace.is_empty() {
            review.metadata.namespace = request.namespace.clone()?;
        }
        // A spec that only the ledger cannot read gets its tier all the same, and no drain.
        review.slim_spec =
            serde_json::from_str(json).map(|SlimPod { spec }| spec).unwrap_or_default();
        review.dry_run = request.dry_run == Some(true);
        Some(review)
    }

    pub fn is_probe(&self) -> bool {
        self.dry_run && self.metadata.name == PROBE
    }

    pub(super) fn replica_set(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.is_controlling_replica_set())
    }

    pub(super) fn has_controller(&self) -> bool {
        self.metadata.owner_references.iter().any(|owner| owner.controller)
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub(super) fn deletion_cost(&self) -> Option<i32> {
        self.annotation(DELETION_COST)?.parse().ok()
    }
}
