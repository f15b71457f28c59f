//! From capacity to ceiling, and the answers that are no number.

use std::sync::Arc;

use serde_json::json;

use super::quota::quota;
use crate::{
    decide::{Decisions, Verdict},
    fission::Headroom,
    ledger::{Kind, Staleness},
    plan::Unknown,
    testing::{Edit, Scene, environment, function, node, pod, replicas},
};

/// Room for 4 + 4.
fn with_policy(policy: &[(&str, &str)]) -> Scene {
    let hello = policy.iter().fold(function("hello"), |f, (key, value)| f.annotated(key, value));
    Scene::of([node("a", "4"), node("b", "4"), hello])
}

#[track_caller]
fn assert_ceiling(scene: &Scene, capacity: u32, ceiling: u32, limit: &str) {
    let sizing = scene.sizing();
    let limited_by = sizing.ceiling.limited_by.to_string();
    assert_eq!(
        (sizing.capacity, sizing.ceiling.replicas, &*limited_by),
        (capacity, ceiling, limit)
    );
}

#[test]
fn max_scale_is_named_only_when_it_lowers_the_ceiling() {
    assert_ceiling(&with_policy(&[("max-scale", "5")]), 8, 5, "max-scale");
    assert_ceiling(&with_policy(&[("max-scale", "8")]), 8, 8, "cpu");
}

#[test]
fn the_ceiling_is_at_least_one_and_at_least_min_scale() {
    let scene = Scene::of([node("a", "900m")]);
    assert_ceiling(&scene, 0, 1, "cpu");
    let eager = function("hello").strategy(json!({"MinScale": 3}));
    assert_ceiling(&scene.and([eager]), 0, 3, "min-scale");
}

#[test]
fn min_free_comes_off_each_node_and_the_larger_of_flag_and_annotation_holds() {
    assert_ceiling(&with_policy(&[("min-free-memory", "99%")]), 4, 4, "memory");
    let mut scene = with_policy(&[("min-free-cpu", "25%")]);
    for (flag, capacity) in [("0", 6), ("500m", 6), ("1500m", 4)] {
        scene.settings.min_free.cpu = Headroom::parse_cpu(flag).unwrap();
        assert_ceiling(&scene, capacity, capacity, "cpu");
    }
}

#[test]
fn burst_goes_beyond_capacity_up_to_max_scale() {
    assert_ceiling(&with_policy(&[("burst", "3"), ("max-scale", "50")]), 8, 11, "cpu");
    assert_ceiling(&with_policy(&[("burst", "3"), ("max-scale", "9")]), 8, 9, "max-scale");
}

#[test]
fn burst_counts_as_zero_when_yielding_under_a_quota_or_with_min_free() {
    let scene = with_policy(&[("burst", "3"), ("max-scale", "50")]);
    assert_ceiling(&scene.and([pod("fits", "2")]), 6, 9, "cpu");
    let full = scene.and(replicas("hello", "a", 4)).and(replicas("hello", "b", 4));
    assert_ceiling(&full.and([pod("web", "2").unschedulable()]), 6, 6, "cpu");
    let nominee = pod("web", "2").status(json!({"nominatedNodeName": "a"}));
    assert_ceiling(&full.and([nominee]), 6, 6, "cpu");
    assert_ceiling(&scene.and([quota("pods", "5", "0")]), 5, 5, "quota/team");
    let sparing = with_policy(&[("burst", "3"), ("max-scale", "50"), ("min-free-cpu", "1")]);
    assert_ceiling(&sparing, 6, 6, "cpu");
}

#[test]
fn burst_stops_where_a_quota_would_refuse_it() {
    let scene = with_policy(&[("burst", "3"), ("max-scale", "50")]);
    assert_eq!(scene.and([quota("pods", "9", "0")]).sizing().ceiling.replicas, 9);
}

#[test]
fn its_own_annotations_and_the_stored_value_are_no_input() {
    let scene = with_policy(&[("calculated-maxscale", "2"), ("previous-maxscale", "3")]);
    let stored = function("hello").strategy(json!({"MaxScale": 99}));
    assert_eq!(scene.sizing(), scene.and([stored]).sizing());
}

#[test]
fn capacity_is_unknown_without_an_open_node_an_environment_or_a_current_ledger() {
    let unknown = |verdict| match verdict {
        Verdict::Unknown(unknown) => unknown,
        other => panic!("{other:?}"),
    };
    let cordoned = Scene::of([node("a", "4").spec(json!({"unschedulable": true}))]);
    assert_eq!(unknown(cordoned.verdict_of("hello")), Unknown::NoReadyNode);

    let alone = Scene::default().and([node("a", "4"), function("hello")]);
    assert!(matches!(unknown(alone.verdict_of("hello")), Unknown::NoEnvironment(_)));

    for staleness in [Staleness::Unsynced(Kind::Pod), Staleness::Stale(Kind::Node)] {
        let snapshot = with_policy(&[]).ledger.snapshot(Some(staleness));
        let report = Decisions::at_once(snapshot, &Arc::default()).reports[0].clone();
        assert_eq!(unknown(report.verdict), Unknown::Staleness(staleness));
    }
}

#[test]
fn the_strict_priority_class_flag_withholds_a_ceiling_from_other_classes() {
    let mut scene = with_policy(&[]);
    scene.settings.runtime_priority_class = Some("low".into());
    assert_eq!(scene.capacity(), 8);
    let problem = scene.and(replicas("hello", "a", 1)).verdict_of("hello").problem().unwrap();
    assert!(problem.contains("no class instead of PriorityClass low"), "{problem}");
}

#[test]
fn what_is_not_modelled_is_named() {
    let mut scene = with_policy(&[]).and([environment().podspec(json!({
        "schedulerName": "volcano",
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }))]);
    scene.ledger.set_readable(Kind::Quota, false);
    scene.ledger.set_readable(Kind::PersistentVolumeClaim, false);
    let named = [
        "another scheduler",
        "volumes (persistentvolumeclaims were not read)",
        "resourcequotas (forbidden by RBAC)",
    ];
    assert_eq!(scene.sizing().unmodelled, named);
}
