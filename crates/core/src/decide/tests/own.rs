//! A Function's own Pods and Deployment.

use serde_json::{Value, json};

use crate::testing::{
    Edit, Scene, container, deployment, environment, function, node, pod, replica, replicas,
};

fn with_sidecar(mut replica: Value) -> Value {
    replica["spec"]["containers"].as_array_mut().unwrap().push(container("mesh", "1"));
    replica
}

fn resized(mut replica: Value, cpu: &str) -> Value {
    replica["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu.into();
    replica
}

#[test]
fn running_terminating_and_pending_replicas_take_nothing() {
    let scene = Scene::of([node("a", "8")]).and(replicas("hello", "a", 3)).and([
        replica("hello", "leaving").on("a").terminating(),
        replica("hello", "pending").unschedulable(),
    ]);
    assert_eq!(scene.capacity(), 8);
}

#[test]
fn another_functions_replicas_take_room_only_once_bound() {
    let scene = Scene::of([node("a", "8"), function("other"), replica("other", "pending")]);
    assert_eq!(scene.and(replicas("other", "a", 3)).capacity(), 5);
}

#[test]
fn the_uid_means_nothing_in_another_namespace_a_pool_or_a_frozen_version() {
    let own = || replica("hello", "one").on("a");
    for impostor in [
        own().in_namespace("elsewhere"),
        own().labelled("executorType", "poolmgr"),
        own().labelled("fission.io/function-version", "1"),
    ] {
        assert_eq!(Scene::of([node("a", "8"), impostor]).capacity(), 7);
    }
}

#[test]
fn replicas_on_a_node_that_is_gone_count_for_nothing() {
    assert_eq!(Scene::of([node("b", "1")]).and(replicas("hello", "deleted", 2)).capacity(), 1);
}

#[test]
fn an_overcommitted_node_holds_fewer_than_run_there() {
    let scene = Scene::of([node("a", "4"), pod("web", "3").on("a")]);
    assert_eq!(scene.and(replicas("hello", "a", 4)).capacity(), 1);
}

#[test]
fn the_live_deployment_beats_an_edited_spec() {
    let edited = function("hello").spec(json!({"resources": {"requests": {"cpu": "1990m"}}}));
    let scene = Scene::of([node("a", "8"), edited]);
    let live = deployment("hello", 1);
    assert_eq!(scene.capacity(), 4);
    assert_eq!(scene.and([live.clone()]).capacity(), 8);
    assert_eq!(scene.and([live.clone().terminating()]).capacity(), 4);
    assert_eq!(scene.and([live.in_namespace("elsewhere")]).capacity(), 4);
}

#[test]
fn an_injected_sidecar_is_added() {
    let scene = Scene::of([node("a", "8"), with_sidecar(replica("hello", "one").on("a"))]);
    assert_eq!(scene.capacity(), 4);
    assert_eq!(scene.and([deployment("hello", 1)]).capacity(), 4);
}

#[test]
fn a_larger_pod_proves_nothing_during_a_rollout_but_its_sidecar_does() {
    let old = with_sidecar(resized(replica("hello", "old").on("a"), "2990m"));
    let scene = Scene::of([node("a", "8"), old]);
    let rolling = deployment("hello", 1).status(json!({"replicas": 1, "updatedReplicas": 0}));
    assert_eq!(scene.and([rolling]).capacity(), 4);
    assert_eq!(scene.and([deployment("hello", 1)]).capacity(), 2);
}

#[test]
fn an_injected_toleration_or_selector_is_added() {
    let taints = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    let scene = Scene::of([node("a", "2"), node("b", "4").labelled("pool", "gpu").spec(taints)]);
    let tolerant = replica("hello", "one").on("b").spec(json!({"tolerations": [{"key": "gpu"}]}));
    assert_eq!(scene.and([tolerant.clone()]).capacity(), 6);
    assert_eq!(scene.and([tolerant.spec(json!({"nodeSelector": {"pool": "gpu"}}))]).capacity(), 4);
}

#[test]
fn the_selector_of_an_older_template_is_not_added() {
    let selecting = |key: &str| json!({"nodeSelector": {key: "yes"}});
    let scene = Scene::of([
        node("a", "2").labelled("old", "yes"),
        node("b", "4").labelled("new", "yes"),
        environment().podspec(selecting("new")),
        replica("hello", "one").on("a").spec(selecting("old")),
    ]);
    assert_eq!(scene.capacity(), 4);
}
