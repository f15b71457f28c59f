//! What the API server adds to a replica, and why it would reject one.

use serde_json::{Value, json};

use super::affinity::rule;
use crate::{
    plan::Limit,
    testing::{Edit, Scene, environment, global, node, object},
};

fn range(limit: Value) -> Value {
    object("LimitRange", "range").spec(json!({"limits": Value::Array(vec![limit])}))
}

fn resources(resources: Value) -> Value {
    environment().spec(Value::from_iter([("resources", resources)]))
}

#[test]
fn a_limit_beats_a_limit_ranges_default_request() {
    let scene = Scene::of([
        node("a", "8"),
        range(json!({"type": "Container", "defaultRequest": {"cpu": "1990m"}})),
    ]);
    assert_eq!(scene.and([resources(json!({"requests": {"cpu": null}}))]).capacity(), 4);
    let limited = resources(json!({"requests": {"cpu": null}, "limits": {"cpu": "490m"}}));
    assert_eq!(scene.and([limited]).capacity(), 16);
}

#[test]
fn a_runtime_class_adds_overhead_a_selector_and_tolerations() {
    let class = global("RuntimeClass", "kata").with(json!({
        "overhead": {"podFixed": {"cpu": "1"}},
        "scheduling": {"nodeSelector": {"vm": "yes"}, "tolerations": [{"key": "vm"}]},
    }));
    let taints = json!({"taints": [{"key": "vm", "effect": "NoSchedule"}]});
    let nodes = [node("a", "8"), node("b", "6").labelled("vm", "yes").spec(taints)];
    let kata = environment().podspec(json!({"runtimeClassName": "kata"}));
    assert_eq!(Scene::of(nodes).and([class, kata]).capacity(), 3);
}

#[test]
fn priority_comes_from_the_named_class_or_else_the_default_one() {
    let unyielding = |scene: &Scene| scene.decisions().reports[0].unyielding_priority();
    let class = |name, value| global("PriorityClass", name).with(json!({"value": value}));
    let scene = Scene::of([node("a", "8"), class("low", -10)]);
    assert_eq!(unyielding(&scene), Some(0));
    let scene = scene.and([class("usual", 7).with(json!({"globalDefault": true}))]);
    assert_eq!(unyielding(&scene), Some(7));
    let low = environment().podspec(json!({"priorityClassName": "low"}));
    assert_eq!(unyielding(&scene.and([low])), None);
}

#[test]
fn a_replica_that_would_be_rejected_has_no_capacity_and_says_why() {
    let podspec = |podspec| environment().podspec(podspec);
    let toleration = |toleration| podspec(json!({"tolerations": Value::Array(vec![toleration])}));
    let term = |patch| {
        let selector = json!({"matchLabels": {"functionName": "hello"}});
        let term = json!({"labelSelector": selector, "topologyKey": "zone"}).with(patch);
        podspec(rule("podAntiAffinity", &[term]))
    };
    for (change, cause) in [
        (resources(json!({"limits": {"cpu": "500m"}})), "990m is above its limit 500m"),
        (resources(json!({"requests": {"a.test/gpu": 1}})), "needs an equal limit"),
        (resources(json!({"limits": {"a.test/gpu": "0.5"}})), "not a whole number"),
        (resources(json!({"limits": {"hugepages-2Mi": "3Mi"}})), "whole number of pages"),
        (resources(json!({"limits": {"gpu": 1}})), "names no resource"),
        (range(json!({"type": "Container", "default": {"cpu": "500m"}})), "above its limit"),
        (range(json!({"type": "Container", "min": {"cpu": "50m"}})), "in container fetcher"),
        (range(json!({"type": "Pod", "max": {"cpu": "2"}})), "cpu limit is missing"),
        (range(json!({"type": "Pod", "maxLimitRequestRatio": {"cpu": "2"}})), "at most 2 times"),
        (podspec(json!({"priorityClassName": "gone"})), "PriorityClass gone does not exist"),
        (podspec(json!({"runtimeClassName": "gone"})), "RuntimeClass gone does not exist"),
        (toleration(json!({"key": "k", "operator": "Exists", "value": "v"})), "a value beside"),
        (toleration(json!({"value": "v"})), "neither a key nor"),
        (toleration(json!({"key": "k", "operator": "In"})), "an operator other than"),
        (toleration(json!({"key": "k", "effect": "noSchedule"})), "an effect other than"),
        (toleration(json!({"key": "k", "tolerationSeconds": 5})), "tolerationSeconds without"),
        (term(json!({"topologyKey": null})), "no topologyKey"),
        (term(json!({"labelSelector": null, "matchLabelKeys": ["a"]})), "no labelSelector"),
        (term(json!({"matchLabelKeys": ["functionName"]})), "functionName in both"),
        (podspec(json!({"priority": 5})), "priority 5 differs"),
        (podspec(json!({"containers": [{"name": "agent"}]})), "agent has no image"),
    ] {
        let sizing = Scene::of([node("a", "8"), change]).sizing();
        assert_eq!((sizing.capacity, sizing.ceiling.replicas), (0, 1), "{cause}");
        assert_eq!(sizing.ceiling.limited_by, Limit::Rejected);
        assert!(sizing.rejection.as_ref().unwrap().contains(cause), "{sizing:?}");
    }
}
