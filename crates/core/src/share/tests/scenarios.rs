//! Shares that can be worked out by hand. A replica takes 1 CPU unless said otherwise.

use std::sync::Arc;

use serde_json::{Value, json};

use super::world::scene;
use crate::{
    decide::Sizing,
    ledger::Object,
    plan::{Limit, Sharing},
    testing::{Edit, Scene, deployment, environment, function, node, object, record, replicas},
};

pub fn fair(nodes: &[Value], functions: &[[Value; 2]]) -> Scene {
    scene([nodes, functions.as_flattened(), &[environment()]].concat(), Sharing::Fair)
}

/// A Function and its Deployment, which is at the stored `MaxScale`.
pub fn busy(name: &str) -> [Value; 2] {
    [function(name), deployment(name, 1)]
}

pub fn wanting(name: &str, replicas: u32) -> [Value; 2] {
    [function(name).strategy(json!({"MaxScale": 100})), deployment(name, replicas)]
}

pub fn with_policy([function, deployment]: [Value; 2], key: &str, value: &str) -> [Value; 2] {
    [function.annotated(key, value), deployment]
}

pub fn with_pod([function, deployment]: [Value; 2], spec: Value) -> [Value; 2] {
    [function, deployment.spec(json!({"template": json!({}).spec(spec)}))]
}

pub fn sized(name: &str, cpu: &str, memory: &str) -> [Value; 2] {
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}});
    with_pod(busy(name), json!({"containers": [{"name": "python", "resources": resources}]}))
}

fn only_on(name: &str, node: &str) -> [Value; 2] {
    with_pod(busy(name), json!({"nodeSelector": {"kubernetes.io/hostname": node}}))
}

pub fn ceilings(scene: &Scene) -> Vec<u32> {
    scene.decisions().reports.iter().map(|r| r.verdict.sizing().unwrap().ceiling.replicas).collect()
}

/// As the webhook sizes it.
fn submit(scene: &Scene, function: &Value) -> Sizing {
    let (decisions, Object::Function(function)) = (scene.decisions(), record(function).1) else {
        panic!("not a Function")
    };
    let plan =
        decisions.plans.plan(Arc::clone(&function), decisions.plans.environment_of(&function));
    decisions.verdict(&plan).sizing().unwrap().clone()
}

/// Ghodsi and others, "Dominant Resource Fairness", NSDI 2011.
#[test]
fn the_example_of_the_drf_paper() {
    let machine = node("n", "9").status(json!({"allocatable": {"memory": "18Gi"}}));
    let scene = fair(&[machine], &[sized("a", "1", "4Gi"), sized("b", "3", "1Gi")]);
    assert_eq!(ceilings(&scene), [3, 2]);
}

#[test]
fn weights_share_three_to_one() {
    let functions = [with_policy(busy("a"), "weight", "3"), busy("b")];
    assert_eq!(ceilings(&fair(&[node("n", "8"), node("m", "8")], &functions)), [12, 4]);
}

#[test]
fn disjoint_pools_do_not_compete() {
    let scene = fair(&[node("n", "8"), node("m", "2")], &[only_on("a", "n"), only_on("b", "m")]);
    assert_eq!(ceilings(&scene), [8, 2]);
    let sizing = scene.sizing_of("b");
    assert_eq!(sizing.ceiling.limited_by, Limit::Resource("cpu".into()));
    assert_eq!(sizing.share.unwrap().competitors, []);
}

#[test]
fn a_function_with_a_choice_leaves_a_nested_pool_to_the_one_without() {
    for (inner, expected) in [("4", [12, 4]), ("8", [10, 8]), ("16", [13, 13])] {
        let outer = if inner == "4" { "12" } else { "10" };
        let scene = fair(&[node("m", inner), node("n", outer)], &[busy("a"), only_on("b", "m")]);
        assert_eq!(ceilings(&scene), expected, "{inner} CPUs in the pool");
    }
}

#[test]
fn an_idle_rival_takes_only_its_demand_and_may_still_grow_to_its_share() {
    for (demand, expected) in [(0, [16, 8]), (3, [13, 8]), (12, [8, 8])] {
        assert_eq!(
            ceilings(&fair(&[node("n", "16")], &[busy("a"), wanting("b", demand)])),
            expected
        );
    }
}

#[test]
fn without_a_deployment_the_demand_is_min_scale() {
    let undeployed = function("b").strategy(json!({"MinScale": 3, "MaxScale": 8}));
    assert_eq!(ceilings(&fair(&[node("n", "16")], &[busy("a")]).and([undeployed])), [13, 8]);
}

