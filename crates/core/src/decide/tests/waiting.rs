//! Unbound Pods, and yielding to them.

use serde_json::{Value, json};

use super::affinity::rule;
use crate::{
    scheduling::Accuracy,
    testing::{Edit, HOSTNAME, Scene, function, node, pod, replica, replicas},
};

fn full() -> Scene {
    Scene::of([node("a", "4")]).and(replicas("hello", "a", 4))
}

fn pinned(pod: Value, node: &str) -> Value {
    pod.spec(json!({"nodeSelector": {HOSTNAME: node}}))
}

fn near(app: &str) -> [Value; 1] {
    [json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME})]
}

#[test]
fn a_waiting_pod_takes_room_under_its_own_rules() {
    let taints = json!({"taints": [{"key": "k", "effect": "NoSchedule"}]});
    let scene = Scene::of([node("a", "4"), node("b", "4").spec(taints)]);
    assert_eq!(scene.and([pod("web", "3")]).capacity(), 1);
    let tolerant = pod("web", "3").spec(json!({"tolerations": [{"operator": "Exists"}]}));
    assert_eq!(scene.and([pinned(tolerant, "b")]).capacity(), 4);
}

#[test]
fn a_gated_deleted_or_hopeless_pod_takes_nothing() {
    for idle in [
        pod("gated", "3").spec(json!({"schedulingGates": [{"name": "later"}]})),
        pod("deleted", "3").terminating(),
        pod("huge", "5").unschedulable(),
        pinned(pod("lost", "3"), "nowhere").unschedulable(),
    ] {
        assert_eq!(Scene::of([node("a", "4"), idle]).capacity(), 4);
    }
}

#[test]
fn a_nominated_pod_takes_room_on_its_node_even_from_replicas() {
    let nominee = |node| pod("web", "3").status(json!({"nominatedNodeName": node}));
    assert_eq!(full().and([nominee("a")]).capacity(), 1);
    assert_eq!(Scene::of([node("a", "4"), nominee("deleted")]).capacity(), 1);
}

#[test]
fn the_higher_priority_is_seated_first() {
    let scene = Scene::of([node("a", "4"), pod("big", "3")]);
    assert_eq!(scene.and([pod("small", "2").priority(1)]).capacity(), 2);
    assert_eq!(scene.and([pod("small", "2").priority(-1)]).capacity(), 1);
}

#[test]
fn a_count_beside_a_waiting_pod_is_an_estimate() {
    let nodes = Scene::of([node("a", "2"), node("b", "2")]);
    let sizing = nodes.and([pod("web", "500m")]).sizing();
    assert_eq!((sizing.capacity, sizing.accuracy), (3, Accuracy::Estimated));
    assert_eq!(nodes.and([pod("too-large", "3")]).sizing().accuracy, Accuracy::Exact);
}

#[test]
fn a_pod_may_wait_for_the_company_of_a_later_one() {
    let follower = pod("follower", "1").priority(1).spec(rule("podAffinity", &near("db")));
    let scene = Scene::of([node("a", "4"), follower]);
    assert_eq!(scene.capacity(), 4);
    assert_eq!(scene.and([pod("leader", "1").labelled("app", "db")]).capacity(), 2);
}

#[test]
fn a_crowd_of_waiting_pods_is_seated_under_its_rules() {
    let nodes = (0..30).map(|index| node(&format!("n{index}"), "4"));
    let apart = rule("podAntiAffinity", &near("web"));
    let web = |index| pod(&format!("web-{index}"), "1").labelled("app", "web").spec(apart.clone());
    assert_eq!(Scene::of(nodes).and((0..50).map(web)).capacity(), 90);
}

#[test]
fn replicas_yield_to_an_unschedulable_pod() {
    assert_eq!(full().and([pod("web", "3").unschedulable()]).capacity(), 1);
}

#[test]
fn replicas_yield_to_no_other_pod() {
    let claim = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
    for pod in [
        pod("not-tried-yet", "3"),
        pod("in-a-group", "3")
            .spec(json!({"schedulingGroup": {"podGroupName": "gang"}}))
            .unschedulable(),
        pod("unmodelled", "3").spec(claim).unschedulable(),
        pod("too-big-anyway", "5").unschedulable(),
    ] {
        assert_eq!(full().and([pod.clone()]).capacity(), 4, "{pod}");
    }
}

#[test]
fn a_function_that_only_gets_advice_is_not_managed() {
    let soft = function("other").annotated("capacity-gate", "soft");
    let scene = Scene::of([node("a", "4"), soft, replica("other", "pending")]);
    assert_eq!((scene.capacity(), scene.sizing_of("other").capacity), (3, 4));
    let scene = scene.and(replicas("other", "a", 3)).and([pod("web", "2").unschedulable()]);
    assert_eq!(scene.sizing_of("other").capacity, 4, "its replicas would not give way");
}
