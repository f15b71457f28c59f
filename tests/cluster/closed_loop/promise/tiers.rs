//! A Function has max(1, `MinScale`) base replicas, and all its others give way.

use std::time::Instant;

use serde_json::{Value, json};

use super::{cluster, hello, service};
use crate::closed_loop::{install::Chart, rig::Rig};
use test_support::{Object, bare_environment, eventually, eventually_eq, object, priority_class};

fn opt_in() -> Value {
    json!({}).annotated("cluster-capacity", "true")
}

#[test]
fn the_replica_that_ran_at_the_opt_in_outlasts_a_burst_and_a_full_cluster() {
    let rig = cluster();
    rig.deploy(&hello().annotated("cluster-capacity", "false"));
    rig.executor.set_demand("hello", 1);
    rig.runs("hello", 1);
    let first = rig.pod_names("hello");
    rig.api.patch(&rig.function("hello"), &opt_in());
    rig.fill("hello", 8);
    rig.executor.set_demand("hello", 1);
    eventually_eq("what the scale-down leaves", first.clone(), || rig.pod_names("hello"));

    rig.api.create(&service("web", "500m", 8));
    rig.app_runs("web", 7);
    assert_eq!(rig.base("hello"), first);
}

#[test]
fn base_replicas_follow_min_scale_up_and_down() {
    let rig = cluster();
    rig.deploy(&hello().with_strategy(json!({"MinScale": 1})));
    rig.fill("hello", 8);
    let edited = Instant::now();
    let set_min_scale = |value: u32| {
        rig.api.patch(&rig.function("hello"), &json!({}).with_strategy(json!({"MinScale": value})))
    };
    set_min_scale(3);
    eventually_eq("the base replicas", 3, || rig.base("hello").len());
    assert_eq!(rig.ended_since("hello", edited).len(), 2);

    rig.api.create(&service("web", "500m", 6));
    rig.app_runs("web", 5);
    assert_eq!(rig.base("hello").len(), 3);

    set_min_scale(2);
    rig.app_runs("web", 6);
    assert_eq!(rig.base("hello").len(), 2);
}

#[test]
fn a_last_replica_that_is_surplus_ends_only_after_its_successor_is_ready() {
    let rig = cluster();
    rig.deploy(&hello());
    rig.executor.set_demand("hello", 2);
    rig.runs("hello", 2);
    // A scale-down ends an unready replica first, whatever its cost.
    let base = object("Pod", rig.base("hello").first().unwrap());
    rig.api.set_status(&base, &json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    eventually("the ReplicaSet to know", || {
        rig.api
            .list("ReplicaSet")
            .iter()
            .any(|set| set["status"]["replicas"] == 2 && set["status"]["readyReplicas"] == 1)
    });
    rig.executor.set_demand("hello", 1);
    eventually("only the surplus replica to be left", || rig.base("hello").is_empty());

    eventually("a base replica alone", || {
        rig.base("hello").len() == 1 && rig.running("hello").len() == 1
    });
    let history = rig.kubelet.history("functionName", "hello");
    let surplus = history.iter().find(|pod| pod.is_surplus()).unwrap();
    assert!(rig.running("hello")[0].started < surplus.ended, "{history:#?}");
}

#[test]
fn replicas_without_a_tier_give_way_without_waiting_for_their_grace() {
    let chart = Chart { values: json!({"controller": {"yieldSeconds": 600}}), ..Chart::default() };
    let rig = Rig::with_chart(&[test_support::node("a", "4", "8Gi")], &chart);
    rig.deploy_patient(
        &hello()
            .with_max_scale(8)
            .annotated("surplus-grace-seconds", "8")
            .annotated("cluster-capacity", "false"),
    );
    rig.fill("hello", 8);
    let opted_in = Instant::now();
    rig.api.patch(&rig.function("hello"), &opt_in());
    eventually_eq("the base replicas", 1, || rig.base("hello").len());

    rig.api.create(&service("web", "1", 1));
    rig.app_runs("web", 1);
    assert_eq!(rig.ended_since("hello", opted_in).len(), 2);
}

#[test]
fn a_surplus_replica_leaves_a_higher_class_and_keeps_a_lower_one() {
    let rig = cluster();
    let mut seen = Vec::new();
    for (name, value) in [("gold", 1000), ("lead", -100)] {
        rig.api.create(&priority_class(name, value));
        let podspec = json!({"containers": [], "priorityClassName": name});
        let environment =
            bare_environment(name).with(json!({"spec": {"runtime": {"podspec": podspec}}}));
        rig.deploy_in(&super::small(name), &environment);
        rig.executor.set_demand(name, 2);
        rig.runs(name, 2);
        seen.extend(rig.pods(name).iter().map(|pod| pod["spec"]["priority"].as_i64().unwrap()));
    }
    seen.sort_unstable();
    assert_eq!(seen, [-100, -100, -11, 1000]);

    rig.executor.set_demand("lead", 0);
    rig.fill("gold", 8);
    rig.api.create(&service("web", "500m", 7));
    rig.app_runs("web", 7);
}
