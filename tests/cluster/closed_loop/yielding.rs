//! One busy Function, and the rest of the cluster.

use std::time::Instant;

use serde_json::{Value, json};

use super::rig::{EAGER, Rig, Standing, environment_with_grace, full, nodes, small};
use test_support::{Object, eventually, eventually_eq, object, pod, priority_class};

/// `hello` has all 16 places on the nodes `a` and `b`.
fn filled(flags: &[&str]) -> Rig {
    filled_with_grace(flags, 0)
}

fn filled_with_grace(flags: &[&str], seconds: u32) -> Rig {
    let rig = Rig::start(&nodes(&["a", "b"]), flags);
    rig.api.create(&priority_class("patient", 0));
    rig.deploy_in(&small("hello"), &environment_with_grace("hello", seconds));
    rig.set_busy("hello", true);
    rig.reaches(&[("hello", full(16))]);
    rig
}

/// A Pod that outranks the replicas and does not preempt them.
fn patient(name: &str, cpu: &str) -> Value {
    pod(name, cpu, "64Mi").with(json!({"spec": {"priorityClassName": "patient"}}))
}

fn wait_until_running(rig: &Rig, pod: &Value) {
    eventually("the Pod to run", || rig.api.get(pod)["status"]["phase"] == "Running");
}

/// The victims have a grace period, because only a terminating victim keeps the scheduler from
/// preempting again when it retries the service before it has seen the last of them go.
#[test]
fn replicas_fill_the_cluster_a_service_preempts_them_and_the_ceiling_comes_back() {
    let rig = filled_with_grace(&EAGER, 2);
    rig.settles(&[("hello", full(16))]);
    assert_eq!(rig.reversals("hello"), 0);

    let before = rig.pod_names("hello");
    let arrival = Instant::now();
    let web = rig.api.create(&pod("web", "3", "1Gi"));
    wait_until_running(&rig, &web);
    rig.settles(&[("hello", full(10))]);
    let ended = rig.ended_since("hello", arrival);
    assert_eq!(ended.len(), 6, "the service needs six to end: {ended:#?}");
    assert!(rig.pod_names("hello").is_subset(&before), "a replica was replaced");
    assert_eq!(rig.reversals("hello"), 0);

    rig.api.delete(&web);
    rig.reaches(&[("hello", full(16))]);
}

#[test]
fn services_that_do_not_preempt_get_their_room_as_the_ceiling_yields() {
    let rig = filled(&EAGER);
    let services = rig.api.load(&["x", "y", "z"].map(|name| patient(name, "500m")));
    for service in &services {
        wait_until_running(&rig, service);
    }
    rig.settles(&[("hello", full(13))]);
    assert_eq!(rig.reversals("hello"), 0);

    for service in &services {
        rig.api.delete(service);
    }
    rig.reaches(&[("hello", full(16))]);
}

#[test]
fn a_short_job_kills_nothing() {
    let rig = filled(&["--yield-seconds=60"]);
    let before = rig.pod_names("hello");
    let job = rig.api.create(&patient("job", "2"));
    eventually_eq("the calculated ceiling", Some(12), || rig.calculated("hello"));
    rig.api.delete(&job);

    rig.settles(&[("hello", full(16))]);
    assert_eq!(rig.pod_names("hello"), before);
}

#[test]
fn a_drain_kills_only_what_it_evicts() {
    let rig = filled(&EAGER);
    let before = rig.pod_names("hello");
    let cordon = |on| rig.api.patch(&object("Node", "b"), &json!({"spec": {"unschedulable": on}}));
    cordon(true);
    rig.settles(&[("hello", full(16))]);
    assert_eq!(rig.pod_names("hello"), before);

    let mut left = before;
    let mut doomed = rig.pods("hello");
    doomed.retain(|pod| pod["spec"]["nodeName"] == "b");
    for (batch, ceiling) in doomed.chunks(4).zip([12, 8]) {
        for pod in batch {
            rig.api.delete(pod);
            left.remove(pod.name());
        }
        rig.reaches(&[("hello", full(ceiling))]);
        assert_eq!(rig.pod_names("hello"), left);
    }

    cordon(false);
    rig.reaches(&[("hello", full(16))]);
}

#[test]
fn burst_leaves_that_many_pending_until_a_node_is_added() {
    let rig = Rig::start(&nodes(&["a"]), &EAGER);
    rig.deploy(&small("hello").annotated("burst", "3").annotated("max-scale", "14"));
    rig.set_busy("hello", true);
    rig.settles(&[("hello", Standing { ceiling: 11, running: 8, pending: 3 })]);

    let before = rig.pod_names("hello");
    rig.api.load(&nodes(&["b"]));
    rig.reaches(&[("hello", full(14))]);
    assert!(rig.pod_names("hello").is_superset(&before));
    assert_eq!(rig.function("hello").annotation("limited-by"), "max-scale");
}
