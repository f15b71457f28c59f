//! The view of the cluster is wrong, although every watch looks well.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::proxy::Proxy;
use crate::scene::{room_for, run_replicas, service};
use test_support::{
    ControlPlane, Daemon, Object, consistently, environment, eventually, eventually_eq, function,
    node, pod,
};

/// A Pod that waits for the room of six replicas, once the daemon has seen it.
fn claim(plane: &ControlPlane, daemon: &Daemon) -> Value {
    let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    let waiting = plane.api.create(&pod("checkout", "3", "64Mi"));
    plane.api.set_status(&waiting, &json!({"conditions": [failed]}));
    eventually_eq("claims", 1, || served_claims(daemon));
    waiting
}

fn served_claims(daemon: &Daemon) -> i64 {
    daemon.metrics().count("autofission_claims", &[("state", "served")])
}

#[test]
fn time_in_which_nothing_was_seen_ends_no_replica() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    run_replicas(&plane, &hello, 8);
    let proxy = Proxy::before(&plane);
    let mut daemon = proxy.autofission().arg("--yield-seconds=3").daemon();
    let max_scale = || plane.api.max_scale(&hello);
    eventually_eq("MaxScale", 8, max_scale);

    // The claim goes while the watch is silent.
    let waiting = claim(&plane, &daemon);
    proxy.hold_watches_of("/pods");
    plane.api.delete(&waiting);
    daemon.wait_for_log("the watch of pods is behind the cluster");
    proxy.mend();
    eventually_eq("claims", 0, || served_claims(&daemon));
    assert_eq!(proxy.count("PATCH"), 1, "{}", daemon.log());

    // The claim stays while the process is stopped, and must then last anew.
    claim(&plane, &daemon);
    daemon.signal(Signal::STOP);
    consistently("MaxScale", Duration::from_millis(3500), || max_scale() == 8);
    daemon.signal(Signal::CONT);
    consistently("MaxScale", Duration::from_secs(1), || max_scale() == 8);
    eventually_eq("MaxScale", 2, max_scale);
}

#[test]
fn a_watch_that_delivers_ever_later_is_replaced() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let proxy = Proxy::before(&plane);
    let _daemon = proxy.autofission().args(["--max-age-seconds=4", "--settle-seconds=0"]).daemon();

    // At this rate the Pod takes minutes to arrive, and the watch is never silent.
    proxy.trickle_watches_of("/pods");
    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
}

/// The API server runs through the restore, so no connection ends and its cache keeps the future.
#[test]
fn a_restore_of_etcd_is_noticed_and_what_it_undid_is_forgotten() {
    // With a recent etcd, lists too would come from that cache, and no client could see past it.
    let flags = ["--emulated-version=1.33", "--feature-gates=ConsistentListFromCache=false"];
    let mut plane = ControlPlane::start_with(&flags);
    plane.api.load(&[node("a", "4", "64Gi"), environment("python", "490m", "240Mi")]);
    let hello = plane.api.create(&function("hello", "python"));
    let flags = ["--max-age-seconds=6", "--settle-seconds=0", "--interval-seconds=0.5"];
    let daemon = plane.autofission().args(flags).daemon();
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));
    let relabel = |plane: &ControlPlane, pod: &Value, turns: u32| {
        for turn in 0..turns {
            plane.api.patch(pod, &json!({"metadata": {"labels": {"turn": turn.to_string()}}}));
        }
    };

    let snapshot = plane.snapshot_etcd();
    relabel(&plane, &plane.api.create(&service("undone", 6)), 60);
    eventually_eq("MaxScale", 2, || plane.api.max_scale(&hello));
    plane.restore_etcd(&snapshot);

    let web = plane.api.create(&service("web", 3));
    daemon.wait_for_log("as after a restore of etcd");
    daemon.wait_for_log("Restart the API servers");
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
    assert_eq!(plane.api.get(&hello)["metadata"]["generation"], 3, "{}", daemon.log());

    // Once etcd has passed the cache, watches work again.
    relabel(&plane, &web, 100);
    eventually("a watch", || daemon.log().contains("reading pods again"));
    plane.api.create(&service("more", 1).in_namespace("fission"));
    eventually_eq("MaxScale", 4, || plane.api.max_scale(&hello));
}
