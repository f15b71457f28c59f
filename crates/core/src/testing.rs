//! Small clusters as JSON, all in the namespace `default`. Adjust an object with [`Edit`].

#![allow(clippy::panic, clippy::unwrap_used, reason = "test helpers")]

pub mod cluster_model;
pub mod protobuf;
pub mod scenario;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    decide::{Decisions, Sizing, Verdict, decide},
    ledger::{Kind, Ledger, Object},
    model::{Key, TIER_LABEL},
    plan::{Settings, Sharing},
    reclaim::ClaimHistory,
    scheduling::NodeFit,
};

pub const HOSTNAME: &str = "kubernetes.io/hostname";

pub trait Edit: Sized {
    /// Applies a JSON merge patch: null removes a field, and a list replaces the old one.
    fn with(self, patch: Value) -> Self;

    fn spec(self, patch: Value) -> Self {
        self.with(Value::from_iter([("spec", patch)]))
    }

    fn status(self, patch: Value) -> Self {
        self.with(Value::from_iter([("status", patch)]))
    }

    fn labelled(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    /// Sets an annotation under `autoscaling.fission.io/`.
    fn annotated(self, key: &str, value: &str) -> Self {
        let key = format!("autoscaling.fission.io/{key}");
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn in_namespace(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    fn terminating(self) -> Self {
        self.with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}))
    }

    /// Binds a Pod.
    fn on(self, node: &str) -> Self {
        self.spec(json!({"nodeName": node}))
    }

    fn priority(self, priority: i32) -> Self {
        self.spec(json!({"priority": priority}))
    }

    /// Marks a Pod as one that the scheduler has failed to place.
    fn unschedulable(self) -> Self {
        let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        self.status(json!({"conditions": [failed]}))
    }

    /// Merges into a Function's `ExecutionStrategy`.
    fn strategy(self, patch: Value) -> Self {
        self.spec(json!({"InvokeStrategy": Value::from_iter([("ExecutionStrategy", patch)])}))
    }

    /// Merges into an Environment's `runtime.podspec`.
    fn podspec(self, patch: Value) -> Self {
        self.spec(json!({"runtime": Value::from_iter([("podspec", patch)])}))
    }
}

impl Edit for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub fn global(kind: &str, name: &str) -> Value {
    json!({"kind": kind, "metadata": {"name": name}})
}

pub fn object(kind: &str, name: &str) -> Value {
    global(kind, name).in_namespace("default")
}

