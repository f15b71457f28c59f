//! Objects of the size and make-up that a working cluster has.

use serde_json::{Value, json};

use super::stored::{NODE, NUMBER, uid};
use test_support::{OPT_IN, Object, object, replica_labels};

pub const RUNTIME_CLASS: &str = "autofission-runtime";
pub const RUNTIME_PRIORITY: i32 = -100;
const TIME: &str = "2026-01-05T09:30:02Z";

/// Opted in by label, which the peer reads too.
pub fn function(name: &str, environment: &str) -> Value {
    test_support::unmanaged_function(name, environment).with(json!({
        "metadata": {"labels": {OPT_IN: "true"}},
        "spec": {"concurrency": 500, "functionTimeout": 60, "idletimeout": 120, "requestsPerPod": 1},
    }))
}

pub fn node(name: &str, number: usize) -> Value {
    let (cpu, memory) = [("15890m", "62Gi"), ("15890m", "30Gi"), ("31850m", "124Gi")][number % 3];
    let condition = |kind: &str| {
        let status = if kind == "Ready" { "True" } else { "False" };
        json!({
            "type": kind, "status": status, "reason": format!("Kubelet{kind}"),
            "lastHeartbeatTime": TIME, "lastTransitionTime": TIME,
        })
    };
    let image = |n| json!({"names": [digest(&format!("service-{n}"))], "sizeBytes": 84_000_000});
    test_support::node(name, cpu, memory).with(json!({
        "metadata": {"labels": {
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": format!("type-{}", number % 3),
            "topology.kubernetes.io/region": "north",
            "topology.kubernetes.io/zone": format!("north-{}", number / 3 % 3),
        }},
        "spec": {"providerID": format!("example://{}", uid(name))},
        "status": {
            "conditions": (["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition)),
            "images": (number..number + 12).map(image).collect::<Vec<_>>(),
        },
    }))
}

/// Every tenth is a StatefulSet, each of whose Pods has labels of its own.
pub fn service(name: &str, number: usize) -> Value {
    let cpu = 50 + number % 17 * 25;
    let memory = 128 + number % 23 * 48;
    let container = container("app", &format!("{cpu}m"), &format!("{memory}Mi"));
    let labels = json!({
        "app.kubernetes.io/name": name,
        "app.kubernetes.io/version": format!("1.{}.0", number % 40),
        "app.kubernetes.io/managed-by": "Helm",
    });
    let own = if number.is_multiple_of(10) {
        json!({"statefulset.kubernetes.io/pod-name": format!("{name}-{NUMBER}")})
    } else {
        json!({"pod-template-hash": uid(name)[..8]})
    };
    pod(name, &labels.with(own), &[container])
}

pub fn daemon(name: &str, port: u16) -> Value {
    let ports = json!([{"containerPort": port, "hostPort": port, "protocol": "TCP"}]);
    let container = container(name, "50m", "64Mi").with(json!({"ports": ports}));
    let field = json!({"key": "metadata.name", "operator": "In", "values": [NODE]});
    pod(name, &json!({"app.kubernetes.io/name": name}), &[container]).with(json!({
        "spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchFields": [field]}],
        }}}},
    }))
}

pub fn replica(function: &Value) -> Value {
    let cpu = function.text("/spec/resources/requests/cpu");
    let memory = function.text("/spec/resources/requests/memory");
    let main = container(function.text("/spec/environment/name"), cpu, memory);
    let containers = [main, test_support::container("fetcher", "10m", "16Mi")];
    pod(&format!("newdeploy-{}", function.name()), &replica_labels(function), &containers)
        .with(json!({"spec": {"priorityClassName": RUNTIME_CLASS, "priority": RUNTIME_PRIORITY}}))
        .with(json!({"spec": {"preemptionPolicy": "Never"}}))
}

pub fn companions(function: &Value, replica: &Value, replicas: usize) -> [Value; 2] {
    let name = format!("newdeploy-{}", function.name());
    let labels = replica_labels(function);
    let spec = replica["spec"].clone().with(json!({"nodeName": null, "priority": null}));
    let deployment =
        test_support::deployment(&name, &json!({"metadata": {"labels": labels}, "spec": spec}));
    let hpa = object("HorizontalPodAutoscaler", &name).with(json!({
        "metadata": {"labels": labels},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": function.max_scale(),
        },
    }));
    [deployment.with(json!({"spec": {"replicas": replicas}})), hpa]
}

/// A `hopeless` one is larger than any node, and the scheduler has said so.
pub fn unbound(mut pod: Value, hopeless: bool) -> Value {
    pod["status"] = json!({"phase": "Pending"});
    if hopeless {
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "40".into();
        pod["status"]["conditions"] =
            json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
    }
    pod
}

fn digest(name: &str) -> String {
    format!("registry.example.test/{name}@sha256:{}", uid(name).replace('-', "").repeat(2))
}

fn container(name: &str, cpu: &str, memory: &str) -> Value {
    test_support::container(name, cpu, memory).with(json!({
        "imagePullPolicy": "IfNotPresent",
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
        "env": [
            {"name": "LOG_LEVEL", "value": "info"},
            {"name": "DATABASE_URL", "value": "postgres://database.example.test:5432/main"},
        ],
        "resources": {"limits": {"memory": memory}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/settings", "readOnly": true}],
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }))
}

/// Running, on the node of its mould.
fn pod(name: &str, labels: &Value, containers: &[Value]) -> Value {
    let toleration = |key: &str| {
        let key = format!("node.kubernetes.io/{key}");
        json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300})
    };
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": TIME});
    let conditions =
        ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    let status = |container: &Value| {
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": digest(name),
            "containerID": format!("containerd://{}", uid(name).replace('-', "").repeat(2)),
            "ready": true,
            "started": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": TIME}},
            "resources": container["resources"],
            "allocatedResources": container["resources"]["requests"],
        })
    };
    object("Pod", &format!("{name}-{}-{NUMBER}", &uid(name)[..8])).with(json!({
        "metadata": {
            "labels": labels,
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
            "ownerReferences": [{
                "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid(name),
                "controller": true,
            }],
        },
        "spec": {
            "nodeName": NODE,
            "containers": containers,
            "volumes": [{"name": "settings", "configMap": {"name": name, "defaultMode": 420}}],
            "tolerations": (["not-ready", "unreachable"].map(toleration)),
            "dnsPolicy": "ClusterFirst",
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "preemptionPolicy": "PreemptLowerPriority",
            "priority": 0,
            "terminationGracePeriodSeconds": 30,
        },
        "status": {
            "phase": "Running",
            "conditions": conditions.map(condition),
            "containerStatuses": containers.iter().map(status).collect::<Vec<_>>(),
            "hostIP": "192.0.2.10",
            "podIP": "198.51.100.20",
            "startTime": TIME,
        },
    }))
}
