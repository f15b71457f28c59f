//! The changes that decide how a replica ends: its grace, its `preStop` hooks and its drain.

use json_patch::PatchOperation;
use serde_json::{Value, json};

use super::review::{Container, Spec};
use crate::{
    admission::patch::{add, remove, rename},
    fission::FETCHER,
    model::{DRAIN_CONTAINER, DRAIN_PORT, PORT_NAME, RUNTIME_PORT},
};

/// The API server's default.
const DEFAULT_GRACE_SECONDS: i64 = 30;
/// In the volume that the drain and the runtime share.
const DIRECTORY: &str = "/autofission-drain";
const PROGRAM: &str = "/autofission-drain/autofission";
/// The image's own.
const USER: u32 = 65532;

/// What keeps the runtime alive for its last requests. `runtime` is its position in the Pod.
#[derive(Clone, Copy)]
pub(super) enum Ending<'a> {
    /// Whatever the Pod came with.
    Unchanged,
    Sleep {
        runtime: usize,
    },
    Drain {
        runtime: usize,
        image: &'a str,
    },
}

impl Spec {
    pub fn grace(&self) -> i64 {
        self.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS)
    }
}

pub(super) fn operations(spec: &Spec, grace: i64, ending: Ending) -> Vec<PatchOperation> {
    // The API server refuses a `postStart` sleep that is longer than the grace, too.
    let containers = spec.containers.iter().chain(&spec.init_containers);
    let hooks = containers.filter_map(|each| each.lifecycle.as_ref()?.post_start.as_ref());
    let grace = hooks.filter_map(|hook| Some(hook.sleep.as_ref()?.seconds)).fold(grace, i64::max);

    let mut operations = Vec::new();
    if grace != spec.grace() {
        operations.push(add(&["spec", "terminationGracePeriodSeconds"], grace.into()));
    }
    for (index, container) in spec.containers.iter().enumerate() {
        let path = ["spec", "containers", &index.to_string(), "lifecycle", "preStop"];
        let sleep = container.pre_stop_sleep();
        operations.extend(match ending {
            Ending::Drain { runtime, .. } if runtime == index => {
                Some(set_pre_stop(container, &path, wait_for_drain(spec)))
            }
            Ending::Drain { .. } if container.name == FETCHER => sleep.map(|_| remove(&path)),
            Ending::Sleep { runtime } if runtime == index && sleep != Some(grace) => {
                sleep_for(container, &path, grace)
            }
            _ => shorten_sleep(container, &path, grace),
        });
    }
    for (index, container) in spec.init_containers.iter().enumerate() {
        let path = ["spec", "initContainers", &index.to_string(), "lifecycle", "preStop"];
        operations.extend(shorten_sleep(container, &path, grace));
    }
    if let Ending::Drain { runtime, image } = ending {
        operations.extend(release_port_name(spec, runtime));
        operations.extend(probe_fetcher_only_at_start(spec));
        operations.extend(add_drain(spec, runtime, image));
    }
    operations
}

fn set_pre_stop(container: &Container, path: &[&str; 5], handler: Value) -> PatchOperation {
    match container.lifecycle {
        Some(_) => add(path, handler),
        None => add(&path[..4], Value::from_iter([("preStop", handler)])),
    }
}

/// The API server refuses a sleep that is longer than the grace.
fn shorten_sleep(container: &Container, path: &[&str; 5], grace: i64) -> Option<PatchOperation> {
    if container.pre_stop_sleep()? > grace { sleep_for(container, path, grace) } else { None }
}

/// A sleep keeps its form, and a hook that is no sleep stays.
fn sleep_for(container: &Container, path: &[&str; 5], seconds: i64) -> Option<PatchOperation> {
    let present = container.pre_stop();
    if present.is_some() && container.pre_stop_sleep().is_none() {
        return None;
    }
    // Before Kubernetes 1.33, a sleep of 0 is invalid.
    if seconds == 0 {
        return present.map(|_| remove(path));
    }
    let handler = match present.and_then(|handler| handler.exec.as_sleep()) {
        Some((program, _)) => json!({"exec": {"command": [program, seconds.to_string()]}}),
        None => json!({"sleep": {"seconds": seconds}}),
    };
    Some(set_pre_stop(container, path, handler))
}

