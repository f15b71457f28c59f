//! Topology spread, of replicas and of waiting Pods.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::affinity::rule;
use crate::{
    scheduling::Accuracy,
    testing::{Edit, HOSTNAME, Scene, deployment, node, pod, replica, replicas},
};

fn over(key: &str, max_skew: u32) -> Value {
    json!({
        "topologyKey": key,
        "maxSkew": max_skew,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"functionName": "hello"}},
    })
}

fn spread(constraints: &[Value]) -> Value {
    json!({"topologySpreadConstraints": constraints})
}

fn edited(spec: Value) -> Value {
    deployment("hello", 0).spec(json!({"template": Value::from_iter([("spec", spec)])}))
}

fn zoned(name: &str, cpu: &str, zone: &str) -> Value {
    node(name, cpu).labelled("zone", zone)
}

fn two_zones() -> Scene {
    Scene::of([zoned("a", "8", "1"), zoned("b", "2", "2")])
}

#[track_caller]
fn exact_capacity(scene: &Scene, spec: Value) -> u32 {
    let sizing = scene.and([edited(spec)]).sizing();
    assert_eq!((sizing.accuracy, sizing.unmodelled.len()), (Accuracy::Exact, 0));
    sizing.capacity
}

#[test]
fn the_smallest_domain_caps_the_others() {
    let capacity = |constraint| exact_capacity(&two_zones(), spread(&[constraint]));
    assert_eq!(capacity(over("zone", 1)), 5);
    assert_eq!(capacity(over("zone", 3)), 7);
    assert_eq!(capacity(over("zone", 1).with(json!({"minDomains": 2}))), 5);
    assert_eq!(capacity(over("zone", 1).with(json!({"minDomains": 3}))), 2);
    assert_eq!(capacity(over("zone", 1).with(json!({"whenUnsatisfiable": "ScheduleAnyway"}))), 10);
    assert_eq!(capacity(over("rack", 1)), 0);
    assert_eq!(capacity(over("zone", 0)), 0);
}

#[test]
fn an_empty_or_missing_selector_counts_no_pod() {
    let scene = two_zones().and([node("unlabelled", "4")]);
    for selector in [Value::Null, json!({"matchLabels": null})] {
        let constraint = over("zone", 1).with(json!({"labelSelector": selector}));
        assert_eq!(exact_capacity(&scene, spread(&[constraint])), 10);
    }
}

#[test]
fn the_policies_say_whether_a_closed_node_is_a_domain() {
    let taints = json!({"taints": [{"key": "control-plane", "effect": "NoSchedule"}]});
    let tainted = two_zones().and([zoned("c", "8", "3").spec(taints)]);
    let honoring = over("zone", 1).with(json!({"nodeTaintsPolicy": "Honor"}));
    assert_eq!(exact_capacity(&tainted, spread(&[over("zone", 1)])), 2);
    assert_eq!(exact_capacity(&tainted, spread(&[honoring])), 5);

    let selecting = |constraint| spread(&[constraint]).with(json!({"nodeSelector": {"zone": "1"}}));
    let ignoring = over("zone", 1).with(json!({"nodeAffinityPolicy": "Ignore"}));
    assert_eq!(exact_capacity(&two_zones(), selecting(over("zone", 1))), 8);
    assert_eq!(exact_capacity(&two_zones(), selecting(ignoring)), 1);
}

#[test]
fn only_live_matching_pods_of_the_namespace_count() {
    let other = || pod("other", "0").labelled("functionName", "hello").on("b");
    let capacity = |pod, constraint| exact_capacity(&two_zones().and([pod]), spread(&[constraint]));
    assert_eq!(capacity(other(), over("zone", 1)), 6);
    assert_eq!(capacity(other().terminating(), over("zone", 1)), 5);
    assert_eq!(capacity(other().in_namespace("elsewhere"), over("zone", 1)), 5);
    let by_revision = over("zone", 1).with(json!({"matchLabelKeys": ["pod-template-hash"]}));
    assert_eq!(capacity(other(), by_revision), 5);
}

#[test]
fn skewed_replicas_stay_unless_a_rollout_replaces_them() {
    let spec = spread(&[over("zone", 1)]);
    let running = replicas("hello", "a", 6);
    let spreading = running.iter().map(|replica| replica.clone().spec(spec.clone()));
    assert_eq!(exact_capacity(&two_zones().and(spreading), spec.clone()), 8);
    assert_eq!(exact_capacity(&two_zones().and(running), spec), 5);
}

