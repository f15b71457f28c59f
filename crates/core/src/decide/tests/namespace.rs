//! What a Namespace's annotations and object counts do to a Function.

use serde_json::{Value, json};

use crate::{
    plan::Sharing,
    testing::{Edit, Scene, deployment, environment, function, global, node, object, replica},
};

fn annotated(key: &str, value: &str) -> Scene {
    let annotations = json!({format!("scheduler.alpha.kubernetes.io/{key}"): value});
    let taints = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    Scene::of([
        global("Namespace", "default").with(json!({"metadata": {"annotations": annotations}})),
        node("a", "1").labelled("pool", "a"),
        node("b", "2").labelled("pool", "b"),
        node("c", "4").labelled("pool", "a").spec(taints),
    ])
}

#[test]
fn its_selector_and_tolerations_are_added() {
    assert_eq!(annotated("node-selector", " pool = a").capacity(), 1);
    assert_eq!(annotated("node-selector", "pool=a,disk=ssd").capacity(), 0);
    assert_eq!(annotated("node-selector", "").capacity(), 3);
    assert_eq!(annotated("defaultTolerations", r#"[{"key": "gpu"}]"#).capacity(), 7);
    assert_eq!(annotated("tolerationsWhitelist", r#"[{"operator": "Exists"}]"#).capacity(), 3);
}

#[test]
fn a_conflict_or_a_malformed_annotation_rejects_the_replica() {
    let selecting = environment().podspec(json!({"nodeSelector": {"pool": "b"}}));
    let cases = [
        ("node-selector", "pool=a", "disagree on pool"),
        ("node-selector", "pool!=a", "not a list of key=value"),
        ("defaultTolerations", "gpu", "no JSON list"),
        ("tolerationsWhitelist", r#"[{"key": "gpu"}]"#, "node.kubernetes.io/not-ready"),
    ];
    for (key, value, cause) in cases {
        let sizing = annotated(key, value).and([selecting.clone()]).sizing();
        assert_eq!(sizing.capacity, 0);
        assert!(sizing.rejection.as_ref().unwrap().contains(cause), "{sizing:?}");
    }
}

#[test]
fn a_replica_without_them_shows_that_the_plugin_is_off() {
    let running = || replica("hello", "one").on("b");
    assert_eq!(annotated("node-selector", "pool=a").and([running()]).capacity(), 3);
    let malformed = annotated("node-selector", "pool").and([running()]);
    assert_eq!(malformed.capacity(), 3);
    let failure = json!({"conditions": [{"type": "ReplicaFailure", "status": "True"}]});
    assert_eq!(malformed.and([deployment("hello", 2).status(failure)]).capacity(), 0);
}

fn counting(item: &str, used: &str) -> Value {
    object("ResourceQuota", "objects").status(json!({"hard": {item: "2"}, "used": {item: used}}))
}

#[test]
fn a_used_up_object_count_stops_only_a_function_that_needs_the_object() {
    let items = [
        "count/deployments.apps",
        "count/replicasets.apps",
        "count/horizontalpodautoscalers.autoscaling",
        "count/services",
        "services",
    ];
    for item in items {
        let scene = Scene::of([node("a", "8"), counting(item, "2")]);
        let sizing = scene.sizing();
        assert_eq!(
            (sizing.capacity, sizing.ceiling.limited_by.to_string()),
            (0, "quota/objects".into())
        );
        assert!(!sizing.base_replicas_fit);
        assert_eq!(scene.and([counting(item, "1")]).capacity(), 8);
        assert_eq!(scene.and([deployment("hello", 0)]).capacity(), 8);
        assert_eq!(scene.and([replica("hello", "one").on("a")]).capacity(), 8);
    }
    let scoped =
        counting("count/deployments.apps", "2").spec(json!({"scopes": ["NotTerminating"]}));
    for quota in [scoped, counting("count/secrets", "2")] {
        assert_eq!(Scene::of([node("a", "8"), quota]).capacity(), 8);
    }
}

#[test]
fn a_function_that_cannot_get_its_deployment_takes_no_share() {
    let mut scene = Scene::of([
        node("a", "8"),
        counting("count/deployments.apps", "2"),
        function("hello").strategy(json!({"MinScale": 1})),
        function("other"),
        deployment("other", 1),
    ]);
    scene.settings.sharing = Sharing::Fair;
    assert_eq!(
        [scene.sizing().ceiling.replicas, scene.sizing_of("other").ceiling.replicas],
        [1, 8]
    );
}
