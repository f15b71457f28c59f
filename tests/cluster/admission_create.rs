//! Creating a Function, or opting one in, through the API server.

use serde_json::json;

use crate::scene::{
    assert_denied, assert_quiet, assert_warns, make_replicas_preemptible, room_for, webhook_alone,
};
use test_support::{
    ControlPlane, OPT_IN, Object, bare_environment, environment, eventually_eq, function, object,
    unmanaged_function,
};

#[test]
fn any_executor_but_newdeploy_is_refused_with_the_flag_that_mends_it() {
    let plane = room_for(8);
    let _webhook = webhook_alone(&plane);
    let hello = || function("hello", "python");
    for wrong in [
        hello().with_strategy(json!({"ExecutorType": "poolmgr"})),
        hello().with_strategy(json!({"ExecutorType": ""})),
        hello().with_strategy(json!({"ExecutorType": null})),
        hello().with_strategy(json!(null)),
    ] {
        assert_denied(&plane.api.try_create(&wrong), &["--executortype", "newdeploy"]);
    }
    // A container Function has no Environment, so that flag would fail.
    let container = hello().with_strategy(json!({"ExecutorType": "container"}));
    assert_denied(&plane.api.try_create(&container), &["cannot size", "choose MaxScale yourself"]);
    let unmanaged = unmanaged_function("hello", "python");
    plane.api.create(&unmanaged.with_strategy(json!({"ExecutorType": "poolmgr"})));
}

