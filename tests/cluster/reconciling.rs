//! What the reconciler writes, and to which Functions.

use std::time::Duration;

use serde_json::json;

use crate::scene::{assert_mentions, room_for, service};
use test_support::{
    OPT_IN, Object, bare_environment, consistently, eventually, eventually_eq, eventually_some,
    function, node, object, peer_rules, unmanaged_function,
};

#[test]
fn once_writes_the_ceiling_with_its_annotations_and_nothing_else() {
    let plane = room_for(8);
    let before = plane.api.create(&function("hello", "python").with_max_scale(500));

    plane.autofission().once().succeeds();

    let after = plane.api.get(&before);
    let expected = before
        .with_max_scale(8)
        .annotated("calculated-maxscale", "8")
        .annotated("ready-nodes", "1")
        .annotated("limited-by", "cpu")
        .annotated("previous-maxscale", "500");
    assert_eq!(after["spec"], expected["spec"]);
    for field in ["annotations", "labels", "finalizers"] {
        assert_eq!(after["metadata"][field], expected["metadata"][field]);
    }
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.get(&after).version(), after.version());

    plane.api.create(&service("web", 1));
    plane.autofission().once().succeeds();
    let later = plane.api.get(&after);
    assert_eq!((later.max_scale(), later.annotation("previous-maxscale")), (7, "500"));
}

#[test]
fn the_annotation_overrides_the_label_and_terminating_functions_are_skipped() {
    let plane = room_for(8);
    let label = |value| json!({"metadata": {"labels": {OPT_IN: value}}});
    let stored = plane.api.load(&[
        unmanaged_function("by-label", "python").with(label("true")),
        function("annotation-in", "python").with(label("false")),
        function("annotation-out", "python")
            .with(label("true"))
            .annotated("cluster-capacity", "false"),
        unmanaged_function("unmanaged", "python"),
        function("leaving", "python")
            .with(json!({"metadata": {"finalizers": ["example.test/hold"]}})),
    ]);
    plane.api.delete(&stored[4]);

    plane.autofission().once().succeeds();

    let written: Vec<_> = stored.iter().map(|function| plane.api.max_scale(function)).collect();
    assert_eq!(written, [8, 8, 1, 1, 1]);
}

#[test]
fn policy_shapes_the_ceiling() {
    let plane = room_for(8);
    let cases = [
        (function("capped", "python").annotated("max-scale", " 5 "), 5, "max-scale"),
        (function("headroom", "python").annotated("min-free-cpu", "25 %"), 6, "cpu"),
        (
            function("floor", "python").with_strategy(json!({"MinScale": 9, "MaxScale": 20})),
            9,
            "min-scale",
        ),
        (
            function("soft", "python").annotated("capacity-gate", "Soft").with_max_scale(20),
            20,
            "cpu",
        ),
        (function("huge", "python").requesting("1", "1Ti").with_max_scale(20), 1, "memory"),
    ];
    for (function, ..) in &cases {
        plane.api.create(function);
    }
    plane.autofission().arg("--sharing=independent").once().succeeds();
    for (function, max_scale, limit) in cases {
        let stored = plane.api.get(&function);
        assert_eq!(
            (stored.max_scale(), stored.annotation("limited-by")),
            (max_scale, limit),
            "{stored}"
        );
    }
}

#[test]
fn a_bad_function_fails_the_pass_and_stops_no_other() {
    let plane = room_for(8);
    plane.api.create(&bare_environment("bare"));
    let bad = plane.api.load(&[
        function("a-pooled", "python").with_strategy(json!({"ExecutorType": "poolmgr"})),
        function("b-empty", "bare"),
        function("c-malformed", "python").annotated("min-free-memory", "512mb"),
        function("d-orphan", "absent"),
    ]);
    let good = plane.api.create(&function("e-good", "python"));

    let finished = plane.autofission().once().exits(1);

    assert_eq!(plane.api.max_scale(&good), 8);
    for function in bad {
        assert_mentions(&finished.stderr, &[function.name()]);
        assert_eq!(plane.api.get(&function).version(), function.version());
    }
}

#[test]
fn without_a_usable_node_the_pass_fails_and_limits_stay() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python").with_max_scale(5));
    plane.api.patch(&object("Node", "a"), &json!({"spec": {"unschedulable": true}}));
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    plane.api.create(&node("b", "4", "8Gi").with(unready));

    plane.autofission().once().exits(1);

    assert_eq!(plane.api.get(&hello).version(), hello.version());
}

#[test]
fn dry_run_logs_what_it_would_write_and_writes_nothing() {
    let plane = room_for(37);
    let hello = plane.api.create(&function("hello", "python"));
    plane.api.create(&function("malformed", "python").annotated("max-scale", "many"));

    let finished = plane.autofission().arg("--dry-run").once().exits(1);
    assert_mentions(&finished.stderr, &["hello", "37", "would"]);

    let daemon = plane.autofission().env("AUTOFISSION_DRY_RUN", "true").daemon();
    daemon.wait_for_log("would");
    consistently("nothing written", Duration::from_secs(1), || {
        plane.api.get(&hello).version() == hello.version() && plane.api.list("Event").is_empty()
    });
}

