//! A random busy cluster: 8 to 40 nodes, and up to 200 waiting Pods of a few workloads.

use serde_json::{Value, json};

use crate::differential::dice::Dice;
use crate::differential::rules::{HOSTNAME, OTHER, REQUIRED};
use test_support::{Object, container, node, object, pod};

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const ZONE: &str = "topology.kubernetes.io/zone";
const ZONES: [&str; 3] = ["z0", "z1", "z2"];
/// Each has a ReplicaSet, whether or not its Pods name that as their owner.
const APPS: [&str; 6] = ["api", "cache", "db", "queue", "search", "web"];

pub struct Cluster {
    pub dice: Dice,
    pub nodes: Vec<Value>,
    pub bound: Vec<Value>,
    /// The scheduler turns these down, or they are not its own.
    pub stuck: Vec<Value>,
    /// By workload, in the order of their creation.
    pub waiting: Vec<Vec<Value>>,
    /// The replica's spec.
    pub replica: Value,
    /// The specs of the bound replicas of an older template.
    pub old_replicas: Vec<Value>,
}

/// What all clusters share: the ReplicaSets, and in each namespace a bound claim for each zone.
pub fn fixtures() -> Vec<Value> {
    let mut objects = Vec::new();
    for app in APPS {
        let labels = json!({"app": app});
        let spec = json!({"containers": [container("app", "0", "0")]});
        objects.push(object("ReplicaSet", app).in_namespace(OTHER).with(json!({"spec": {
            "replicas": 0,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        }})));
    }
    for namespace in ["default", OTHER] {
        objects.extend(ZONES.iter().flat_map(|zone| bound_claim(namespace, zone)));
    }
    objects
}

fn bound_claim(namespace: &str, zone: &str) -> [Value; 2] {
    let name = format!("{namespace}-{zone}");
    let volume = object("PersistentVolume", &name).with(json!({"spec": {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteMany"],
        "csi": {"driver": "disk.example.test", "volumeHandle": name},
        "claimRef": {"namespace": namespace, "name": zone},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [label_is(ZONE, zone)]}},
    }}));
    let claim = object("PersistentVolumeClaim", zone).in_namespace(namespace).with(json!({
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": "1Gi"}},
            "volumeName": name,
        },
        "status": {"phase": "Bound"},
    }));
    [volume, claim]
}

fn label_is(key: &str, value: &str) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]})
}

fn mounting(claim: &str) -> Value {
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}])
}

fn spread(app: &str, key: &str, max_skew: usize, when: &str) -> Value {
    let selector = json!({"matchLabels": {"app": app}});
    json!([{"maxSkew": max_skew, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": selector}])
}

fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

impl Cluster {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let nodes: Vec<_> =
            (0..dice.between(8, 40)).map(|number| any_node(&mut dice, number)).collect();
        let bound = (0..dice.between(0, nodes.len()))
            .map(|number| bound_pod(&mut dice, number, &nodes))
            .collect();
        let count = if dice.mixes("stuck Pods", 50) { dice.between(1, 6) } else { 0 };
        let stuck = (0..count).map(|number| stuck_pod(&mut dice, number)).collect();
        let waiting = waiting_pods(&mut dice, nodes.len());
        let replica = replica(&mut dice);
        let old_replicas = if dice.mixes("rollout", 25) {
            old_replicas(&mut dice, &replica, &nodes)
        } else {
            Vec::new()
        };
        Self { dice, nodes, bound, stuck, waiting, replica, old_replicas }
    }
}

fn any_node(dice: &mut Dice, number: usize) -> Value {
    let (cpu, memory) = dice.pick(&[
        ("2", "4Gi"),
        ("3920m", "7Gi"),
        ("4", "8Gi"),
        ("4", "16Gi"),
        ("7910m", "15Gi"),
    ]);
    let labels = json!({ZONE: ZONES[number % ZONES.len()], "pool": dice.pick(&["a", "a", "b"])});
    let node =
        node(&format!("n{number}"), cpu, memory).with(json!({"metadata": {"labels": labels}}));
    if !dice.chance(15) {
        return node;
    }
    let effect = dice.pick(&["NoSchedule", "PreferNoSchedule"]);
    node.with(json!({"spec": {"taints": [{"key": "dedicated", "effect": effect}]}}))
}

/// A Pod of this app, of any size.
fn pod_of(dice: &mut Dice, app: &str, name: &str) -> Value {
    let cpu = dice.pick(&["50m", "100m", "200m", "250m", "500m", "750m", "1"]);
    let mut pod = pod(name, cpu, dice.pick(&["64Mi", "256Mi", "512Mi", "1Gi", "1500Mi"]))
        .in_namespace(OTHER)
        .with(json!({"metadata": {"labels": {"app": app}}}));
    if dice.mixes("no requests", 4) {
        pod["spec"]["containers"][0]["resources"].take();
    }
    // Every second app has a controller, and so the default spread.
    if APPS.iter().step_by(2).any(|owned| *owned == app) {
        pod["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true,
        }]);
    }
    pod
}

fn bound_pod(dice: &mut Dice, number: usize, nodes: &[Value]) -> Value {
    let app = dice.pick(&APPS);
    pod_of(dice, app, &format!("bound-{number}")).on_node(dice.pick(nodes).name())
}

