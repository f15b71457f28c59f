//! The parts of a submitted Pod that the review reads. All others stay as they are.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    admission::wire::{Operation, PROBE, Request, check_size},
    model::{DELETION_COST, Labels, Name, OwnerReference, Requirement},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodReview {
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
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
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Container {
    pub lifecycle: Lifecycle,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Lifecycle {
    pub post_start: Handler,
    pub pre_stop: Handler,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Handler {
    pub sleep: Sleep,
    pub exec: Exec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Sleep {
    pub seconds: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Exec {
    pub command: Vec<String>,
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
    pub match_fields: Vec<IgnoredAny>,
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
        review.dry_run = request.dry_run == Some(true);
        Some(review)
    }

    pub(super) fn is_probe(&self) -> bool {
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