#[test]
fn an_injected_constraint_is_obeyed_whatever_hash_was_merged_into_it() {
    let merged = json!([{"key": "pod-template-hash", "operator": "In", "values": ["abc"]}]);
    let constraint = over("zone", 1).with(
        json!({"matchLabelKeys": ["pod-template-hash"], "labelSelector": {"matchExpressions": merged}}),
    );
    let running = replica("hello", "one").labelled("pod-template-hash", "abc").on("a");
    let scene = two_zones().and([running.spec(spread(&[constraint]))]);
    assert_eq!(exact_capacity(&scene, json!({})), 5);
}

#[test]
fn it_is_exact_beside_anti_affinity_toward_other_pods() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "zone"});
    let db = pod("db", "0").labelled("app", "db").on("c");
    let scene = two_zones().and([zoned("c", "1", "2"), db]);
    let spec = spread(&[over("zone", 2)]).with(rule("podAntiAffinity", &[term]));
    assert_eq!(exact_capacity(&scene, spec), 2);
}

#[test]
fn several_constraints_give_the_lowest_count_of_any_order() {
    let nodes =
        [zoned("a", "3", "1"), zoned("b", "2", "2"), zoned("c", "2", "2"), zoned("d", "1", "2")];
    let spec = spread(&[over("zone", 2), over(HOSTNAME, 2)]);
    let sizing = Scene::of(nodes).and([edited(spec)]).sizing();
    assert_eq!((sizing.capacity, sizing.accuracy), (6, Accuracy::LowestPossible));
}

#[test]
fn several_constraints_on_many_nodes_are_estimated() {
    let nodes =
        (0..3000).map(|number| zoned(&format!("n{number:04}"), "20", &(number / 1000).to_string()));
    let spec = spread(&[over(HOSTNAME, 1), over("zone", 1)]);
    let sizing = Scene::of(nodes).and([zoned("n0000", "9", "0"), edited(spec)]).sizing();
    // The small node caps the others at 10, and so its zone has one less than the other two.
    assert_eq!((sizing.capacity, sizing.accuracy), (29_999, Accuracy::Estimated));
}

fn web(count: usize, constraint: Value) -> Vec<Value> {
    let selector = json!({"matchLabels": {"functionName": null, "app": "web"}});
    let spec = spread(&[constraint.with(json!({"labelSelector": selector}))]);
    let one = |number| pod(&format!("web-{number}"), "1").labelled("app", "web").spec(spec.clone());
    (0..count).map(one).collect()
}

#[test]
fn waiting_pods_take_only_what_their_spread_allows() {
    for count in [7, 40] {
        assert_eq!(two_zones().and(web(count, over("zone", 1))).capacity(), 5, "{count}");
        assert_eq!(two_zones().and(web(count, over("rack", 1))).capacity(), 10, "{count}");
        let too_few = over("zone", 1).with(json!({"minDomains": 3}));
        assert_eq!(two_zones().and(web(count, too_few)).capacity(), 8, "{count}");
    }
}

#[test]
fn a_waiting_pod_claims_room_in_the_zone_that_its_spread_needs() {
    let pods = web(2, over("zone", 1));
    let scene = two_zones()
        .and(replicas("hello", "b", 2))
        .and([pods[0].clone().on("a"), pods[1].clone().unschedulable()]);
    assert_eq!(scene.fits().iter().map(|fit| fit.count).collect::<Vec<_>>(), [7, 1]);
    assert_eq!(scene.decisions().claims().count(), 1);
}

proptest! {
    /// The second constraint changes nothing, but makes every order be followed.
    #[test]
    fn the_formula_agrees_with_every_order(
        nodes in prop::collection::vec((0..4_usize, 0..3_usize, 0..3_usize), 1..5),
        max_skew in 1..3_u32,
        min_domains in 1..4_u32,
    ) {
        let mut scene = Scene::of([]);
        for (number, (cpu, zone, others)) in nodes.into_iter().enumerate() {
            let name = number.to_string();
            let other = |each| pod(&format!("{name}-{each}"), "0").labelled("functionName", "hello");
            scene = scene
                .and([zoned(&name, &cpu.to_string(), &zone.to_string())])
                .and((0..others).map(|each| other(each).on(&name)));
        }
        let by_zone = over("zone", max_skew).with(json!({"minDomains": min_domains}));
        let by_orders = exact_capacity(&scene, spread(&[by_zone.clone(), over(HOSTNAME, 99)]));
        prop_assert_eq!(exact_capacity(&scene, spread(&[by_zone])), by_orders);
    }
}
