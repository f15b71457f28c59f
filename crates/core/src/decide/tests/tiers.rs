//! What base and surplus replicas mean for capacity.

use serde_json::{Value, json};

use super::quota::quota;
use crate::{
    decide::{Report, State},
    ledger::Kind,
    model::{CPU, Key, Shared, decode},
    plan::Sharing,
    testing::{
        Edit, Scene, deployment, environment, function, global, node, pod, tiered, tiered_replicas,
    },
};

fn report(scene: &Scene, name: &str) -> Report {
    let mut reports = scene.decisions().reports.to_vec().into_iter();
    reports.find(|report| *report.plan.function.key.name == *name).unwrap()
}

fn min_scale(name: &str, replicas: u32) -> Value {
    function(name).strategy(json!({"MinScale": replicas, "MaxScale": replicas}))
}

fn quota_on_class(class: &str, pods: &str) -> Value {
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": [class]});
    quota("pods", pods, "0").spec(json!({"scopeSelector": {"matchExpressions": [scope]}}))
}

fn in_class(class: &str) -> Value {
    environment().podspec(json!({"priorityClassName": class}))
}

/// `busy` has all of a node of 4 CPUs.
fn full() -> Scene {
    Scene::of([node("a", "4"), function("busy")]).and(tiered_replicas("busy", "a", 4)).with_tiers()
}

#[test]
fn a_quota_on_the_surplus_class_caps_surplus_replicas_alone() {
    let scene = Scene::of([node("a", "16"), min_scale("hello", 2)]).with_tiers();
    for (pods, capacity) in [("0", 2), ("3", 5), ("20", 16)] {
        assert_eq!(scene.and([quota_on_class("surplus", pods)]).capacity(), capacity);
    }
    let running = scene.and([quota_on_class("surplus", "3")]).and(tiered_replicas("hello", "a", 3));
    assert_eq!(running.capacity(), 5);
}

#[test]
fn a_quota_on_the_base_class_matters_only_if_it_stops_a_base_replica() {
    let scene =
        Scene::of([node("a", "16"), min_scale("hello", 2), in_class("runtime")]).with_tiers();
    assert_eq!(scene.and([quota_on_class("base", "2")]).capacity(), 16);
    assert_eq!(scene.and([quota_on_class("base", "1")]).capacity(), 1);
    assert_eq!(scene.and([quota_on_class("runtime", "0")]).capacity(), 16);
}

#[test]
fn fair_sharing_divides_a_quota_on_surplus_and_leaves_each_its_base() {
    let busy = |name| [function(name), deployment(name, 1)];
    let scene = Scene::of([node("a", "16"), quota_on_class("surplus", "4")]);
    let mut scene = scene.and(busy("hello")).and(busy("other")).with_tiers();
    scene.settings.sharing = Sharing::Fair;
    assert_eq!(
        [scene.sizing().ceiling.replicas, scene.sizing_of("other").ceiling.replicas],
        [3, 3]
    );
}

#[test]
fn a_function_whose_base_can_preempt_is_not_short_of_room() {
    assert_eq!((full().capacity(), report(&full(), "hello").state()), (0, State::Ok));
    let starting = full().and([tiered("hello", "first", "base").unschedulable()]);
    assert_eq!(report(&starting, "hello").state(), State::Ok);
    assert_eq!(report(&full().and([min_scale("hello", 3)]), "hello").state(), State::Ok);
    assert_eq!(report(&full().and([quota("pods", "4", "4")]), "hello").state(), State::Ok);
}

#[test]
fn it_is_short_of_room_where_preemption_would_not_help() {
    let patient = global("PriorityClass", "patient").with(json!({"preemptionPolicy": "Never"}));
    let mut without_tiers = full();
    without_tiers.settings.tiers = crate::plan::TierSettings::default();
    for scene in [
        without_tiers,
        full().and([min_scale("hello", 4)]),
        full().and([patient, in_class("patient")]),
        full().and([quota("pods", "1", "4")]),
    ] {
        assert_eq!(report(&scene, "hello").state(), State::NoCapacity);
    }
}

#[test]
fn a_nominated_base_replica_lowers_the_ceiling_of_its_victims_function() {
    let nominated = tiered("hello", "first", "base").status(json!({"nominatedNodeName": "a"}));
    let scene =
        full().and([nominated, tiered("busy", "busy-a-3", "surplus").on("a").terminating()]);
    assert_eq!(scene.sizing_of("busy").capacity, 3);
}

#[test]
fn capacity_counts_by_the_surplus_node_selector() {
    let mut scene = Scene::of([node("bought", "8").labelled("pool", "x")]).with_tiers();
    let requirement = json!({"key": "pool", "operator": "DoesNotExist"});
    let selector = json!({"matchExpressions": [requirement]});
    let selector = decode(selector.to_string().as_bytes()).unwrap();
    scene.settings.tiers.surplus_node_selector = Some(Shared::new(selector));
    assert_eq!(scene.and([min_scale("hello", 2)]).capacity(), 2, "base replicas go anywhere");

    let scene = scene.and([node("fixed", "4")]);
    assert_eq!(scene.capacity(), 4);
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [requirement]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    let surplus =
        tiered("hello", "newest", "surplus").on("fixed").spec(json!({"affinity": affinity}));
    assert_eq!(scene.and([tiered("hello", "first", "base").on("bought"), surplus]).capacity(), 5);
    assert_eq!(scene.and([function("hello").annotated("capacity-gate", "soft")]).capacity(), 12);
}

#[test]
fn the_strict_priority_class_flag_accepts_tiered_pods() {
    let mut scene = Scene::of([node("a", "4")]).and(tiered_replicas("hello", "a", 2)).with_tiers();
    scene.settings.runtime_priority_class = Some("runtime".into());
    assert_eq!(scene.capacity(), 4);
    assert!(scene.and([tiered("hello", "old", "").on("a")]).verdict_of("hello").sizing().is_none());
}

#[test]
fn the_verdict_says_when_replicas_keep_their_class() {
    let mut scene = Scene::of([node("a", "4")]).with_tiers();
    assert_eq!(scene.sizing().unmodelled, [""; 0]);
    scene.ledger.remove(Kind::PriorityClass, Key::new("", "surplus"));
    assert!(scene.sizing().unmodelled[0].starts_with("PriorityClass surplus is missing"));
    assert_eq!(report(&scene, "hello").unyielding_priority(), Some(0));
}

#[test]
fn replicas_and_room_are_counted_by_tier() {
    let scene =
        Scene::of([node("a", "8"), pod("web", "1").on("a"), tiered("hello", "old", "").on("a")]);
    let scene = scene.and(tiered_replicas("hello", "a", 3)).with_tiers();
    let hello = report(&scene, "hello");
    assert_eq!([hello.base_replicas, hello.surplus_replicas, hello.untiered_replicas], [1, 2, 1]);
    let room = scene.decisions().cluster.borrowed_and_free();
    assert_eq!([room.borrowed.of(&CPU), room.free.of(&CPU)], [3000, 3000]);
}
