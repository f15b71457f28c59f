//! An object that makes Pods, in one form for all kinds.

use serde::Deserialize;
use serde_json::{Value, json};

use super::notice::partial_patch;
use crate::manifests::{Manifest, Problem};
use autofission_core::model::{
    DaemonSet, DecodeError, Key, LabelSelector, Meta, PodSpec, Template, decode,
};

/// The Pods of the largest cluster.
pub const MAX_REPLICAS: u32 = 150_000;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkloadKind {
    Pod,
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
}

impl WorkloadKind {
    /// `None` too for a namesake in another API group.
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let kind = match &*manifest.kind_name {
            "Pod" => Self::Pod,
            "Deployment" => Self::Deployment,
            "StatefulSet" => Self::StatefulSet,
            "DaemonSet" => Self::DaemonSet,
            "ReplicaSet" => Self::ReplicaSet,
            "ReplicationController" => Self::ReplicationController,
            "Job" => Self::Job,
            _ => return None,
        };
        let (group, _) = kind.group_and_plural();
        manifest.group().is_none_or(|written| written == group).then_some(kind)
    }

    pub fn group_and_plural(self) -> (&'static str, &'static str) {
        match self {
            Self::Pod => ("", "pods"),
            Self::Deployment => ("apps", "deployments"),
            Self::StatefulSet => ("apps", "statefulsets"),
            Self::DaemonSet => ("apps", "daemonsets"),
            Self::ReplicaSet => ("apps", "replicasets"),
            Self::ReplicationController => ("", "replicationcontrollers"),
            Self::Job => ("batch", "jobs"),
        }
    }

    fn needs_selector(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::DaemonSet | Self::ReplicaSet)
    }
}

/// What becomes of the Pods of an older template.
#[derive(Clone)]
pub enum Strategy {
    /// They stay until something else deletes them.
    Keep,
    Recreate,
    Rolling {
        surge: Amount,
        unavailable: Amount,
    },
}

#[derive(Clone, Copy)]
pub enum Amount {
    Pods(u32),
    Percent(u32),
}

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts of the API object")]
pub struct Workload {
    pub kind: WorkloadKind,
    pub key: Key,
    /// `None` if it leaves the number to an autoscaler, or to the default.
    pub replicas: Option<u32>,
    /// Whether the last `kubectl apply` stated the number.
    pub applied_replicas: bool,
    /// A paused Deployment is scaled, and not rolled.
    pub paused: bool,
    /// A Job that has run is not run again.
    pub finished: bool,
    pub selector: LabelSelector,
    pub template: Template,
    /// Whether its template tells a service mesh to inject no sidecar.
    pub declines_injection: bool,
    pub strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
    paused: bool,
    selector: LabelSelector,
    template: PodWire,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodWire {
    pub metadata: Meta,
    pub spec: PodSpec,
}

impl Workload {
    pub fn from_manifest(
        kind: WorkloadKind,
        manifest: &Manifest,
        namespace: &str,
    ) -> Result<Self, Problem> {
        manifest.require_name()?;
        let json = manifest.json(namespace);
        let workload = Self::new(kind, &json).map_err(|error| manifest.undecodable(&error))?;
        if workload.replicas.is_some_and(|replicas| replicas > MAX_REPLICAS) {
            let cause = format!("it has more than {MAX_REPLICAS} replicas");
            return Err(manifest.problem("spec.replicas", &cause));
        }
        if workload.template.spec.containers.is_empty() {
            let is_pod = kind == WorkloadKind::Pod;
            let field = if is_pod { "spec.containers" } else { "spec.template.spec.containers" };
            return Err(partial_patch(manifest, field));
        }
        if kind.needs_selector() && json["spec"]["selector"].is_null() {
            return Err(partial_patch(manifest, "spec.selector"));
        }
        if kind.needs_selector() && !workload.selector.matches(&workload.template.labels) {
            let cause = "the API server would reject it: spec.selector does not match the \
                         template's labels";
            return Err(manifest.problem("spec.selector", cause));
        }
        Ok(workload)
    }

