//! ResourceQuotas.

use serde_json::{Value, json};

use crate::{
    plan::Limit,
    testing::{Edit, Scene, node, object, pod, replica, replicas},
};

pub fn quota(item: &str, hard: &str, used: &str) -> Value {
    object("ResourceQuota", "team").status(json!({"hard": {item: hard}, "used": {item: used}}))
}

fn under(quota: Value) -> Scene {
    Scene::of([node("a", "20"), quota])
}

#[test]
fn each_kind_of_item_caps_the_total() {
    for (item, hard, used) in [
        ("pods", "5", "2"),
        ("count/pods", "3", "0"),
        ("cpu", "4500m", "1"),
        ("requests.memory", "1Gi", "1"),
    ] {
        let sizing = under(quota(item, hard, used)).sizing();
        assert_eq!((sizing.capacity, sizing.on_nodes), (3, 20), "{item}");
        assert_eq!(sizing.ceiling.limited_by.to_string(), "quota/team");
    }
}

#[test]
fn the_tightest_of_several_holds() {
    let tight = quota("cpu", "2", "0").with(json!({"metadata": {"name": "tight"}}));
    let sizing = under(quota("pods", "5", "0")).and([tight]).sizing();
    assert_eq!((sizing.capacity, sizing.ceiling.limited_by.to_string()), (2, "quota/tight".into()));
}

#[test]
fn a_quota_that_the_replica_does_not_count_toward_caps_nothing() {
    let class = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["high"]});
    for other in [
        quota("pods", "1", "0").in_namespace("elsewhere"),
        quota("secrets", "0", "0"),
        quota("requests.a.test/gpu", "0", "4"),
        quota("pods", "1", "0").spec(json!({"scopes": ["BestEffort"]})),
        quota("pods", "1", "0").spec(json!({"scopes": ["NotBestEffort", "Terminating"]})),
        quota("pods", "1", "0").spec(json!({"scopeSelector": {"matchExpressions": [class]}})),
    ] {
        assert_eq!(under(other.clone()).capacity(), 20, "{other}");
    }
}

#[test]
fn the_functions_own_use_is_added_back() {
    let own = [replica("hello", "pending"), replica("hello", "leaving").on("a").terminating()];
    let scene = under(quota("cpu", "8", "7")).and(replicas("hello", "a", 3)).and(own);
    assert_eq!(scene.and([pod("web", "2").on("a")]).capacity(), 6);
}

#[test]
fn a_status_that_lags_behind_the_pods_gives_nothing_back_twice() {
    let scene = under(quota("cpu", "8", "2")).and(replicas("hello", "a", 3));
    assert_eq!(scene.and([pod("web", "2").on("a")]).capacity(), 6);
}

#[test]
fn an_overdrawn_quota_leaves_zero() {
    assert_eq!(under(quota("cpu", "2", "5")).capacity(), 0);
}

#[test]
fn a_quota_on_limits_rejects_a_replica_without_them() {
    let sizing = under(quota("limits.cpu", "8", "0")).sizing();
    assert_eq!((sizing.capacity, sizing.ceiling.limited_by), (0, Limit::Rejected));
    assert!(sizing.rejection.unwrap().contains("demands a cpu limit"));
}