#[test]
fn watches_follow_nodes_pods_and_environments_between_passes() {
    let plane = room_for(8);
    let daemon =
        plane.autofission().args(["--interval-seconds=3600", "--settle-seconds=0"]).daemon();
    let hello = plane.api.create(&function("hello", "python"));
    let becomes = |expected| eventually_eq("MaxScale", expected, || plane.api.max_scale(&hello));
    becomes(8);

    let web = plane.api.create(&service("web", 3));
    becomes(5);
    plane.api.set_status(&web, &json!({"phase": "Succeeded"}));
    plane.api.create(&node("b", "4", "8Gi"));
    becomes(16);
    plane.api.patch(&object("Environment", "python"), &json!({}).requesting("990m", "240Mi"));
    plane.api.delete(&object("Node", "a"));
    becomes(4);

    eventually_eq("the gauge", Some(4), || daemon.metrics().of_function("max_scale", "hello"));
    plane.api.patch(&hello, &json!({}).annotated("cluster-capacity", "false"));
    eventually_eq("the gauge", None, || daemon.metrics().of_function("max_scale", "hello"));
    becomes(1);
}

#[test]
fn the_python_tools_role_is_enough() {
    let plane = room_for(8);
    let peer = plane.account("peer", &peer_rules());
    let hello = plane.api.create(&function("hello", "python"));
    let autofission = || plane.autofission().kubeconfig(&peer.kubeconfig);
    autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 8);

    let daemon = autofission().args(["--interval-seconds=0.2", "--settle-seconds=0"]).daemon();
    eventually("a clean pass", || daemon.state_directory.join("ready").exists());
    let web = plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
    let complaints = || daemon.log().lines().filter(|line| !line.contains("INFO")).count();
    daemon.wait_for_log("cannot create events");
    let before = complaints();
    plane.api.delete(&web);
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));
    assert_eq!(complaints(), before, "a steady error is logged once:\n{}", daemon.log());
}

#[test]
fn events_tell_of_changes_and_of_troubles_once() {
    let plane = room_for(8);
    let stored = plane.api.load(&[
        function("hello", "python").with_max_scale(500),
        function("pooled", "python").with_strategy(json!({"ExecutorType": "poolmgr"})),
        function("orphan", "absent"),
    ]);
    let _daemon = plane.autofission().arg("--interval-seconds=0.1").daemon();
    let expected = [
        ("MaxScaleChanged", "Normal", &["500", "8", "cpu"][..]),
        ("Refused", "Warning", &["newdeploy"]),
        ("Unknown", "Warning", &["absent"]),
    ];
    for (function, (reason, kind, words)) in stored.iter().zip(expected) {
        let event = eventually_some(reason, || plane.api.events(function, reason).pop());
        assert_eq!(event["type"], kind);
        assert_eq!(event["regarding"]["uid"], function["metadata"]["uid"]);
        assert_mentions(event.text("/note"), words);
    }
    consistently("three Events", Duration::from_secs(1), || plane.api.list("Event").len() == 3);
}

#[test]
fn a_forbidden_patch_fails_the_pass_and_is_an_event() {
    let plane = room_for(8);
    let mut rules = peer_rules();
    rules[2]["verbs"] = json!(["list"]);
    let events =
        json!({"apiGroups": ["events.k8s.io"], "resources": ["events"], "verbs": ["create"]});
    rules.as_array_mut().unwrap().push(events);
    let reader = plane.account("reader", &rules);
    let hello = plane.api.create(&function("hello", "python"));

    let finished = plane.autofission().kubeconfig(&reader.kubeconfig).once().exits(1);
    assert_mentions(&finished.stderr, &["hello", "patch"]);

    let _daemon = plane.autofission().kubeconfig(&reader.kubeconfig).daemon();
    eventually("the Event", || !plane.api.events(&hello, "PatchFailed").is_empty());
}

#[test]
fn going_from_soft_to_hard_at_an_equal_value_records_it_without_the_webhook() {
    let plane = room_for(8);
    let soft = function("hello", "python").annotated("capacity-gate", "soft").with_max_scale(8);
    let hello = plane.api.create(&soft);
    let _daemon = plane.autofission().daemon();
    let annotation = |key| plane.api.get(&hello).annotation(key).to_owned();
    eventually_eq("the advice", "8".to_owned(), || annotation("calculated-maxscale"));
    assert_eq!(annotation("previous-maxscale"), "");

    plane.api.patch(&hello, &json!({}).annotated("capacity-gate", "hard"));
    eventually_eq("the user's value", "8".to_owned(), || annotation("previous-maxscale"));
}
