//! Any Pod but a surplus replica is owed room.

use std::time::Instant;

use serde_json::{Value, json};

use super::{cluster, hello, service, template};
use crate::closed_loop::{
    install::Chart,
    rig::{Rig, full, small},
};
use test_support::{Object, bare_environment, eventually, node, object, priority_class};

fn add_quota(rig: &Rig, namespace: &str, cpu: &str) {
    let hard = json!({"spec": {"hard": {"requests.cpu": cpu}}});
    let quota = rig.api.create(&object("ResourceQuota", "cpu").in_namespace(namespace).with(hard));
    eventually("the quota's status", || rig.api.get(&quota)["status"]["used"].is_object());
}

fn workload(kind: &str, name: &str, spec: Value) -> Value {
    let common =
        json!({"selector": {"matchLabels": {"app": name}}, "template": template(name, "500m")});
    object(kind, name).with(json!({"spec": common.with(spec)}))
}

#[test]
fn a_full_quota_gives_way_to_every_kind_of_workload() {
    let rig = Rig::with_chart(&[node("a", "16", "16Gi")], &Chart::default());
    add_quota(&rig, "default", "4");
    rig.api.create(&workload("StatefulSet", "db", json!({"replicas": 2})));
    rig.app_runs("db", 2);
    rig.deploy(&hello());
    rig.fill("hello", 6);

    let restart = Instant::now();
    for name in ["db-0", "db-1"] {
        rig.api.delete(&object("Pod", name));
    }
    eventually("both to return", || {
        rig.kubelet.history("app", "db").iter().filter(|pod| pod.started > Some(restart)).count()
            == 2
    });
    assert_eq!(rig.ended_since("hello", restart).len(), 0, "their room was kept");

    let once = json!({"selector": null, "template": {"spec": {"restartPolicy": "Never"}}});
    for (kind, name, spec) in [
        ("Job", "report", once),
        ("DaemonSet", "agent", json!({})),
        ("ReplicaSet", "canary", json!({})),
    ] {
        rig.api.create(&workload(kind, name, spec));
        rig.app_runs(name, 1);
    }
    rig.reaches(&[("hello", full(3))]);
    assert_eq!(rig.ended_since("hello", restart).len(), 3);
}

/// The replicas hold the quota, and too little of the node.
#[test]
fn a_full_quota_gives_way_to_a_pod_that_has_to_preempt_another_teams() {
    let rig = Rig::with_chart(&[node("a", "4", "16Gi")], &Chart::default());
    rig.api.create(&object("Namespace", "other"));
    rig.api.create(&object("ServiceAccount", "default").in_namespace("other"));
    rig.api.create(&service("batch", "2500m", 1).in_namespace("other"));
    rig.app_runs("batch", 1);
    add_quota(&rig, "default", "2500m");
    rig.deploy(&hello());
    rig.fill("hello", 3);

    let preempting = json!({"preemptionPolicy": "PreemptLowerPriority"});
    rig.api.create(&priority_class("urgent", 1000).with(preempting));
    let class = json!({"spec": {"template": {"spec": {"priorityClassName": "urgent"}}}});
    rig.api.create(&service("urgent", "2", 1).with(class));
    rig.app_runs("urgent", 1);
    rig.reaches(&[("hello", full(1))]);
}

#[test]
fn a_replica_that_is_replaced_in_a_full_quota_ends_no_other() {
    let rig = Rig::with_chart(&[node("a", "64", "64Gi")], &Chart::default());
    let names: Vec<_> = (0..8).map(|index| format!("team-{index}")).collect();
    for name in &names {
        rig.api.create(&object("Namespace", name));
        rig.api.create(&object("ServiceAccount", "default").in_namespace(name));
        add_quota(&rig, name, "2");
        let environment = json!({"spec": {"environment": {"namespace": name}}});
        rig.deploy_in(
            &small(name).in_namespace(name).with(environment),
            &bare_environment(name).in_namespace(name),
        );
        rig.set_busy(name, true);
    }
    let all_full: Vec<_> = names.iter().map(|name| (name.as_str(), full(4))).collect();
    rig.reaches(&all_full);

    let deletion = Instant::now();
    for name in &names {
        rig.executor.take_max_scales(name);
        rig.api.delete(&rig.pods(name)[0]);
    }
    rig.settles(&all_full);
    for name in &names {
        assert_eq!(rig.executor.take_max_scales(name), [4], "{name}");
        assert_eq!(rig.ended_since(name, deletion).len(), 1, "{name}");
    }
}

#[test]
fn a_pod_below_the_surplus_class_starts() {
    let rig = cluster();
    rig.deploy(&hello());
    rig.fill("hello", 8);
    rig.api.create(&priority_class("batch", -100));
    let class = json!({"spec": {"template": {"spec": {"priorityClassName": "batch"}}}});
    rig.api.create(&service("batch", "1", 1).with(class));
    rig.app_runs("batch", 1);
    rig.reaches(&[("hello", full(6))]);
}

#[test]
fn a_second_busy_function_gets_its_share() {
    let rig = cluster();
    rig.deploy(&hello());
    rig.fill("hello", 8);
    rig.deploy(&small("second").with_max_scale(8));
    rig.set_busy("second", true);
    rig.reaches(&[("hello", full(4)), ("second", full(4))]);
}
