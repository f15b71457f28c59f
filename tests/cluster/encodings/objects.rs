//! Valid objects in which each field that a record reads is sometimes there.

use fastrand::Rng;
use serde_json::{Value, json};

use test_support::{Object, container, deployment, node, object};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const TIME: &str = "2026-01-02T03:04:05Z";

/// Each member or item is kept by the toss of a coin.
fn some_of(rng: &mut Rng, all: Value) -> Value {
    match all {
        Value::Object(members) => members.into_iter().filter(|_| rng.bool()).collect(),
        Value::Array(items) => items.into_iter().filter(|_| rng.bool()).collect(),
        other => other,
    }
}

fn one_of(rng: &mut Rng, choices: &[&str]) -> Value {
    choices[rng.usize(..choices.len())].into()
}

fn resources(rng: &mut Rng) -> Value {
    let requests = json!({"cpu": one_of(rng, &["0", "1n", "0.25", "1e0"]), "memory": "1Gi"});
    let all = json!({"requests": some_of(rng, requests), "limits": {"cpu": "2", "memory": "2Gi"}});
    some_of(rng, all)
}

fn selector(rng: &mut Rng) -> Value {
    let expressions = [
        json!({"key": "tier", "operator": "NotIn", "values": ["a", ""]}),
        json!({"key": "app", "operator": "Exists"}),
    ];
    some_of(
        rng,
        json!({"matchLabels": {"app": "web", "empty": ""}, "matchExpressions": expressions}),
    )
}

fn affinity(rng: &mut Rng) -> Value {
    let node_term = json!({
        "matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["4"]}],
        "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}],
    });
    let mut pod_terms = || {
        let optional = json!({
            "namespaces": ["a", "b"],
            "namespaceSelector": selector(rng),
            "matchLabelKeys": ["version"],
            "mismatchLabelKeys": ["team"],
        });
        let term = some_of(rng, optional)
            .with(json!({"topologyKey": "zone", "labelSelector": selector(rng)}));
        some_of(rng, json!({REQUIRED: [term], PREFERRED: [{"weight": 7, "podAffinityTerm": term}]}))
    };
    let all = json!({
        "podAffinity": pod_terms(),
        "podAntiAffinity": pod_terms(),
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [some_of(rng, node_term.clone())]},
            PREFERRED: [{"weight": 9, "preference": node_term}],
        },
    });
    some_of(rng, all)
}

fn volumes(rng: &mut Rng) -> Value {
    let optional = json!({
        "storageClassName": one_of(rng, &["", "fast"]),
        "volumeMode": "Block",
        "volumeAttributesClassName": "gold",
        "selector": selector(rng),
    });
    let required =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "3Gi"}}});
    let claim = json!({
        "metadata": some_of(rng, json!({"annotations": {"volume.beta.kubernetes.io/storage-class": "old"}})),
        "spec": some_of(rng, optional).with(required),
    });
    let read_only = rng.bool();
    let all = json!([
        {"name": "scratch", "emptyDir": {}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "own", "ephemeral": {"volumeClaimTemplate": claim}},
        {"name": "gce", "gcePersistentDisk": {"pdName": "g", "readOnly": true}},
        {"name": "aws", "awsElasticBlockStore": {"volumeID": "a", "readOnly": read_only}},
        {"name": "cinder", "cinder": {"volumeID": "c", "readOnly": read_only}},
        {"name": "portworx", "portworxVolume": {"volumeID": "p", "readOnly": read_only}},
        {"name": "azure", "azureDisk": {"diskName": "d", "diskURI": "https://example.test/d", "readOnly": read_only}},
        {"name": "iscsi", "iscsi": {"targetPortal": "t", "iqn": "iqn.2001-04.test.example:a", "lun": 0, "readOnly": read_only}},
        {"name": "rbd", "rbd": {"monitors": ["m", "n"], "image": "i", "pool": "p", "readOnly": read_only}},
    ]);
    some_of(rng, all)
}

