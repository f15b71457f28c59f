//! Builds one busy cluster, asks Autofission, and then lets the scheduler fill it.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::comparison::Comparison;
use crate::differential::bench::{Bench, is_bound};
use crate::differential::rules::OTHER;
use test_support::{Client, Object, deployment, environment, function, object, replica_labels};

pub fn run(bench: &Bench, seed: u64) -> Comparison {
    let api = bench.plane.api.clone();
    let cluster = Cluster::new(seed);
    api.load_concurrently(&cluster.nodes);
    api.load_concurrently(&cluster.bound);
    let function = function("hello", "python").with(json!({"metadata": {"labels": {"app": "fn"}}}));
    let mut created = api.load(&[environment("python", "490m", "240Mi"), function]);
    let labels = replica_labels(&created[1]);
    let template = json!({"metadata": {"labels": labels}, "spec": cluster.replica});
    let old = cluster.old_replicas.len();
    let status = json!({"observedGeneration": 1, "replicas": old, "updatedReplicas": 0});
    created.extend(api.load(&[deployment("hello", &template).with(json!({"status": status}))]));
    let old_replicas = api.load(&old_replicas(&cluster, &labels));
    bench.catch_up(seed);
    api.load(&cluster.stuck);
    bench.settled("stuck");

    let hold = bench.hold_queue();
    for workload in &cluster.waiting {
        api.load_concurrently(workload);
    }
    let explain = bench.plane.autofission().args(["explain", "hello", "-o", "json"]);
    let verdict: Value = serde_json::from_str(&explain.run().succeeds().stdout).unwrap();
    let capacity = verdict["capacity"].as_u64().unwrap_or_else(|| panic!("{seed}: {verdict:#}"));
    drop(hold);
    settle_waiting_pods(bench, &cluster);
    for replica in &old_replicas {
        api.delete(replica);
    }
    let placed = fill(bench, &template, capacity);

    clear(&api, &created);
    Comparison {
        seed,
        capacity,
        accuracy: verdict.text("/accuracy").to_owned(),
        placed,
        features: cluster.dice.features,
    }
}

fn old_replicas(cluster: &Cluster, labels: &Value) -> Vec<Value> {
    let mut pods = Vec::new();
    for (number, spec) in cluster.old_replicas.iter().enumerate() {
        let pod = object("Pod", &format!("old-{number}"));
        pods.push(pod.with(json!({"metadata": {"labels": labels}, "spec": spec})));
    }
    pods
}

/// Those that find no node are deleted, so that they do not race the replicas. A spread can open a
/// node later, so its Pods are made anew, which spares waiting for the scheduler's backoff.
fn settle_waiting_pods(bench: &Bench, cluster: &Cluster) {
    let api = &bench.plane.api;
    let unbound = format!(
        "/api/v1/namespaces/{OTHER}/pods?labelSelector=waits&fieldSelector=spec.nodeName%3D"
    );
    let mut bound_before = 0;
    loop {
        bench.settled("waits");
        api.request("DELETE", &unbound, &json!({"gracePeriodSeconds": 0})).ok();
        let bound = bench.settled("waits");
        let is_missing = |pod: &&Value| !bound.iter().any(|other| other.name() == pod.name());
        let is_spread = |pod: &&Value| pod["spec"].get("topologySpreadConstraints").is_some();
        let pods = cluster.waiting.iter().flatten();
        let again: Vec<_> = pods.filter(is_spread).filter(is_missing).cloned().collect();
        if again.is_empty() || bound.len() == bound_before {
            return;
        }
        bound_before = bound.len();
        api.load_concurrently(&again);
    }
}

/// Adds replicas until a round binds none, and returns how many are bound.
fn fill(bench: &Bench, template: &Value, expected: u64) -> u64 {
    let mut created = 0;
    let mut placed = 0;
    let mut step = expected.max(1);
    loop {
        let replica = |number| object("Pod", &format!("hello-{number}")).with(template.clone());
        let replicas: Vec<_> = (created..created + step).map(replica).collect();
        bench.plane.api.load_concurrently(&replicas);
        created += step;
        let bound = bench.settled("functionUid").into_iter().filter(is_bound).count() as u64;
        if bound == placed {
            return placed;
        }
        placed = bound;
        step = 2;
    }
}

fn clear(api: &Client, created: &[Value]) {
    let now = json!({"gracePeriodSeconds": 0});
    let collections = [
        "/api/v1/namespaces/default/pods".to_owned(),
        format!("/api/v1/namespaces/{OTHER}/pods"),
        "/api/v1/nodes?labelSelector=pool".to_owned(),
    ];
    std::thread::scope(|scope| {
        for collection in &collections {
            scope.spawn(|| api.request("DELETE", collection, &now).ok());
        }
    });
    for object in created {
        api.delete(object);
    }
}
