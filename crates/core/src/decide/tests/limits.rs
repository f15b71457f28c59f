//! Objects beyond the limits: little of them is kept, and they change nothing for others.

use serde_json::{Value, json};

use crate::{
    decide::Verdict,
    fission::annotation,
    model::Key,
    scheduling::FreeResources,
    testing::{Edit, Scene, deployment, environment, function, global, node, object, pod},
};

/// A map of this many entries, each with a key of its own.
fn entries(count: usize, value: &str) -> Value {
    (0..count).map(|number| (format!("a.test/{number}"), value)).collect()
}

fn many_tolerations() -> Value {
    let toleration = |number| json!({"key": format!("key-{number}"), "operator": "Exists"});
    json!({"tolerations": (0..5000).map(toleration).collect::<Value>()})
}

fn room_for_8() -> Scene {
    Scene::of([node("a", "8")])
}

#[test]
fn no_object_takes_much_room_whatever_it_holds() {
    let long = "x".repeat(250_000);
    let many = entries(5000, "1");
    let values: Vec<_> = (0..5000).map(|number| format!("value-{number}")).collect();
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "In", "values": values}]});
    let term = json!({"topologyKey": "zone", "labelSelector": selector});
    let preferred = json!([{"weight": 1, "podAffinityTerm": term}]);
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": preferred});
    let claim = |name: &str| json!({"persistentVolumeClaim": {"claimName": name}});
    let mut objects = Vec::new();
    for spec in [
        many_tolerations(),
        json!({"nodeSelector": many}),
        json!({"schedulerName": long}),
        json!({"containers": [{"name": "a", "resources": {"limits": entries(1000, "1")}}]}),
        json!({"affinity": {"podAffinity": preferred}}),
        json!({"topologySpreadConstraints": [term]}),
        json!({"volumes": values.iter().map(|name| claim(name)).collect::<Value>()}),
        json!({"volumes": [claim(&long.repeat(2))]}),
    ] {
        objects.push(pod("a", "1").spec(spec.clone()));
        objects.push(environment().podspec(spec.clone()));
        objects.push(deployment("hello", 1).spec(json!({"template": {"spec": spec}})));
        objects.push(object("DaemonSet", "a").spec(json!({"template": {"spec": spec}})));
    }
    let node_selector = "scheduler.alpha.kubernetes.io/node-selector";
    objects.extend([
        function("a").with(json!({"metadata": {"annotations": {"note": long}}})),
        function("a").with(json!({"metadata": {"annotations": many, "labels": many}})),
        function("a").annotated("weight", &long),
        function("a").spec(json!({"resources": {"limits": many}, "environment": {"name": long}})),
        function("a").spec(json!({"idletimeout": long})),
        global("Namespace", "a").with(json!({"metadata": {"annotations": {node_selector: long}}})),
        object("DaemonSet", "a").spec(json!({"selector": selector})),
        object("PersistentVolumeClaim", "a")
            .spec(json!({"selector": selector, "volumeName": long})),
        object("LimitRange", "a").spec(json!({"limits": [{"type": "Container", "max": many}]})),
        object("ResourceQuota", "a").spec(json!({"scopeSelector": selector})),
    ]);
    for object in objects {
        let kept = format!("{:?}", crate::testing::record(&object).1).len();
        assert!(kept < 32 << 10, "{kept} bytes of {:.300}", object.to_string());
    }
}

#[test]
fn a_function_with_very_many_annotations_and_labels_keeps_its_opt_in_and_policy() {
    let metadata = json!({"annotations": entries(1000, "1"), "labels": entries(1000, "1")});
    let capped = function("hello").with(json!({"metadata": metadata})).annotated("max-scale", "3");
    assert_eq!(room_for_8().and([capped.clone()]).sizing().ceiling.replicas, 3);

    let by_label = capped
        .with(json!({"metadata": {"annotations": {annotation::OPT_IN: null}}}))
        .labelled(annotation::OPT_IN, "true");
    assert_eq!(room_for_8().and([by_label]).sizing().ceiling.replicas, 3);
}

#[test]
fn a_long_annotation_under_another_opt_in_key_still_overrides_the_label() {
    let labelled = function("hello").labelled("managed", "true");
    let annotations = json!({"annotations": {"managed": "true".repeat(1000)}});
    let overridden = labelled.clone().with(json!({"metadata": annotations}));
    for (function, is_managed) in [(labelled, true), (overridden, false)] {
        let mut scene = room_for_8().and([function]);
        scene.settings.opt_in.key = "managed".to_owned();
        let decisions = scene.decisions();
        assert_eq!(decisions.plans.get(&Key::new("default", "hello")).is_some(), is_managed);
    }
}

#[test]
fn an_oversized_pod_takes_its_room_once_it_is_bound() {
    let oversized = pod("large", "3").spec(many_tolerations());
    assert_eq!(room_for_8().and([oversized.clone()]).capacity(), 8);
    assert_eq!(room_for_8().and([oversized.on("a")]).capacity(), 5);
}

#[test]
fn an_oversized_environment_affects_only_its_own_functions() {
    let large =
        object("Environment", "large").spec(json!({"resources": {"limits": entries(33, "1")}}));
    let user = function("user").spec(json!({"environment": {"name": "large"}}));
    let scene = room_for_8().and([large, user]);
    assert!(matches!(scene.verdict_of("user"), Verdict::Unknown(_)));
    assert_eq!(scene.capacity(), 8);
}

#[test]
fn resources_of_single_nodes_are_counted_and_take_no_room_in_other_rows() {
    let nodes = (0..200).map(|number| {
        let own = json!({"allocatable": {format!("a.test/{number:03}"): "5"}});
        node(&format!("node-{number:03}"), "8").status(own)
    });
    let limits = json!({"resources": {"limits": {"a.test/150": "1"}}});
    let user = |name| {
        pod(name, "1m").spec(json!({"containers": [json!({"name": "a"}).with(limits.clone())]}))
    };
    let scene = Scene::of(nodes).and([
        environment().spec(limits.clone()),
        user("bound").on("node-150"),
        user("waiting"),
    ]);
    assert_eq!(scene.capacity(), 3);
    let free = FreeResources::new(&scene.ledger.snapshot(None).nodes);
    assert!((0..200).all(|node_index| free.row(node_index).len() <= 17));
}
