//! The objects that Fission 1.27 builds, cut to what decides where Pods run and requests go.

use serde_json::{Value, json};

use super::objects::{Object, container, deployment, object, replica_labels};

/// How many replicas the idle reaper leaves.
pub fn min_scale(function: &Value) -> i64 {
    function["spec"]["InvokeStrategy"]["ExecutionStrategy"]["MinScale"].as_i64().unwrap_or(0)
}

/// A stored Function's Deployment, at its `MinScale`. `patch` is the executor's Pod spec patch.
pub fn newdeploy(function: &Value, environment: &Value, patch: &Value) -> Value {
    let uid = function.text("/metadata/uid");
    let name = format!(
        "newdeploy-{}-{}-{}",
        function.name(),
        function.namespace(),
        &uid[uid.len() - 17..]
    );
    let resources = field(environment, "resources").with(field(function, "resources"));
    let labels =
        replica_labels(function).with(json!({"environmentUid": environment["metadata"]["uid"]}));
    let template =
        json!({"metadata": {"labels": labels}, "spec": pod_spec(environment, &resources, patch)});
    deployment(&name, &template).in_namespace(function.namespace()).with(json!({"spec": {
        "replicas": min_scale(function),
        "revisionHistoryLimit": 0,
        "strategy": {"rollingUpdate": {"maxSurge": "20%", "maxUnavailable": "20%"}},
    }}))
}

pub fn hpa(function: &Value, deployment: &Value) -> Value {
    let hpa = object("HorizontalPodAutoscaler", deployment.name());
    hpa.in_namespace(deployment.namespace()).with(json!({
        "metadata": {"labels": deployment["metadata"]["labels"]},
        "spec": {
            "scaleTargetRef":
                {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name()},
            "minReplicas": min_scale(function).max(1),
            "maxReplicas": function.max_scale(),
        },
    }))
}

pub fn service(deployment: &Value) -> Value {
    let labels = &deployment["metadata"]["labels"];
    object("Service", deployment.name()).in_namespace(deployment.namespace()).with(json!({
        "metadata": {"labels": labels},
        "spec": {"selector": labels, "ports": service_ports()},
    }))
}

pub fn service_ports() -> Value {
    json!([{"name": "http-env", "port": 80, "targetPort": 8888}])
}

/// The idle Pods that poolmgr keeps for a stored Environment.
pub fn pool(environment: &Value, patch: &Value) -> Value {
    let name = format!("poolmgr-{}-{}", environment.name(), environment.namespace());
    let template = json!({
        "metadata": {"labels": {
            "executorType": "poolmgr",
            "environmentName": environment.name(),
            "environmentNamespace": environment.namespace(),
            "environmentUid": environment["metadata"]["uid"],
            "managed": "true",
        }},
        "spec": pod_spec(environment, &field(environment, "resources"), patch),
    });
    let size = environment["spec"]["poolsize"].as_i64().unwrap_or(3);
    let pool = deployment(&name, &template).in_namespace(environment.namespace());
    pool.with(json!({"spec": {"replicas": size}}))
}

fn field(object: &Value, name: &str) -> Value {
    object["spec"].get(name).cloned().unwrap_or_else(|| json!({}))
}

/// Of the Environment's podspec, all but the containers is merged.
fn pod_spec(environment: &Value, resources: &Value, patch: &Value) -> Value {
    let grace = environment["spec"]["terminationGracePeriod"].as_i64().unwrap_or(0);
    let image = &environment["spec"]["runtime"]["image"];
    let ports = json!([{"name": "http-env", "containerPort": 8888}]);
    let mut containers = [
        json!({"name": environment.name(), "image": image, "resources": resources, "ports": ports}),
        container("fetcher", "10m", "16Mi").with(json!({
            "readinessProbe": {
                "httpGet": {"path": "/readiness-healthz", "port": 8000},
                "initialDelaySeconds": 1,
                "periodSeconds": 1,
                "failureThreshold": 30,
            },
            "livenessProbe": {
                "httpGet": {"path": "/healthz", "port": 8000},
                "initialDelaySeconds": 1,
                "periodSeconds": 5,
            },
        })),
    ];
    for container in &mut containers {
        container["volumeMounts"] = json!([{"name": "userfunc", "mountPath": "/userfunc"}]);
    }
    if grace > 0 {
        for container in &mut containers {
            container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": grace}}});
        }
    }
    if let Some(own) = environment.pointer("/spec/runtime/container") {
        containers[0] = containers[0].take().with(own.clone());
    }
    let podspec = environment.pointer("/spec/runtime/podspec").cloned();
    json!({
        "terminationGracePeriodSeconds": grace,
        "automountServiceAccountToken": false,
        "volumes": [{"name": "userfunc", "emptyDir": {}}],
    })
    .with(patch.clone())
    .with(podspec.unwrap_or_else(|| json!({})))
    .with(json!({"containers": containers}))
}