fn wait_for_drain(spec: &Spec) -> Value {
    let address = format!("127.0.0.1:{DRAIN_PORT}");
    let mut command = vec![PROGRAM, "await-drain", &address];
    // Otherwise process 1 is not the runtime, but the sandbox's or the node's.
    if !spec.host_pid && !spec.share_process_namespace {
        command.push("--interrupt=1");
    }
    json!({"exec": {"command": command}})
}

/// The kubelet looks for a named port in the container itself, so probes get the number.
fn release_port_name(spec: &Spec, runtime: usize) -> Vec<PatchOperation> {
    let container = &spec.containers[runtime];
    let path = ["spec", "containers", &runtime.to_string()];
    let mut operations = Vec::new();
    for (index, port) in container.ports.iter().enumerate() {
        if port.name == PORT_NAME {
            operations.push(remove(&[&path[..], &["ports", &index.to_string(), "name"]].concat()));
        }
    }
    let post_start = container.lifecycle.as_ref().and_then(|each| each.post_start.as_ref());
    for (field, handler) in [
        (&["startupProbe"][..], container.startup_probe.as_ref()),
        (&["readinessProbe"], container.readiness_probe.as_ref()),
        (&["livenessProbe"], container.liveness_probe.as_ref()),
        (&["lifecycle", "postStart"], post_start),
    ] {
        let Some(handler) = handler else { continue };
        for (action, target) in [("httpGet", &handler.http_get), ("tcpSocket", &handler.tcp_socket)]
        {
            if target.port == PORT_NAME {
                let port = [&path[..], field, &[action, "port"]].concat();
                operations.push(add(&port, RUNTIME_PORT.into()));
            }
        }
    }
    operations
}

/// The fetcher is ready once it has loaded the code, and stays so. It now ends before the drain, and
/// the kubelet goes on with readiness probes: they would warn, and stop kube-proxy from falling back
/// on a last replica that still serves.
fn probe_fetcher_only_at_start(spec: &Spec) -> Vec<PatchOperation> {
    let is_probed = |each: &Container| {
        each.name == FETCHER && each.readiness_probe.is_some() && each.startup_probe.is_none()
    };
    let Some(index) = spec.containers.iter().position(is_probed) else { return Vec::new() };
    let index = index.to_string();
    let probe = ["spec", "containers", &index, "startupProbe"];
    vec![
        rename(&["spec", "containers", &index, "readinessProbe"], &probe),
        // As before, a slow start is waited for.
        add(&[&probe[..], &["failureThreshold"]].concat(), i32::MAX.into()),
        add(&[&probe[..], &["successThreshold"]].concat(), 1.into()),
    ]
}

fn add_drain(spec: &Spec, runtime: usize, image: &str) -> [PatchOperation; 3] {
    let fetcher = spec.containers.iter().find(|container| container.name == FETCHER);
    let mut drain = json!({
        "name": DRAIN_CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "args": [
            "drain",
            format!("--listen=[::]:{DRAIN_PORT}"),
            format!("--runtime=127.0.0.1:{RUNTIME_PORT}"),
            format!("--copy-to={PROGRAM}"),
        ],
        "ports": [{"name": PORT_NAME, "containerPort": DRAIN_PORT, "protocol": "TCP"}],
        "resources": fetcher.map(|fetcher| fetcher.resources.clone()).unwrap_or_default(),
        "volumeMounts": [{"name": DRAIN_CONTAINER, "mountPath": DIRECTORY}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    // Any other user will do, and OpenShift insists on its own.
    if spec.security_context.run_as_user == Some(0) {
        drain["securityContext"]["runAsUser"] = USER.into();
    }
    let volume = json!({"name": DRAIN_CONTAINER, "emptyDir": {}});
    let mount = json!({"name": DRAIN_CONTAINER, "mountPath": DIRECTORY, "readOnly": true});
    let mounts = ["spec", "containers", &runtime.to_string(), "volumeMounts"];
    [
        // Last, so that `kubectl logs` shows what it showed before.
        add(&["spec", "containers", "-"], drain),
        append(&["spec", "volumes"], spec.volumes.is_empty(), volume),
        append(&mounts, spec.containers[runtime].volume_mounts.is_empty(), mount),
    ]
}

/// An empty list may be missing.
fn append(list: &[&str], is_empty: bool, item: Value) -> PatchOperation {
    if is_empty { add(list, Value::Array(vec![item])) } else { add(&[list, &["-"]].concat(), item) }
}
