//! An order-dependent capacity is the lowest count that the scheduler can reach, and no lower.
//!
//! In each of these clusters one Pod's choice of node decides the count, so every choice is tried.

use serde_json::{Value, json};

use super::bench::{Bench, is_bound};
use test_support::{Object, environment, function, node, pod, replica};

/// The name, CPU, zone and rack of each. They hold 4, 4 and 2 replicas.
const NODES: [(&str, &str, &str, &str); 3] =
    [("a", "2", "z0", "r0"), ("b", "2400m", "z0", "r1"), ("c", "1300m", "z1", "r0")];
/// One more than the nodes hold.
const REPLICAS: usize = 11;

/// Returns the count for each node that the `waiting` Pod, or else the first replica, can take.
fn assert_capacity_is_lowest(affinity: &Value, waiting: Option<&Value>) -> Vec<usize> {
    let mut bench = Bench::start();
    let api = bench.plane.api.clone();
    for (name, cpu, zone, rack) in NODES {
        let labels = json!({"metadata": {"labels": {"zone": zone, "rack": rack}}});
        api.create(&node(name, cpu, "8Gi").with(labels));
    }
    let podspec = json!({"containers": [], "affinity": affinity});
    let runtime = json!({"spec": {"runtime": {"podspec": podspec}}});
    api.create(&environment("python", "490m", "240Mi").with(runtime));
    let hello = api.create(&function("hello", "python"));
    let new_replica = |number: usize| {
        replica(&hello, &format!("hello-{number}"), "490m", "240Mi")
            .with(json!({"spec": {"affinity": affinity}}))
    };
    bench.catch_up(0);

    bench.pause();
    let stored = waiting.map(|pod| api.create(pod));
    let explain = bench.plane.autofission().args(["explain", "hello", "-o", "json"]);
    let verdict: Value = serde_json::from_str(&explain.run().succeeds().stdout).unwrap();
    if let Some(pod) = &stored {
        api.delete(pod);
    }
    bench.resume();

    let mut counts = Vec::new();
    for (name, ..) in NODES {
        let first = waiting.cloned().unwrap_or_else(|| new_replica(0));
        let mut pods = vec![api.create(&first.on_node(name))];
        pods.extend((1..=REPLICAS).map(|number| api.create(&new_replica(number))));
        counts.push(bench.settled("functionUid").into_iter().filter(is_bound).count());
        for pod in pods.iter().rev() {
            api.delete(pod);
        }
    }
    assert_eq!(verdict["orderDependent"], true);
    assert_eq!(verdict["capacity"], *counts.iter().min().unwrap(), "of {counts:?}");
    counts
}

/// Required terms that select the Function's own replicas.
fn among_replicas(topology_keys: &[&str]) -> Value {
    let selector = json!({"matchLabels": {"functionName": "hello"}});
    let term = |key| json!({"labelSelector": selector, "topologyKey": key});
    let terms: Vec<_> = topology_keys.iter().map(term).collect();
    json!({"requiredDuringSchedulingIgnoredDuringExecution": terms})
}

#[test]
fn a_waiting_pod_is_charged_to_the_node_where_it_costs_most() {
    let waiting = pod("web", "700m", "64Mi");
    assert_eq!(assert_capacity_is_lowest(&Value::Null, Some(&waiting)), [8, 9, 9]);
}

#[test]
fn replicas_that_seek_each_other_get_the_smallest_zone() {
    let affinity = json!({"podAffinity": among_replicas(&["zone"])});
    assert_eq!(assert_capacity_is_lowest(&affinity, None), [8, 8, 2]);
}

#[test]
fn replicas_that_avoid_each_other_along_crossing_keys_get_the_worst_start() {
    let affinity = json!({"podAntiAffinity": among_replicas(&["zone", "rack"])});
    assert_eq!(assert_capacity_is_lowest(&affinity, None), [1, 2, 2]);
}
