//! Sharing and headroom, through each way of setting them.

use serde_json::json;

use crate::scene::{assert_warns, follower, room_for, run_replicas};
use test_support::release::Release;
use test_support::{ControlPlane, Object, eventually_eq, function, function_deployment};

/// A Function that is at its `MaxScale`, and so wants all that it can get.
fn start_busy_rival(plane: &ControlPlane, replicas: u32) {
    let rival = plane.api.create(&function("rival", "python").with_max_scale(replicas.into()));
    let deployment = function_deployment(&rival, "490m", "240Mi");
    plane.api.create(&deployment.with(json!({"spec": {"replicas": replicas}})));
    run_replicas(plane, &rival, replicas);
}

#[test]
fn the_webhook_clamps_a_new_function_to_its_fair_share() {
    let plane = room_for(8);
    start_busy_rival(&plane, 8);
    let _webhook = follower(&plane).env("AUTOFISSION_SHARING", "fair").webhook(&plane);

    let hello = function("hello", "python").with_max_scale(500);
    let reply = plane.api.dry_run(&hello);
    assert_warns(&reply.warnings, &["500", "4", "fair-share"]);
    assert_eq!(reply.json().max_scale(), 4);
    assert_eq!(plane.api.dry_run(&hello.annotated("weight", " 3 ")).json().max_scale(), 6);
}

#[test]
fn the_larger_of_flag_and_annotation_stays_free_and_a_burst_ignores_the_flag() {
    let plane = room_for(8);
    let named = |name| function(name, "python");
    let functions = plane.api.load(&[
        named("less").annotated("min-free-cpu", "0.5"),
        named("more").annotated("min-free-cpu", "50 %"),
        named("memory").annotated("min-free-memory", "63Gi"),
        named("burst").annotated("burst", "2").annotated("max-scale", "50"),
    ]);
    let written = || functions.iter().map(|f| plane.api.max_scale(f)).collect::<Vec<_>>();

    plane.autofission().once().succeeds();
    assert_eq!(written(), [7, 4, 4, 10]);
    plane.autofission().arg("--min-free-cpu=1").once().succeeds();
    assert_eq!(written(), [6, 4, 4, 10]);
    plane.autofission().env("AUTOFISSION_MIN_FREE_MEMORY", "65024Mi").once().succeeds();
    assert_eq!(written(), [2, 2, 2, 10]);
}

#[test]
fn chart_values_set_sharing_and_headroom() {
    let plane = room_for(16);
    start_busy_rival(&plane, 1);
    let hello = plane.api.create(&function("hello", "python"));
    let release = Release::new(&plane, "autofission").with(json!({
        "controller": {"sharing": "fair", "minFreeCpu": "25%", "minFreeMemory": "1Gi"},
        "webhook": {"enabled": false},
    }));
    // The rival stays busy whatever its ceiling becomes.
    let deployment = plane.api.list("Deployment").remove(0);
    plane.api.patch(&deployment, &json!({"spec": {"replicas": 16}}));
    release.deploy("install", &[]).succeeds();
    let _pod = release.start_pod();

    eventually_eq("MaxScale", 6, || plane.api.max_scale(&hello));
    assert_eq!(plane.api.get(&hello).annotation("limited-by"), "fair-share");
}