    pub fn new(kind: WorkloadKind, json: &Value) -> Result<Self, DecodeError> {
        let Wire { metadata, spec } = Wire::new(kind, json)?;
        let mut template =
            Template { labels: spec.template.metadata.labels, spec: spec.template.spec };
        if kind == WorkloadKind::DaemonSet {
            template = decode::<DaemonSet>(json.to_string().as_bytes())?.template;
        }
        let mut replicas = spec.replicas;
        if kind == WorkloadKind::Job {
            let at_once = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(u32::MAX));
            replicas = Some(if spec.suspend { 0 } else { at_once });
        }
        let last_applied = json["metadata"]["annotations"][LAST_APPLIED].as_str();
        let last_applied: Value =
            serde_json::from_str(last_applied.unwrap_or_default()).unwrap_or_default();
        let mut conditions = json["status"]["conditions"].as_array().into_iter().flatten();
        let has_ended = |condition: &Value| {
            (condition["type"] == "Complete" || condition["type"] == "Failed")
                && condition["status"] == "True"
        };
        Ok(Self {
            kind,
            key: metadata.key(),
            replicas,
            applied_replicas: last_applied["spec"]["replicas"].is_number(),
            paused: spec.paused,
            finished: kind == WorkloadKind::Job && conditions.any(has_ended),
            selector: spec.selector,
            template,
            declines_injection: declines_injection(&json["spec"]["template"]["metadata"]),
            strategy: Strategy::of(kind, &json["spec"]),
        })
    }
}

impl Wire {
    fn new(kind: WorkloadKind, json: &Value) -> Result<Self, DecodeError> {
        if kind == WorkloadKind::Pod {
            let template: PodWire = decode(json.to_string().as_bytes())?;
            let metadata = decode(json["metadata"].to_string().as_bytes())?;
            return Ok(Self { metadata, spec: Spec { template, ..Spec::default() } });
        }
        let mut json = json.clone();
        if kind == WorkloadKind::ReplicationController
            && let Some(selector) = json.pointer_mut("/spec/selector")
        {
            *selector = json!({"matchLabels": selector});
        }
        decode(json.to_string().as_bytes())
    }
}

fn declines_injection(metadata: &Value) -> bool {
    let istio = "sidecar.istio.io/inject";
    metadata["labels"][istio] == "false"
        || metadata["annotations"][istio] == "false"
        || metadata["annotations"]["linkerd.io/inject"] == "disabled"
}

impl Strategy {
    fn of(kind: WorkloadKind, spec: &Value) -> Self {
        match kind {
            WorkloadKind::Deployment if spec["strategy"]["type"] == "Recreate" => Self::Recreate,
            WorkloadKind::Deployment => {
                let limits = &spec["strategy"]["rollingUpdate"];
                Self::Rolling {
                    surge: Amount::of(&limits["maxSurge"]),
                    unavailable: Amount::of(&limits["maxUnavailable"]),
                }
            }
            WorkloadKind::StatefulSet | WorkloadKind::DaemonSet
                if spec["updateStrategy"]["type"] != "OnDelete" =>
            {
                Self::Rolling { surge: Amount::Pods(0), unavailable: Amount::Pods(1) }
            }
            _ => Self::Keep,
        }
    }
}

impl Amount {
    fn of(value: &Value) -> Self {
        if let Some(pods) = value.as_u64() {
            return Self::Pods(u32::try_from(pods).unwrap_or(MAX_REPLICAS));
        }
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse().ok());
        Self::Percent(percent.unwrap_or(25))
    }

    /// Of this many replicas, in hundredths of a Pod. A surge rounds up, and what is unavailable down.
    pub fn hundredths(self, replicas: usize) -> usize {
        match self {
            Self::Pods(pods) => pods as usize * 100,
            Self::Percent(percent) => percent as usize * replicas,
        }
    }
}
