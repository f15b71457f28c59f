//! An order-dependent capacity is the lowest count that the scheduler can reach, and no lower.
//!
//! In each of these clusters one Pod's choice of node decides the count, so every choice is tried.

use serde_json::{Value, json};

use super::bench::{Bench, is_bound};
use test_support::{Object, environment, function, node, replica};

/// The name, CPU, zone and rack of each. They hold 4, 4 and 2 replicas.
const NODES: [(&str, &str, &str, &str); 3] =
    [("a", "2", "z0", "r0"), ("b", "2400m", "z0", "r1"), ("c", "1300m", "z1", "r0")];
/// One more than the nodes hold.
const REPLICAS: usize = 11;

/// Returns the count for each node that the first replica can take.
fn assert_capacity_is_lowest(affinity: &Value) -> Vec<usize> {
    let bench = Bench::start();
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

    let explain = bench.plane.autofission().args(["explain", "hello", "-o", "json"]);
    let verdict: Value = serde_json::from_str(&explain.run().succeeds().stdout).unwrap();

    let mut counts = Vec::new();
    for (name, ..) in NODES {
        let mut pods = vec![api.create(&new_replica(0).on_node(name))];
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
fn replicas_that_seek_each_other_get_the_smallest_zone() {
    let affinity = json!({"podAffinity": among_replicas(&["zone"])});
    assert_eq!(assert_capacity_is_lowest(&affinity), [8, 8, 2]);
}

#[test]
fn replicas_that_avoid_each_other_along_crossing_keys_get_the_worst_start() {
    let affinity = json!({"podAntiAffinity": among_replicas(&["zone", "rack"])});
    assert_eq!(assert_capacity_is_lowest(&affinity), [1, 2, 2]);
}