#[test]
fn the_main_container_needs_requests_from_somewhere() {
    let plane = room_for(8);
    let defaults =
        json!([{"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "64Mi"}}]);
    plane.api.load(&[
        bare_environment("bare"),
        object("Namespace", "ranged"),
        bare_environment("bare").in_namespace("ranged"),
        object("LimitRange", "defaults")
            .in_namespace("ranged")
            .with(json!({"spec": {"limits": defaults}})),
    ]);
    let _webhook = webhook_alone(&plane);
    let with =
        |resources| function("hello", "bare").with(json!({"spec": {"resources": resources}}));

    assert_denied(&plane.api.dry_run(&with(json!({}))), &["--mincpu", "--minmemory"]);
    assert_denied(&plane.api.dry_run(&with(json!({"requests": {"cpu": 1}}))), &["--minmemory"]);
    let zero = json!({"requests": {"cpu": "0", "memory": "1Gi"}});
    assert_denied(&plane.api.dry_run(&with(zero)), &["--mincpu"]);

    plane.api.dry_run(&with(json!({"limits": {"cpu": 1, "memory": "1Gi"}}))).ok();
    plane.api.dry_run(&function("hello", "python")).ok();
    let ranged = json!({"spec": {"environment": {"namespace": "ranged"}}});
    plane.api.dry_run(&with(json!({})).in_namespace("ranged").with(ranged)).ok();
}

#[test]
fn a_malformed_policy_is_refused_and_every_cause_is_given_together() {
    let plane = room_for(8);
    plane.api.create(&bare_environment("bare"));
    let _webhook = webhook_alone(&plane);
    for (key, value) in [
        ("max-scale", "-1"),
        ("min-free-memory", "512mb"),
        ("min-free-cpu", "1,5"),
        ("capacity-gate", "firm"),
        ("weight", "101"),
        ("burst", "2"),
    ] {
        assert_denied(
            &plane.api.dry_run(&function("hello", "python").annotated(key, value)),
            &[key],
        );
    }
    let below = function("hello", "python").with_strategy(json!({"MinScale": 3, "MaxScale": 3}));
    assert_denied(
        &plane.api.dry_run(&below.annotated("max-scale", "2")),
        &["max-scale", "MinScale"],
    );

    let hopeless = function("hello", "bare")
        .with_strategy(json!({"ExecutorType": "poolmgr"}))
        .annotated("weight", "\"very\"\nheavy");
    assert_denied(
        &plane.api.dry_run(&hopeless),
        &["--executortype", "--mincpu", "weight", "heavy"],
    );
}

#[test]
fn max_scale_is_clamped_filled_in_or_left_alone() {
    let plane = room_for(8);
    make_replicas_preemptible(&plane);
    let _webhook = webhook_alone(&plane);
    let hello = || function("hello", "python");

    let clamped = plane.api.dry_run(&hello().with_max_scale(500));
    assert_eq!(clamped.ok().max_scale(), 8);
    assert_eq!(clamped.ok().annotation("previous-maxscale"), "500");
    assert_warns(&clamped.warnings, &["500", "8", "cpu"]);

    for (submitted, stored) in [(json!(null), 8), (json!(0), 8), (json!(8), 8), (json!(3), 3)] {
        let reply = plane.api.dry_run(&hello().with_strategy(json!({"MaxScale": submitted})));
        assert_eq!(reply.ok().max_scale(), stored, "submitted {submitted}");
        assert_quiet(&reply.warnings);
    }

    let capped = plane.api.dry_run(&hello().with_max_scale(500).annotated("max-scale", "5"));
    assert_eq!(capped.ok().max_scale(), 5);
    assert_warns(&capped.warnings, &["500", "5", "max-scale"]);

    let nameless = hello().with(json!({"metadata": {"name": null, "generateName": "hello-"}}));
    assert_eq!(plane.api.dry_run(&nameless.with_max_scale(500)).ok().max_scale(), 8);
    assert!(plane.api.list("Function").is_empty() && plane.api.list("Event").is_empty());
}

#[test]
fn opting_in_later_is_judged_like_creating() {
    let plane = room_for(8);
    let stored = plane.api.load(&[
        unmanaged_function("large", "python").with_max_scale(500),
        unmanaged_function("pooled", "python").with_strategy(json!({"ExecutorType": "poolmgr"})),
    ]);
    let _webhook = webhook_alone(&plane);
    let opt_in = json!({}).annotated("cluster-capacity", "true");

    let clamped = plane.api.try_patch(&stored[0], &opt_in);
    assert_eq!(clamped.ok().max_scale(), 8);
    assert_warns(&clamped.warnings, &["500", "8"]);
    assert_denied(&plane.api.try_patch(&stored[1], &opt_in), &["--executortype"]);
}

#[test]
fn a_soft_gate_only_advises_but_still_refuses() {
    let plane = room_for(8);
    let _webhook = webhook_alone(&plane);
    let soft = function("hello", "python").annotated("capacity-gate", "soft").with_max_scale(500);
    let pooled = soft.clone().with_strategy(json!({"ExecutorType": "poolmgr"}));
    assert_denied(&plane.api.try_create(&pooled), &["--executortype"]);

    let reply = plane.api.try_create(&soft);
    assert_eq!(reply.ok().max_scale(), 500);
    assert_warns(&reply.warnings, &["500", "8"]);
    assert_eq!(plane.api.patch(&soft, &json!({}).with_max_scale(3)).max_scale(), 3);
}

#[test]
fn what_will_not_work_is_admitted_with_a_warning() {
    let plane = room_for(8);
    let _webhook = webhook_alone(&plane);
    let hello = || function("hello", "python");
    let above_limit = json!({"spec": {"resources": {"limits": {"cpu": "100m"}}}});
    let near_miss = json!({"metadata": {"labels": {OPT_IN: "True"}}});
    let no_namespace = json!({"spec": {"environment": {"namespace": ""}}});
    for (submitted, stored, words) in [
        (
            hello().with_strategy(json!({"MinScale": 12, "MaxScale": 20})),
            12,
            &["MinScale", "12", "8"][..],
        ),
        (hello().requesting("64", "1Gi").with_max_scale(20), 1, &["node", "cpu"]),
        (hello().with(above_limit).with_max_scale(20), 1, &["limit"]),
        (unmanaged_function("hello", "python").with(near_miss).with_max_scale(20), 20, &["True"]),
        (hello().annotated("max-scal", "3"), 1, &["max-scal ", "max-scale"]),
        (hello().with(no_namespace), 1, &["environment.namespace"]),
    ] {
        let reply = plane.api.dry_run(&submitted);
        assert_eq!(reply.ok().max_scale(), stored, "{submitted}");
        assert_warns(&reply.warnings, words);
    }
}

#[test]
fn an_absent_environment_is_admitted_and_a_brand_new_one_is_read_live() {
    let plane = room_for(8);
    // Without a watch, and between two lists, the ledger cannot know a new Environment.
    let mut rules = test_support::peer_rules();
    rules[1]["verbs"] = json!(["list", "get"]);
    let account = plane.account("no-watch", &rules);
    let autofission = plane.autofission().kubeconfig(&account.kubeconfig);
    let _webhook =
        autofission.args(["--interval-seconds=3600", "--max-age-seconds=7200"]).webhook(&plane);
    let early = function("hello", "late").with_max_scale(500);

    let reply = plane.api.dry_run(&early);
    assert_eq!(reply.ok().max_scale(), 500);
    assert_warns(&reply.warnings, &["Environment", "late"]);
    let unfilled = early.clone().with_strategy(json!({"MinScale": 2, "MaxScale": null}));
    assert_eq!(plane.api.dry_run(&unfilled).ok().max_scale(), 2);
    assert_denied(&plane.api.dry_run(&early.clone().annotated("weight", "0")), &["weight"]);

    plane.api.create(&environment("late", "990m", "240Mi"));
    assert_eq!(plane.api.dry_run(&early).ok().max_scale(), 4);
}

#[test]
fn unknown_capacity_is_admitted_with_a_warning_and_reconciled_later() {
    let plane = ControlPlane::lease();
    plane.api.load(&[environment("python", "490m", "240Mi"), bare_environment("bare")]);
    let _webhook = plane.autofission().webhook(&plane);
    assert_denied(&plane.api.dry_run(&function("empty", "bare")), &["--mincpu"]);

    let reply = plane.api.try_create(&function("hello", "python").with_max_scale(500));
    assert_eq!(reply.ok().max_scale(), 500);
    assert_warns(&reply.warnings, &["node"]);

    plane.api.create(&test_support::node("a", "4", "8Gi"));
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&reply.ok()));
}
