use serde_json::{Value, json};

use super::{Finding, Severity, environment::zero_grace, first_replica, room, tiers};
use crate::{
    model::{Key, TIER_LABEL},
    testing::{Edit, Scene, deployment, environment, function, node, pod, replica},
};

/// On a node with room for 4 replicas, with the chart's classes.
fn scene(objects: impl IntoIterator<Item = Value>) -> Scene {
    Scene::of([node("a", "4")]).with_tiers().and(objects)
}

fn untiered(function: &str, name: &str) -> Value {
    replica(function, name).priority(0)
}

fn base(function: &str, name: &str) -> Value {
    untiered(function, name).labelled(TIER_LABEL, "base")
}

fn never_preempting(pod: Value, class: &str, priority: i32) -> Value {
    pod.spec(json!({"priorityClassName": class, "preemptionPolicy": "Never"})).priority(priority)
}

fn surplus(function: &str, name: &str) -> Value {
    never_preempting(replica(function, name), "surplus", -11).labelled(TIER_LABEL, "surplus")
}

/// The Function `other`, with this many replicas on the node.
fn other(count: usize, replica: fn(&str, &str) -> Value) -> Vec<Value> {
    let replicas = (0..count).map(|index| replica("other", &format!("other-{index}")).on("a"));
    replicas.chain([function("other")]).collect()
}

fn untiered_finding(scene: &Scene) -> Option<Finding> {
    let decisions = scene.decisions();
    tiers::untiered_replicas(&decisions, &decisions.reports[0])
}

fn pending_finding(scene: &Scene) -> Option<Finding> {
    let decisions = scene.decisions();
    let reports = decisions.reports.to_vec();
    first_replica::pending(&decisions, &reports[0], "helm upgrade")
}

#[track_caller]
fn assert_says(finding: Option<Finding>, message: &str, command: &str) {
    let finding = finding.unwrap();
    assert!(finding.message.contains(message), "{finding:?}");
    assert!(finding.remedy.commands().iter().any(|step| step.contains(command)), "{finding:?}");
}

#[test]
fn base_replicas_that_fit_by_preemption_are_no_shortage() {
    let shortages = |scene: Scene| {
        let decisions = scene.decisions();
        let plan = decisions.plans.get(&Key::new("default", "hello")).unwrap();
        room::shortages(plan, &scene.sizing()).len()
    };
    let hello = |min_scale: u32| [function("hello").strategy(json!({"MinScale": min_scale}))];
    assert_eq!(shortages(scene(other(4, surplus)).and(hello(4))), 0);
    assert_eq!(shortages(scene(other(4, surplus)).and(hello(5))), 2);
    assert_eq!(shortages(scene(other(4, base)).and(hello(1))), 2);
}

#[test]
fn few_untiered_replicas_are_named() {
    let many = (0..20).map(|index| untiered("hello", &format!("old-{index:02}")).on("a"));
    let many = scene(many);
    let finding = untiered_finding(&many).unwrap();
    assert!(finding.message.starts_with("replicas old-00, old-01, old-02 and 17 more have no"));
    assert_eq!(finding.severity, Severity::Warning);

    let soft = many.and([function("hello").annotated("capacity-gate", "soft")]);
    assert_eq!(untiered_finding(&soft), None);
}

#[test]
fn a_pending_first_replica_is_given_its_cause() {
    let first = || base("hello", "first").unschedulable();
    let full = scene([pod("web", "4").on("a"), deployment("hello", 1)]);
    let with = |pod: Value| pending_finding(&full.and([pod]));

    assert_says(with(first()), "even if surplus replicas give way", "autofission explain");
    assert_says(with(surplus("hello", "first")), "is a surplus replica", "kubectl delete pods");
    let released = never_preempting(untiered("hello", "first"), "runtime", -10);
    assert_says(with(released.clone()), "has no tier", "kubectl delete pods");
    let polite = never_preempting(first(), "polite", 0);
    assert_says(with(polite), "polite does not preempt", r#""priorityClassName":"base""#);

    let behind_old = scene(other(4, untiered)).and([first()]);
    let served = pending_finding(&behind_old).unwrap();
    assert!(served.message.contains("until a cut has ended 1 replica for it"), "{served:?}");
    assert_eq!(served.severity, Severity::Warning);
    assert_says(pending_finding(&scene([first()])), "Its Events", "kubectl describe");
    let without_tiers = Scene::of([node("a", "4"), released]);
    assert_says(pending_finding(&without_tiers), "Turn tiers on", "helm upgrade");

    assert_eq!(with(first()).unwrap().severity, Severity::Failure);
    let nominated = with(first().status(json!({"nominatedNodeName": "a"}))).unwrap();
    assert_eq!(nominated.severity, Severity::Warning);
    assert_eq!(pending_finding(&scene([first(), base("hello", "running").on("a")])), None);
}

#[test]
fn each_tier_problem_has_a_remedy() {
    let finding = |scene: &Scene| {
        let decisions = scene.decisions();
        let plan = &decisions.plans.all[0];
        tiers::problems(plan).first().map(|problem| tiers::problem(plan, &decisions.plans, problem))
    };
    assert_eq!(finding(&scene([])), None);

    let mut missing = scene([]);
    missing.settings.tiers.surplus_class = Some("gone".into());
    assert_says(finding(&missing), "gone", "create priorityclass gone --value=-11");

    let selector = json!({"selector": {"matchLabels": {TIER_LABEL: "base"}}});
    let labelled = function("hello").labelled(TIER_LABEL, "base");
    let in_selector = scene([labelled, deployment("hello", 1).spec(selector)]);
    assert_says(finding(&in_selector), "remove the label", "kubectl label functions");
}

#[test]
fn the_patch_for_a_grace_of_zero_mends_it_wherever_it_was_set() {
    let finding = |environment: &Value| {
        let decisions = scene([environment.clone()]).decisions();
        zero_grace(&decisions.plans.all[0], &decisions.plans)
    };
    let graceful = environment().spec(json!({"terminationGracePeriod": 360}));
    assert_eq!(finding(&graceful), None);
    for faulty in [environment(), graceful.podspec(json!({"terminationGracePeriodSeconds": 0}))] {
        let remedy = finding(&faulty).unwrap().remedy;
        let patch = remedy.commands()[0].split('\'').nth(1).unwrap();
        assert_eq!(finding(&faulty.with(serde_json::from_str(patch).unwrap())), None);
    }
}