fn template_spec(rng: &mut Rng) -> Value {
    let port = json!({"containerPort": 80, "hostPort": 80})
        .with(some_of(rng, json!({"protocol": "UDP", "hostIP": "127.0.0.1"})));
    let app = container("app", "1", "1Gi")
        .with(json!({"resources": null}))
        .with(json!({"resources": resources(rng), "ports": [port]}));
    let sidecar =
        container("proxy", "10m", "1Mi").with(some_of(rng, json!({"restartPolicy": "Always"})));
    let optional_spread = json!({"minDomains": 2, "nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor", "matchLabelKeys": ["version"]});
    let spread = json!({"maxSkew": 3, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector(rng)});
    let optional = json!({
        "initContainers": [sidecar],
        "resources": {"requests": {"cpu": "3"}, "limits": {"cpu": "4"}},
        "nodeSelector": {"pool": "large", "empty": ""},
        "affinity": affinity(rng),
        "tolerations": some_of(rng, json!([
            {"operator": "Exists"},
            {"key": "spot", "operator": "Equal", "value": "yes", "effect": "NoExecute", "tolerationSeconds": 0},
        ])),
        "hostNetwork": true,
        "schedulerName": "batch",
        "runtimeClassName": "sandbox",
        "priorityClassName": "low",
        "terminationGracePeriodSeconds": rng.u32(..2) * 90,
        "volumes": volumes(rng),
        "topologySpreadConstraints": [some_of(rng, optional_spread).with(spread)],
    });
    let mut spec = some_of(rng, optional).with(json!({"containers": [app]}));
    if rng.bool() {
        spec["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
        spec["containers"][0]["resources"]["claims"] = json!([{"name": "gpu"}]);
    }
    spec
}

fn metadata(rng: &mut Rng) -> Value {
    let kind = one_of(rng, &["ReplicaSet", "DaemonSet", "Rollout"]);
    let labels = json!({"functionUid": "1", "autoscaling.fission.io/tier": "base", "version": "2", "team": ""});
    let optional = json!({
        "labels": some_of(rng, labels),
        "annotations": {
            "controller.kubernetes.io/pod-deletion-cost": "-5",
            "autoscaling.fission.io/held-for": "a=b",
            "autoscaling.fission.io/limited-by": "é \"\n",
        },
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": "web-1", "uid": "2", "controller": rng.bool()}],
    });
    let mut metadata = some_of(rng, optional);
    // The test deletes those that have one.
    if rng.u8(..5) == 0 {
        metadata["finalizers"] = json!(["example.test/hold"]);
    }
    metadata
}

fn pod(rng: &mut Rng, name: &str) -> Value {
    let mut spec = template_spec(rng).with(some_of(rng, json!({"activeDeadlineSeconds": 60})));
    let held =
        json!({"name": "app", "resources": resources(rng), "allocatedResources": {"cpu": "1500m"}});
    let conditions = json!([
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"},
        {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"},
        {"type": "PodResizePending", "status": "True", "reason": "Infeasible"},
        {"type": "example.test/Ready", "status": "True"},
    ]);
    let optional = json!({
        "phase": one_of(rng, &["Running", "Running", "Failed"]),
        "conditions": some_of(rng, conditions),
        "containerStatuses": [held],
        "initContainerStatuses": [{"name": "proxy", "resources": {"requests": {"cpu": "20m"}}}],
        "resources": {"requests": {"cpu": "3500m"}},
        "allocatedResources": {"cpu": "3600m"},
    });
    let mut status = some_of(rng, optional);
    match rng.u8(..4) {
        0 => spec["schedulingGates"] = json!([{"name": "example.test/hold"}]),
        1 => status["nominatedNodeName"] = "a".into(),
        _ => spec["nodeName"] = "a".into(),
    }
    object("Pod", name).with(json!({"spec": spec, "status": status}))
}

fn any_node(rng: &mut Rng, name: &str) -> Value {
    let taints = json!([
        {"key": "spot", "value": "yes", "effect": "NoSchedule"},
        {"key": "slow", "effect": "PreferNoSchedule"},
    ]);
    let spec = json!({"unschedulable": true, "taints": some_of(rng, taints)});
    let ready = one_of(rng, &["True", "Unknown"]);
    node(name, "3920m", "16Gi").with(json!({"spec": some_of(rng, spec), "status": {
        "capacity": {"example.test/gpu": "2"},
        "conditions": [{"type": "MemoryPressure", "status": "True"}, {"type": "Ready", "status": ready}],
    }}))
}

fn workloads(rng: &mut Rng, name: &str) -> [Value; 3] {
    let spec = template_spec(rng);
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    let conditions = json!([
        {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota: a", "lastTransitionTime": TIME},
        {"type": "Progressing", "status": "True", "message": "ReplicaSet \"web-1\" is progressing."},
    ]);
    let status = json!({"observedGeneration": rng.u32(..2), "replicas": 3, "updatedReplicas": rng.u32(..4), "conditions": some_of(rng, conditions)});
    let deployment = deployment(name, &template)
        .with(json!({"spec": {"replicas": rng.u32(..4)}, "status": status}));
    let daemon_set = object("DaemonSet", name).with(json!({
        "spec": {"selector": deployment["spec"]["selector"], "template": template},
        "status": {"observedGeneration": rng.u32(..2), "currentNumberScheduled": 1, "updatedNumberScheduled": rng.u32(..2)},
    }));
    let active = json!({"type": "ScalingActive", "status": one_of(rng, &["True", "False"]), "reason": "NoMetrics"});
    let target = json!({"apiVersion": "apps/v1", "kind": one_of(rng, &["Deployment", "StatefulSet"]), "name": name});
    let hpa = object("HorizontalPodAutoscaler", name).with(json!({
        "spec": {"scaleTargetRef": target, "minReplicas": rng.u32(1..3), "maxReplicas": rng.u32(3..1000)},
        "status": {"conditions": [active]},
    }));
    [deployment, daemon_set, hpa]
}

/// Each with the status that it is to get.
pub fn one_of_each_kind(rng: &mut Rng, name: &str) -> Vec<Value> {
    let mut objects = vec![pod(rng, name), any_node(rng, name)];
    objects.extend(workloads(rng, name));
    objects.into_iter().map(|object| object.with(json!({"metadata": metadata(rng)}))).collect()
}
