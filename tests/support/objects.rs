//! Builders for the objects that tests need, all in the namespace `default`. Adjust them with
//! [`Object::with`].

use std::path::Path;

use serde_json::{Value, json};

use super::kinds::Kind;

pub const PREFIX: &str = "autoscaling.fission.io/";
pub const OPT_IN: &str = "autoscaling.fission.io/cluster-capacity";

/// Reads and adjusts a Kubernetes object held as JSON.
pub trait Object: Sized {
    /// Applies a JSON merge patch: null removes a field, and a list replaces the old one.
    fn with(self, patch: Value) -> Self;
    /// The string at a JSON pointer, or an empty one.
    fn text(&self, pointer: &str) -> &str;
    /// A Function's `MaxScale`, or 0 without one.
    fn max_scale(&self) -> i64;

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        match self.text("/metadata/namespace") {
            "" => "default",
            namespace => namespace,
        }
    }

    fn version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    /// An annotation under [`PREFIX`], or an empty string.
    fn annotation(&self, key: &str) -> &str {
        self.text(&format!("/metadata/annotations/{}{key}", PREFIX.replace('/', "~1")))
    }

    /// Sets an annotation under [`PREFIX`].
    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {format!("{PREFIX}{key}"): value}}}))
    }

    fn in_namespace(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    /// Binds a Pod.
    fn on_node(self, node: &str) -> Self {
        self.with(json!({"spec": {"nodeName": node}}))
    }

    /// Merges into a Function's `ExecutionStrategy`.
    fn with_strategy(self, strategy: Value) -> Self {
        self.with(json!({"spec": {"InvokeStrategy": {"ExecutionStrategy": strategy}}}))
    }

    fn with_max_scale(self, max_scale: i64) -> Self {
        self.with_strategy(json!({"MaxScale": max_scale}))
    }

    /// Sets the requests of a Function or an Environment.
    fn requesting(self, cpu: &str, memory: &str) -> Self {
        self.with(json!({"spec": {"resources": requests(cpu, memory)}}))
    }
}

impl Object for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn max_scale(&self) -> i64 {
        self["spec"]["InvokeStrategy"]["ExecutionStrategy"]["MaxScale"].as_i64().unwrap_or_default()
    }
}

/// An object with nothing but its identity.
pub fn object(kind: &str, name: &str) -> Value {
    let kind = Kind::named(kind);
    let object =
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}});
    if kind.namespaced { object.in_namespace("default") } else { object }
}

pub fn requests(cpu: &str, memory: &str) -> Value {
    json!({"requests": {"cpu": cpu, "memory": memory}})
}

pub fn container(name: &str, cpu: &str, memory: &str) -> Value {
    json!({"name": name, "image": "example.test/app:1", "resources": requests(cpu, memory)})
}

/// A Ready node with 110 Pod slots.
pub fn node(name: &str, cpu: &str, memory: &str) -> Value {
    let room = json!({"cpu": cpu, "memory": memory, "pods": "110", "ephemeral-storage": "100Gi"});
    object("Node", name).with(json!({
        "metadata": {"labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }))
}

/// An unbound Pod.
pub fn pod(name: &str, cpu: &str, memory: &str) -> Value {
    object("Pod", name).with(json!({"spec": {"containers": [container("app", cpu, memory)]}}))
}

/// A PriorityClass that never preempts.
pub fn priority_class(name: &str, value: i32) -> Value {
    object("PriorityClass", name).with(json!({"value": value, "preemptionPolicy": "Never"}))
}

/// An Environment that requests nothing.
pub fn bare_environment(name: &str) -> Value {
    object("Environment", name)
        .with(json!({"spec": {"version": 3, "runtime": {"image": "example.test/env:1"}}}))
}

/// With the default fetcher, `490m` and `240Mi` make a replica of 500m and 256Mi.
pub fn environment(name: &str, cpu: &str, memory: &str) -> Value {
    bare_environment(name).requesting(cpu, memory)
}

/// A newdeploy Function that has not opted in, with `MinScale` 0 and `MaxScale` 1.
pub fn unmanaged_function(name: &str, environment: &str) -> Value {
    object("Function", name).with(json!({"spec": {
        "environment": {"name": environment, "namespace": "default"},
        "package": {"packageref": {"name": name, "namespace": "default"}},
        "resources": {},
        "InvokeStrategy": {
            "StrategyType": "execution",
            "ExecutionStrategy": {"ExecutorType": "newdeploy", "MinScale": 0, "MaxScale": 1},
        },
    }}))
}

/// The same, opted in by annotation.
pub fn function(name: &str, environment: &str) -> Value {
    unmanaged_function(name, environment).annotated("cluster-capacity", "true")
}

/// The labels that Fission gives the Deployment and Pods of a stored Function.
pub fn replica_labels(function: &Value) -> Value {
    let own = function["metadata"].get("labels").cloned().unwrap_or_else(|| json!({}));
    json!({
        "executorType": "newdeploy",
        "functionName": function.name(),
        "functionNamespace": function.namespace(),
        "functionUid": function["metadata"]["uid"],
        "environmentName": function["spec"]["environment"]["name"],
        "environmentNamespace": function["spec"]["environment"]["namespace"],
    })
    .with(own)
}

fn replica_template(function: &Value, cpu: &str, memory: &str) -> Value {
    let main = container(function.text("/spec/environment/name"), cpu, memory);
    json!({
        "metadata": {"labels": replica_labels(function)},
        "spec": {"containers": [main, container("fetcher", "10m", "16Mi")]},
    })
}

/// An unbound replica of a stored Function: a main container of this size, and the default fetcher.
pub fn replica(function: &Value, name: &str, cpu: &str, memory: &str) -> Value {
    object("Pod", name)
        .in_namespace(function.namespace())
        .with(replica_template(function, cpu, memory))
}

/// The Deployment that Fission makes for a stored Function, of one such [`replica`].
pub fn function_deployment(function: &Value, cpu: &str, memory: &str) -> Value {
    let name = format!("newdeploy-{}-{}", function.name(), function.namespace());
    deployment(&name, &replica_template(function, cpu, memory)).in_namespace(function.namespace())
}

/// A Deployment of one Pod, which has and selects the template's labels.
pub fn deployment(name: &str, template: &Value) -> Value {
    let labels = &template["metadata"]["labels"];
    object("Deployment", name).with(json!({
        "metadata": {"labels": labels},
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
    }))
}

/// Fission's executor in the namespace `fission`, with variables such as `FETCHER_MINCPU`.
pub fn executor(variables: &[(&str, &str)]) -> Value {
    let env: Vec<_> =
        variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let container = container("executor", "10m", "16Mi").with(json!({"env": env}));
    let template =
        json!({"metadata": {"labels": {"svc": "executor"}}, "spec": {"containers": [container]}});
    deployment("executor", &template).in_namespace("fission")
}

/// The documents of a YAML stream.
pub fn parse_yaml(text: &str) -> Vec<Value> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(text).expect("valid YAML");
    documents.retain(|document| !document.is_null());
    documents
}

pub fn read_yaml(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path);
    parse_yaml(&text.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display())))
}

/// The files of a directory that have this extension, in order. There must be some.
pub fn files_in(directory: &Path, extension: &str) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(directory)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", directory.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    assert!(!paths.is_empty(), "no .{extension} file in {}", directory.display());
    paths.sort();
    paths
}