#[test]
fn room_beyond_a_cap_or_a_quota_goes_to_the_others() {
    let capped = fair(&[node("n", "16")], &[busy("a"), with_policy(busy("b"), "max-scale", "3")]);
    assert_eq!(ceilings(&capped), [13, 3]);
    assert_eq!(capped.sizing_of("b").ceiling.limited_by, Limit::MaxScale);

    let hard = json!({"hard": {"pods": "6"}});
    let quota = object("ResourceQuota", "small").spec(hard.clone()).status(hard);
    let tenant = |name| busy(name).map(|object| object.in_namespace("tenant"));
    let limited = fair(&[node("n", "16")], &[busy("a"), tenant("b"), tenant("c")]);
    assert_eq!(ceilings(&limited.and([quota.in_namespace("tenant")])), [10, 3, 3]);
}

#[test]
fn min_scale_is_served_before_any_share() {
    let [function, _] = busy("b");
    let large = [function.strategy(json!({"MinScale": 12, "MaxScale": 12})), deployment("b", 12)];
    assert_eq!(ceilings(&fair(&[node("n", "16")], &[busy("a"), large])), [4, 12]);
}

#[test]
fn a_ceiling_exceeds_the_capacity_while_another_has_room_to_give_back() {
    let scene = fair(&[node("n", "16")], &[busy("a"), busy("b")]).and(replicas("a", "n", 16));
    assert_eq!((ceilings(&scene), scene.sizing_of("b").capacity), (vec![8, 8], 0));
}

#[test]
fn a_share_that_nobody_will_free_is_not_promised() {
    // The fill would have kept `a` off the node `m`.
    let scene = fair(&[node("m", "8"), node("n", "8")], &[busy("a"), only_on("b", "m")]);
    let scene = scene.and([replicas("a", "m", 3), replicas("a", "n", 5)].concat());
    assert_eq!(ceilings(&scene), [8, 5]);
}

#[test]
fn a_soft_function_takes_only_what_it_runs_and_is_told_its_share() {
    let soft = with_policy(busy("b"), "capacity-gate", "soft");
    let scene = fair(&[node("n", "16")], &[busy("a"), soft]).and(replicas("b", "n", 2));
    assert_eq!(ceilings(&scene), [14, 8]);
}

#[test]
fn a_submitted_function_is_given_the_share_that_it_will_have_once_stored() {
    let scene = fair(&[node("n", "16")], &[busy("a")]).and(replicas("a", "n", 16));
    let new = function("b").annotated("weight", "3");
    let submitted = submit(&scene, &new.clone().with(json!({"metadata": {"uid": null}})));
    assert_eq!(
        (submitted.ceiling.replicas, &submitted.ceiling.limited_by),
        (12, &Limit::FairShare)
    );
    assert_eq!(scene.and([new]).sizing_of("b").ceiling.replicas, 12);
}

#[test]
fn a_submitted_change_does_not_compete_with_the_stored_function() {
    let scene = fair(&[node("n", "16")], &[busy("a"), busy("b")]);
    let scene = scene.and([replicas("a", "n", 8), replicas("b", "n", 8)].concat());
    assert_eq!(submit(&scene, &function("b").annotated("weight", "3")).ceiling.replicas, 12);
}

#[test]
fn the_verdict_names_the_competitors_largest_first() {
    let functions = [
        only_on("a", "n"),
        with_pod(wanting("b", 2), json!({"nodeSelector": {"kubernetes.io/hostname": "n"}})),
        with_policy(only_on("c", "n"), "weight", "2"),
        wanting("asleep", 0),
        only_on("elsewhere", "m"),
    ];
    let share = fair(&[node("n", "14"), node("m", "20")], &functions).sizing_of("a").share.unwrap();
    let named = share.competitors.iter().map(|c| (&*c.key.name, c.weight, c.demand, c.share));
    assert_eq!(named.collect::<Vec<_>>(), [("c", 2, None, 8), ("b", 1, Some(2), 2)]);
    assert_eq!((share.count, share.alone, share.limit), (4, 14, Limit::FairShare));
}

#[test]
fn burst_waits_until_the_rival_has_its_share() {
    let bursting = with_policy(with_policy(busy("a"), "burst", "2"), "max-scale", "50");
    let ceilings_with = |of_a, of_b| {
        let mut objects = vec![node("n", "8")];
        objects.extend([replicas("a", "n", of_a), replicas("b", "n", of_b)].concat());
        ceilings(&fair(&objects, &[bursting.clone(), busy("b")]))
    };
    assert_eq!(ceilings_with(8, 0), [4, 4]);
    assert_eq!(ceilings_with(4, 4), [6, 4]);
}
