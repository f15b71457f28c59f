//! The simulated objects as the API server would serve them.

use serde_json::{Value, json};

use crate::testing::cluster_model::cluster::RELEASED;
use crate::{
    model::TIER_LABEL,
    testing::{
        self, Edit,
        cluster_model::cluster::{Cluster, Node, NodeState, Pod, Workload, count},
        global, object,
        scenario::{Class, FunctionSpec, QuotaSpec, Size, ZONE_LABEL},
    },
};

pub const QUOTA: &str = "team";
const FUNCTION_PREFIX: &str = "newdeploy-";

pub fn priority_class(class: Class) -> Value {
    let value = json!({"value": class.priority, "preemptionPolicy": preemption_policy(class)});
    global("PriorityClass", class.name).with(value)
}

fn preemption_policy(class: Class) -> &'static str {
    if class.preempts { "PreemptLowerPriority" } else { "Never" }
}

pub fn node(node: &Node) -> Value {
    testing::node(&node.spec.name, "0")
        .labelled(ZONE_LABEL, node.spec.zone)
        .spec(json!({"unschedulable": node.state == NodeState::Cordoned}))
        .status(json!({"allocatable": node.spec.size.resources()}))
}

pub fn quota(quota: &QuotaSpec, used: i64) -> Value {
    let status = json!({"hard": quota.resources(quota.hard), "used": quota.resources(used)});
    object("ResourceQuota", QUOTA).in_namespace(quota.namespace).status(status)
}

/// Each Function has one of its own name.
pub fn environment(workload: &Workload) -> Value {
    let template = &workload.template;
    let requests = (template.size - FunctionSpec::FETCHER).resources();
    let podspec = template.placement().with(json!({"priorityClassName": workload.class.name}));
    object("Environment", &template.name)
        .in_namespace(template.namespace)
        .spec(json!({"resources": {"requests": requests}}))
        .podspec(podspec)
}

pub fn function(spec: &FunctionSpec) -> Value {
    let template = &spec.template;
    testing::function(&template.name)
        .in_namespace(template.namespace)
        .annotated("cluster-capacity", &spec.managed.to_string())
        .spec(json!({"environment": {"name": template.name, "namespace": template.namespace}}))
        .strategy(json!({"MinScale": spec.min_scale, "MaxScale": spec.floor()}))
}

pub fn deployment_name(workload: &Workload) -> String {
    let prefix = if workload.function.is_some() { FUNCTION_PREFIX } else { "" };
    format!("{prefix}{}", workload.template.name)
}

pub fn pod_template(workload: &Workload) -> Value {
    let template = &workload.template;
    let container =
        |name: &str, size: Size| json!({"name": name, "resources": {"requests": size.resources()}});
    let mut labels = json!({"app": template.name});
    let mut containers = vec![container("app", template.size)];
    if workload.function.is_some() {
        labels = json!({
            "executorType": "newdeploy",
            "functionName": template.name,
            "functionUid": template.name,
        });
        containers = vec![
            container(&template.name, template.size - FunctionSpec::FETCHER),
            container("fetcher", FunctionSpec::FETCHER),
        ];
    }
    let spec = template.placement().with(json!({
        "containers": containers,
        "priorityClassName": workload.class.name,
        "terminationGracePeriodSeconds": template.grace_seconds,
    }));
    json!({"metadata": {"labels": labels}, "spec": spec})
}

/// All but what differs between the Pods of one ReplicaSet and tier.
pub fn pod(workload: &Workload, pod: &Pod) -> Value {
    let replica_set = format!("{}-r{}", deployment_name(workload), pod.revision);
    let owners = match workload.kind {
        _ if pod.revision == RELEASED => json!([]),
        "Deployment" => {
            json!([{"kind": "ReplicaSet", "name": replica_set, "uid": replica_set, "controller": true}])
        }
        kind => json!([{"kind": kind, "name": workload.template.name, "controller": true}]),
    };
    let hash = if pod.revision == RELEASED {
        crate::decide::RELEASED
    } else {
        &format!("r{}", pod.revision)
    };
    let manifest = object("Pod", "")
        .in_namespace(workload.template.namespace)
        .with(pod_template(workload))
        .with(json!({"metadata": {"ownerReferences": owners}}))
        .labelled("pod-template-hash", hash)
        .spec(json!({
            "priorityClassName": pod.class.name,
            "priority": pod.class.priority,
            "preemptionPolicy": preemption_policy(pod.class),
        }));
    match pod.tier {
        Some(tier) => manifest.labelled(TIER_LABEL, tier.name()),
        None => manifest,
    }
}

/// Of a kind other than Deployment.
pub fn other_workload(workload: &Workload) -> Value {
    let count = if workload.kind == "Job" { "parallelism" } else { "replicas" };
    let spec = json!({count: workload.replicas, "template": pod_template(workload)});
    object(workload.kind, &workload.template.name)
        .in_namespace(workload.template.namespace)
        .spec(spec)
}

/// What changes in a Deployment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DeploymentState {
    desired: u32,
    revision: usize,
    replicas: u32,
    updated: u32,
    available: u32,
    is_refused: bool,
}

impl DeploymentState {
    pub fn of(cluster: &Cluster, index: usize) -> Self {
        let workload = &cluster.workloads[index];
        Self {
            desired: workload.replicas,
            revision: workload.revision(),
            replicas: count(
                cluster.pods.iter().filter(|pod| {
                    pod.workload == index && pod.is_live() && pod.revision != RELEASED
                }),
            ),
            updated: count(cluster.pods_of(index, workload.revision())),
            available: cluster.running(index),
            is_refused: workload.replica_sets.iter().any(|set| set.refusal.is_some()),
        }
    }
}

/// A Deployment's text up to what changes. JSON values would take most of the simulation's time.
pub struct DeploymentText(String);

impl DeploymentText {
    pub fn new(workload: &Workload) -> Self {
        let template = pod_template(workload);
        let labels = &template["metadata"]["labels"];
        let metadata = json!({
            "name": deployment_name(workload),
            "namespace": workload.template.namespace,
            "labels": labels,
            "generation": 1,
        });
        let selector = json!({"matchLabels": labels});
        Self(format!(
            r#"{{"metadata":{metadata},"spec":{{"selector":{selector},"template":{template}"#
        ))
    }

    pub fn with(&self, state: DeploymentState) -> String {
        let DeploymentState { desired, replicas, updated, available, .. } = state;
        let mut conditions = String::new();
        if state.is_refused {
            let message = format!("pods is forbidden: exceeded quota: {QUOTA}, requested: more");
            let failure = json!({
                "type": "ReplicaFailure",
                "status": "True",
                "reason": "FailedCreate",
                "message": message,
            });
            conditions = failure.to_string();
        }
        format!(
            r#"{},"replicas":{desired}}},"status":{{"observedGeneration":1,"replicas":{replicas},
            "updatedReplicas":{updated},"availableReplicas":{available},"conditions":[{conditions}]}}}}"#,
            self.0
        )
    }
}