fn stuck_pod(dice: &mut Dice, number: usize) -> Value {
    let cause = dice.pick(&[
        json!({"volumes": mounting("missing")}),
        json!({"schedulerName": "absent"}),
        json!({"topologySpreadConstraints": spread("stuck", "no-such-key", 1, "DoNotSchedule")}),
    ]);
    let label = if cause.get("schedulerName").is_some() { "ignored" } else { "stuck" };
    pod(&format!("stuck-{number}"), dice.pick(&["1", "3"]), "1Gi")
        .in_namespace(OTHER)
        .with(json!({"metadata": {"labels": {label: "yes"}}, "spec": cause}))
}

/// Their names say nothing of the order in which the workloads come.
fn waiting_pods(dice: &mut Dice, nodes: usize) -> Vec<Vec<Value>> {
    let total = match dice.between(0, 9) {
        0 => return Vec::new(),
        1 => dice.between(1, 4),
        2..=7 => dice.between(5, 3 * nodes),
        _ => dice.between(nodes, 200),
    };
    let workloads = dice.between(1, APPS.len()).min(total);
    let mut apps = APPS.to_vec();
    let mut waiting = Vec::new();
    for _ in 0..workloads {
        let app = apps.remove(dice.between(0, apps.len() - 1));
        let template = pod_of(dice, app, app).with(json!({
            "metadata": {"labels": {"waits": "yes"}},
            "spec": waiting_rules(dice, app),
        }));
        let named = |number| json!({"metadata": {"name": format!("{app}-{number}")}});
        let pods = (0..total / workloads).map(|number| template.clone().with(named(number)));
        waiting.push(pods.collect());
    }
    waiting
}

fn waiting_rules(dice: &mut Dice, app: &str) -> Value {
    let mut spec = json!({"priorityClassName": dice.pick(&["high", "", "", "", "low"])});
    if dice.chance(30) {
        spec["tolerations"] = json!([{"key": "dedicated", "operator": "Exists"}]);
    }
    if dice.mixes("waiting: node selector", 12) {
        spec["nodeSelector"] = json!({"pool": dice.pick(&["a", "b"])});
    } else if dice.mixes("waiting: volume", 12) {
        spec["volumes"] = mounting(dice.pick(&ZONES));
    } else if dice.mixes("waiting: preferred nodes", 15) {
        let preference = dice.pick(&[label_is("pool", "b"), label_is(ZONE, "z0")]);
        let weight = dice.between(1, 100);
        spec["affinity"]["nodeAffinity"] =
            json!({PREFERRED: [{"weight": weight, "preference": preference}]});
    }
    let key = dice.pick(&[HOSTNAME, ZONE]);
    if dice.mixes("waiting: anti-affinity", 8) {
        spec["affinity"]["podAntiAffinity"] = json!({REQUIRED: [term(app, HOSTNAME)]});
    } else if dice.mixes("waiting: preferred anti-affinity", 15) {
        spec["affinity"]["podAntiAffinity"] =
            json!({PREFERRED: [{"weight": 100, "podAffinityTerm": term(app, key)}]});
    } else if dice.mixes("waiting: preferred affinity", 8) {
        spec["affinity"]["podAffinity"] =
            json!({PREFERRED: [{"weight": 50, "podAffinityTerm": term(dice.pick(&APPS), key)}]});
    } else if dice.mixes("waiting: spread", 25) {
        let when = dice.pick(&["DoNotSchedule", "ScheduleAnyway"]);
        spec["topologySpreadConstraints"] = spread(app, key, dice.between(1, 3), when);
    }
    spec
}

fn containers(cpu: &str, memory: &str) -> Value {
    json!([container("python", cpu, memory), container("fetcher", "10m", "16Mi")])
}

fn replica(dice: &mut Dice) -> Value {
    let cpu = dice.pick(&["740m", "990m", "990m", "1490m", "1990m"]);
    let mut spec =
        json!({"containers": containers(cpu, dice.pick(&["240Mi", "1008Mi", "2032Mi"]))});
    if dice.chance(30) {
        spec["tolerations"] = json!([{"key": "dedicated", "operator": "Exists"}]);
    }
    if dice.mixes("replica: node selector", 15) {
        spec["nodeSelector"] = json!({"pool": "a"});
    }
    if dice.mixes("replica: volume", 20) {
        spec["volumes"] = mounting(dice.pick(&ZONES));
    }
    if dice.mixes("replica: anti-affinity", 10) {
        spec["affinity"]["podAntiAffinity"] = json!({REQUIRED: [term("fn", HOSTNAME)]});
    } else if dice.mixes("replica: spread", 12) {
        spec["topologySpreadConstraints"] = spread("fn", ZONE, dice.between(1, 3), "DoNotSchedule");
    }
    spec
}

/// Of another size, and with a toleration. They run where a new one could: elsewhere they would
/// rightly be counted for as long as they run.
fn old_replicas(dice: &mut Dice, replica: &Value, nodes: &[Value]) -> Vec<Value> {
    let old = replica.clone().with(json!({
        "containers": containers(dice.pick(&["240m", "1240m"]), "240Mi"),
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    }));
    let untainted = nodes.iter().filter(|node| node["spec"].get("taints").is_none());
    // A claim is named after its volume's zone.
    let zone = replica.text("/volumes/0/persistentVolumeClaim/claimName");
    let open = untainted.filter(|node| {
        let labels = &node["metadata"]["labels"];
        labels["pool"] == "a" && (zone.is_empty() || labels[ZONE] == zone)
    });
    let on_node = |node: &Value| old.clone().with(json!({"nodeName": node.name()}));
    open.take(dice.between(1, 4)).map(on_node).collect()
}
