//! A random cluster around one Function.

use serde_json::{Value, json};

use super::dice::Dice;
use super::rules::{self, HOSTNAME, OTHER};
use super::workload::Workload;
use test_support::{Object, container, node, object, pod, priority_class};

pub struct World {
    pub dice: Dice,
    /// Where the replicas run. The API server caches a namespace's LimitRanges and quotas, so a
    /// cluster with either has a namespace of its own.
    pub namespace: String,
    pub limit_range: Option<Value>,
    pub quotas: Vec<Value>,
    pub nodes: Vec<Value>,
    pub bound: Vec<Value>,
    pub nominee: Option<Value>,
    /// By falling priority.
    pub waiting: Vec<Value>,
    pub workload: Workload,
    /// The replicas that are started before Autofission is asked.
    pub running: usize,
}

/// What all clusters share.
pub fn fixtures() -> Vec<Value> {
    let runtime =
        |name, rest| object("RuntimeClass", name).with(json!({"handler": name})).with(rest);
    vec![
        object("Namespace", "plain"),
        object("Namespace", OTHER).with(json!({"metadata": {"labels": {"team": "b"}}})),
        priority_class("low", -10),
        priority_class("high", 1000),
        priority_class("top", 2000),
        runtime("heavy", json!({"overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}})),
        runtime(
            "fenced",
            json!({
                "overhead": {"podFixed": {"cpu": "1m"}},
                "scheduling": {
                    "nodeSelector": {"pool": "a"},
                    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
                },
            }),
        ),
    ]
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let limited = dice.mixes("LimitRange", 20);
        let rationed = dice.mixes("quota", 25);
        let namespace = if limited || rationed { format!("seed-{seed}") } else { "plain".into() };
        let limit_range = limited.then(|| limit_range(&mut dice).in_namespace(&namespace));
        let quotas = (0..if rationed { dice.between(1, 2) } else { 0 })
            .map(|number| quota(&mut dice, number).in_namespace(&namespace))
            .collect();
        let nodes: Vec<_> =
            (0..dice.between(3, 5)).map(|number| any_node(&mut dice, number)).collect();
        let all_ready = !dice.features.contains("node not Ready");
        let workload = Workload::new(&mut dice, &namespace, all_ready);
        // A replica that stays Pending cannot be taken out of a quota here, and would race the
        // waiting Pod that it is drawn to.
        let racy = rationed && dice.features.contains("Pod affinity");
        let running = if !racy && dice.mixes("own replicas", 40) { dice.between(1, 4) } else { 0 };

        let bound =
            (0..dice.between(0, 5)).map(|number| bound_pod(&mut dice, number, &namespace, &nodes));
        let bound: Vec<_> = bound.collect();
        // The first node is always Ready.
        let empty = running == 0 && bound.iter().all(|pod| pod["spec"]["nodeName"] != "n0");
        let nominee = dice.mixes("nominated Pod", 15).then(|| nominee(&mut dice, empty));
        let count = if dice.mixes("waiting Pods", 35) { dice.between(1, 3) } else { 0 };
        let mut waiting: Vec<_> = (0..count)
            .map(|number| waiting_pod(&mut dice, number, &namespace, all_ready))
            .collect();
        let rank = |pod: &Value| {
            ["high", "", "low"].iter().position(|c| *c == pod.text("/spec/priorityClassName"))
        };
        waiting.sort_by_key(rank);
        Self {
            dice,
            namespace,
            limit_range,
            quotas,
            nodes,
            bound,
            nominee,
            waiting,
            workload,
            running,
        }
    }
}

fn any_node(dice: &mut Dice, number: usize) -> Value {
    let gpus = dice.pick(&[None, Some("1"), Some("2"), Some("4")]);
    let room = json!({
        "cpu": dice.pick(&["1", "2", "2500m", "2999m", "3", "4"]),
        "memory": dice.pick(&["1Gi", "2G", "2Gi", "4Gi", "8Gi"]),
        "pods": dice.pick(&["2", "4", "110", "110", "110"]),
        "ephemeral-storage": dice.pick(&["2G", "3Gi", "100Gi"]),
        "hugepages-2Mi": dice.pick(&[None, Some("8Mi"), Some("14Mi"), Some("64Mi")]),
        "example.test/gpu": gpus,
    });
    let labels = json!({
        "zone": dice.pick(&[Some("z0"), Some("z0"), Some("z1"), Some("z1"), Some("z2"), None]),
        "rack": dice.pick(&[Some("r0"), Some("r0"), Some("r1"), Some("r1"), Some("r2"), None]),
        "pool": dice.pick(&[Some("a"), Some("a"), Some("a"), Some("b"), None]),
        "generation": dice.pick(&[Some("2"), Some("3"), Some("9"), Some("10"), Some("new"), None]),
        "gpu": gpus,
    });
    let node = node(&format!("n{number}"), "1", "1").with(json!({
        "metadata": {"labels": labels},
        "status": {"capacity": room, "allocatable": room},
    }));
    let taint = |key, value, effect| json!({"spec": {"taints": [{"key": key, "value": value, "effect": effect}]}});
    if number > 0 && dice.mixes("node not Ready", 5) {
        let status = json!({"conditions": [{"type": "Ready", "status": "False"}]});
        node.with(json!({"status": status})).with(taint(
            "node.kubernetes.io/not-ready",
            "",
            "NoSchedule",
        ))
    } else if dice.mixes("cordon", 7) {
        node.with(json!({"spec": {"unschedulable": true}}))
    } else if dice.mixes("taint", 20) {
        let effect = dice.pick(&["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]);
        node.with(taint(dice.pick(&["dedicated", "spot"]), dice.pick(&["a", "b"]), effect))
    } else {
        node
    }
}

fn limit_range(dice: &mut Dice) -> Value {
    let defaults = json!({"type": "Container"}).with(dice.pick(&[
        json!({"defaultRequest": {"cpu": "125m", "memory": "200Mi"}}),
        json!({"default": {"cpu": "1", "memory": "1Gi"}}),
        json!({"max": {"cpu": "1500m", "memory": "2Gi"}, "defaultRequest": {"cpu": "300m", "memory": "64Mi"}}),
        json!({"min": {"cpu": "10m", "memory": "16Mi"}, "default": {"ephemeral-storage": "500Mi"}}),
    ]));
    let bounds = dice.pick(&[
        json!({"type": "Pod", "min": {"cpu": "500m"}}),
        json!({"type": "Pod", "max": {"memory": "2200Mi"}}),
        json!({"type": "Pod", "maxLimitRequestRatio": {"cpu": "3"}}),
    ]);
    let limits = if dice.chance(25) { json!([defaults, bounds]) } else { json!([defaults]) };
    object("LimitRange", "range").with(json!({"spec": {"limits": limits}}))
}

/// It starts unused, and the API server's own admission adds each Pod to its status.
fn quota(dice: &mut Dice, number: usize) -> Value {
    let mut hard = json!({});
    let mut used = json!({});
    let items = [
        ("pods", "4"),
        ("count/pods", "6"),
        ("cpu", "2500m"),
        ("requests.cpu", "4"),
        ("requests.memory", "1500Mi"),
        ("memory", "2G"),
        ("limits.cpu", "9"),
        ("limits.memory", "8Gi"),
        ("requests.ephemeral-storage", "3Gi"),
        ("hugepages-2Mi", "10Mi"),
        ("requests.example.test/gpu", "2"),
    ];
    let by_class = |operator, values: &[&str]| {
        let scope = json!({"scopeName": "PriorityClass", "operator": operator, "values": values});
        json!({"scopeSelector": {"matchExpressions": [scope]}})
    };
    let scopes = [
        json!({"scopes": ["NotTerminating", "NotBestEffort"]}),
        json!({"scopes": ["Terminating"]}),
        json!({"scopes": ["CrossNamespacePodAffinity"]}),
        by_class("In", &["low", "usual"]),
        by_class("NotIn", &["low"]),
        by_class("Exists", &[]),
        by_class("DoesNotExist", &[]),
    ];
    let narrowed = dice.mixes("quota scope", 40);
    for _ in 0..dice.between(1, 2) {
        // A scope allows only these.
        let (name, value) = dice.pick(if narrowed { &items[..8] } else { &items });
        hard[name] = value.into();
        used[name] = "0".into();
    }
    let spec = if narrowed { dice.pick(&scopes) } else { json!({}) };
    object("ResourceQuota", &format!("quota-{number}"))
        .with(json!({"spec": spec, "status": {"hard": hard, "used": used}}))
        .with(json!({"spec": {"hard": hard}}))
}

fn foreign_pod(dice: &mut Dice, name: &str, namespace: &str, apps: &[&str]) -> Value {
    let cpu = dice.pick(&["0", "1m", "100m", "250m", "500m", "0.5005", "1"]);
    let mut pod = pod(name, cpu, dice.pick(&["0", "100m", "64Mi", "300M", "512Mi"]))
        .in_namespace(dice.pick(&[namespace, namespace, OTHER]))
        .with(json!({"metadata": {"labels": {
            "app": dice.pick(apps),
            "tier": dice.pick(&[Some("x"), Some("y"), None]),
        }}}));
    let spec = &mut pod["spec"];
    if dice.chance(25) {
        spec["containers"][0]["resources"]["limits"] = dice.pick(&[
            json!({"example.test/gpu": "1"}),
            json!({"hugepages-2Mi": "4Mi"}),
            json!({"ephemeral-storage": "1Gi"}),
        ]);
    }
    if dice.chance(20) {
        spec["containers"][0]["ports"] = rules::host_port(dice);
    }
    if dice.mixes("neighbour with init containers", 15) {
        let sidecar = container("proxy", "200m", "32Mi")
            .with(json!({"restartPolicy": "Always", "ports": rules::host_port(dice)}));
        let init = container("init", "700m", "64Mi");
        spec["initContainers"] = dice.pick(&[json!([sidecar, init]), json!([init, sidecar])]);
    } else if dice.mixes("neighbour with Pod-level resources", 12) {
        spec["resources"] = dice.pick(&[
            json!({"requests": {"cpu": "1100m"}}),
            json!({"requests": {"memory": "900Mi"}, "limits": {"cpu": "2"}}),
        ]);
    }
    if dice.chance(8) {
        spec["runtimeClassName"] = "heavy".into();
    }
    if dice.mixes("neighbour with anti-affinity", 12) {
        spec["affinity"]["podAntiAffinity"] = rules::anti_affinity(dice, &["fn", "fn", "web"]);
    }
    pod
}

fn bound_pod(dice: &mut Dice, number: usize, namespace: &str, nodes: &[Value]) -> Value {
    let pod = foreign_pod(dice, &format!("bound-{number}"), namespace, &["db", "db", "web", "fn"])
        .on_node(dice.pick(nodes).name());
    if dice.mixes("finished Pod", 7) {
        pod.with(json!({"status": {"phase": dice.pick(&["Succeeded", "Failed"])}}))
    } else if dice.mixes("in-place resize", 15) {
        let mut size = || json!({"cpu": dice.pick(&["50m", "600m", "1100m"]), "memory": "64Mi"});
        let status = json!({"resources": {"requests": size()}, "allocatedResources": size()});
        let reason = dice.pick(&["Infeasible", "Deferred"]);
        let named = |name| status.clone().with(json!({"name": name}));
        let sidecars = pod["spec"].get("initContainers").map(|_| [named("proxy")]);
        // Apart from the quotas, whose status no controller would bring up to date.
        pod.in_namespace(OTHER).with(json!({"status": {
            "containerStatuses": [named("app")],
            "initContainerStatuses": sidecars,
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        }}))
    } else {
        pod
    }
}

/// It is free to go elsewhere only if its node is `empty`, and so sure to take it.
fn nominee(dice: &mut Dice, empty: bool) -> Value {
    pod("nominee", dice.pick(&["500m", "1"]), "64Mi").in_namespace(OTHER).with(json!({
        "spec": {
            "priorityClassName": "top",
            "tolerations": [{"operator": "Exists"}],
            "nodeSelector": (!empty).then(|| json!({HOSTNAME: "n0"})),
            "schedulingGates": [{"name": "example.test/nominating"}],
        },
        "status": {"nominatedNodeName": "n0"},
    }))
}

fn waiting_pod(dice: &mut Dice, number: usize, namespace: &str, all_ready: bool) -> Value {
    let mut pod = foreign_pod(dice, &format!("waiting-{number}"), namespace, &["web", "batch"]);
    let spec = &mut pod["spec"];
    spec["priorityClassName"] = dice.pick(&["high", "", "", "low"]).into();
    if dice.chance(40) {
        spec["nodeSelector"] = json!({HOSTNAME: dice.pick(&["n0", "n1"])});
    } else if dice.chance(30) {
        spec["affinity"]["nodeAffinity"] = rules::node_affinity(dice);
    }
    if dice.chance(40) {
        spec["tolerations"] = rules::tolerations(dice, all_ready).into();
    }
    if dice.chance(15) {
        spec["affinity"]["podAffinity"] = rules::pod_terms(dice, &["db"], &[HOSTNAME, "zone"]);
    }
    if dice.mixes("gated Pod", 10) {
        spec["schedulingGates"] = json!([{"name": "example.test/later"}]);
    }
    pod
}