/// Ready, with 110 Pod slots and more memory than any scenario needs.
pub fn node(name: &str, cpu: &str) -> Value {
    global("Node", name).labelled(HOSTNAME, name).status(json!({
        "allocatable": {"cpu": cpu, "memory": "64Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }))
}

pub fn container(name: &str, cpu: &str) -> Value {
    json!({"name": name, "resources": {"requests": {"cpu": cpu}}})
}

/// An unbound Pod.
pub fn pod(name: &str, cpu: &str) -> Value {
    object("Pod", name).spec(json!({"containers": [container("app", cpu)]}))
}

/// `python`. With the default fetcher, its replica requests 1 CPU and 256Mi.
pub fn environment() -> Value {
    object("Environment", "python")
        .spec(json!({"resources": {"requests": {"cpu": "990m", "memory": "240Mi"}}}))
}

/// Opted in, in [`environment`], with `MinScale` 0 and `MaxScale` 1. Its uid is its name.
pub fn function(name: &str) -> Value {
    object("Function", name)
        .with(json!({"metadata": {"uid": name}}))
        .annotated("cluster-capacity", "true")
        .spec(json!({"environment": {"name": "python", "namespace": "default"}}))
        .strategy(json!({"ExecutorType": "newdeploy", "MinScale": 0, "MaxScale": 1}))
}

fn template(function: &str) -> Value {
    let part = |name, cpu, memory| {
        container(name, cpu).with(json!({"resources": {"requests": {"memory": memory}}}))
    };
    json!({
        "metadata": {"labels": {"functionName": function, "functionUid": function}},
        "spec": {"containers": [part("python", "990m", "240Mi"), part("fetcher", "10m", "16Mi")]},
    })
}

/// An unbound replica of a [`function`], of priority -10.
pub fn replica(function: &str, name: &str) -> Value {
    object("Pod", name).with(template(function)).priority(-10)
}

pub fn replicas(function: &str, node: &str, count: usize) -> Vec<Value> {
    (0..count)
        .map(|index| replica(function, &format!("{function}-{node}-{index}")).on(node))
        .collect()
}

/// A replica that the ReplicaSet of its [`deployment`] owns. `tier` may be empty.
pub fn tiered(function: &str, name: &str, tier: &str) -> Value {
    let replica_set = format!("newdeploy-{function}-hash");
    let owner =
        json!({"kind": "ReplicaSet", "name": replica_set, "uid": replica_set, "controller": true});
    let pod = replica(function, name).with(json!({"metadata": {"ownerReferences": [owner]}}));
    match tier {
        "" => pod.priority(0),
        "base" => pod.labelled(TIER_LABEL, tier).priority(0),
        _ => pod
            .labelled(TIER_LABEL, tier)
            .priority(-11)
            .spec(json!({"priorityClassName": "surplus"})),
    }
}

/// One base replica, and the rest surplus.
pub fn tiered_replicas(function: &str, node: &str, count: usize) -> Vec<Value> {
    let tier = |index| if index == 0 { "base" } else { "surplus" };
    let name = |index| format!("{function}-{node}-{index}");
    (0..count).map(|index| tiered(function, &name(index), tier(index)).on(node)).collect()
}

/// The Deployment of a [`function`], rolled out.
pub fn deployment(function: &str, replicas: u32) -> Value {
    let template = template(function);
    let labels = &template["metadata"]["labels"];
    object("Deployment", &format!("newdeploy-{function}"))
        .with(json!({"metadata": {"labels": labels}}))
        .spec(json!({"replicas": replicas, "selector": {"matchLabels": labels}}))
        .spec(json!({"template": template}))
        .status(json!({"observedGeneration": 1}))
}

/// Fission's HPA for a [`deployment`].
pub fn hpa(function: &str, maximum: u32) -> Value {
    let name = format!("newdeploy-{function}");
    let target = json!({"kind": "Deployment", "name": name});
    object("HorizontalPodAutoscaler", &name)
        .labelled("functionUid", function)
        .spec(json!({"scaleTargetRef": target, "maxReplicas": maximum}))
}

pub fn record(object: &Value) -> (Kind, Object) {
    let executor = object["kind"] == "Deployment" && object["metadata"]["name"] == "executor";
    let named = || *Kind::ALL.iter().find(|kind| object["kind"] == kind.name()).unwrap();
    let kind = if executor { Kind::Executor } else { named() };
    (kind, kind.decode(object.to_string().as_bytes()).unwrap())
}

/// The text of each file in a directory of `tests/fixtures`, by name.
#[cfg(test)]
pub fn fixtures(directory: &str) -> Vec<(String, String)> {
    let directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/fixtures")
        .join(directory);
    let read = |entry: std::fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), std::fs::read_to_string(entry.path()).unwrap())
    };
    directory.read_dir().unwrap().map(|entry| read(entry.unwrap())).collect()
}

/// A cluster and the flags to look at it with. An object replaces an earlier one of its name.
#[derive(Debug, Clone, Default)]
pub struct Scene {
    pub ledger: Ledger,
    pub settings: Settings,
}

impl Scene {
    /// The [`environment`], the [`function`] `hello`, and these. Functions do not share.
    pub fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        let settings = Settings { sharing: Sharing::Independent, ..Settings::default() };
        Self { settings, ..Self::default() }.and([environment(), function("hello")]).and(objects)
    }

    pub fn and(&self, objects: impl IntoIterator<Item = Value>) -> Self {
        let mut scene = self.clone();
        for object in objects {
            scene.ledger.apply(record(&object).1);
        }
        scene
    }

    /// With the chart's classes, under the names `base`, `surplus` and `runtime`.
    pub fn with_tiers(&self) -> Self {
        let class = |name, value, policy| {
            global("PriorityClass", name).with(json!({"value": value, "preemptionPolicy": policy}))
        };
        let mut scene = self.and([
            class("base", -1, "PreemptLowerPriority"),
            class("surplus", -11, "Never"),
            class("runtime", -10, "Never"),
        ]);
        scene.settings.tiers.base_class = Some("base".into());
        scene.settings.tiers.surplus_class = Some("surplus".into());
        scene.settings.tiers.burst_class = Some("runtime".into());
        scene
    }

    pub fn decisions(&self) -> Decisions {
        Decisions::at_once(self.ledger.snapshot(None), &Arc::new(self.settings.clone()))
    }

    pub fn decisions_after(&self, earlier: &Decisions) -> Decisions {
        decide(
            self.ledger.snapshot(None),
            &earlier.plans.settings,
            &ClaimHistory::default(),
            Some(earlier),
        )
    }

    pub fn verdict_of(&self, function: &str) -> Verdict {
        let decisions = self.decisions();
        decisions.verdict(decisions.plans.get(&Key::new("default", function)).unwrap())
    }

    #[track_caller]
    pub fn sizing_of(&self, function: &str) -> Sizing {
        match self.verdict_of(function) {
            Verdict::Sized(sizing) => *sizing,
            other => panic!("{function} has no ceiling: {other:?}"),
        }
    }

    /// Of `hello`, like the methods below.
    #[track_caller]
    pub fn sizing(&self) -> Sizing {
        self.sizing_of("hello")
    }

    #[track_caller]
    pub fn capacity(&self) -> u32 {
        self.sizing().capacity
    }

    /// In the order of the nodes' names.
    pub fn fits(&self) -> Vec<NodeFit> {
        let decisions = self.decisions();
        decisions
            .fit_detail(decisions.plans.get(&Key::new("default", "hello")).unwrap())
            .unwrap()
            .fits
    }
}
