//! A rule that allows no shortcut is obeyed wherever a Pod is placed.

use serde_json::{Value, json};

use super::affinity::rule;
use crate::{
    plan::Sharing,
    scheduling::{
        FitLimit,
        filters::max_per_zone::{LABEL, ZONE_IS_FULL},
    },
    testing::{Edit, Scene, deployment, environment, function, node, pod, replicas},
};

/// Two zones, with room for 2 + 8 and for 8.
fn zones(objects: impl IntoIterator<Item = Value>) -> Scene {
    let nodes = [("a", "2", "1"), ("b", "8", "1"), ("c", "8", "2")];
    Scene::of(nodes.map(|(name, cpu, zone)| node(name, cpu).labelled("zone", zone))).and(objects)
}

fn limited(object: Value, max: &str) -> Value {
    object.labelled(LABEL, max)
}

#[test]
fn replicas_obey_it_and_a_function_of_the_same_size_does_not() {
    let scene = zones([limited(function("hello"), "3"), function("other")]);
    let reports = scene.decisions().reports.to_vec();
    let capacities = reports.iter().map(|report| report.verdict.sizing().unwrap().capacity);
    assert_eq!(capacities.collect::<Vec<_>>(), [6, 18]);
    assert_eq!(scene.sizing().accuracy, crate::scheduling::Accuracy::Estimated);
}

#[test]
fn running_replicas_do_not_count_against_themselves() {
    let running = replicas("hello", "c", 3).into_iter().map(|pod| limited(pod, "3"));
    assert_eq!(zones([limited(function("hello"), "3")]).and(running).capacity(), 6);
}

#[test]
fn explain_is_given_its_reason() {
    let scene = zones([limited(function("hello"), "1"), limited(pod("web", "0"), "1").on("c")]);
    assert_eq!(scene.fits()[2].limit, FitLimit::Rejected(&ZONE_IS_FULL));
}

#[test]
fn a_later_pass_sees_a_pod_that_changed_no_total() {
    let scene = zones([limited(function("hello"), "3"), pod("web", "0").on("c")]);
    let earlier = scene.decisions();
    assert_eq!(earlier.reports[0].verdict.sizing().unwrap().capacity, 6);
    let later = scene.and([limited(pod("web", "0"), "3").on("c")]).decisions_after(&earlier);
    assert_eq!(later.reports[0].verdict.sizing().unwrap().capacity, 5);
}

#[test]
fn it_holds_beside_a_rule_that_does_its_own_counting() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "zone"});
    let scene = zones([
        limited(function("hello"), "3"),
        environment().podspec(rule("podAntiAffinity", &[term])),
        pod("db", "0").labelled("app", "db").on("c"),
    ]);
    assert_eq!(scene.capacity(), 3);
}

#[test]
fn few_and_many_waiting_pods_obey_it() {
    for count in [3, 30] {
        let waiting = (0..count).map(|number| limited(pod(&format!("web-{number}"), "1"), "1"));
        assert_eq!(zones(waiting).capacity(), 16, "{count} waiting");
    }
}

#[test]
fn fair_sharing_obeys_it_between_functions() {
    let busy = |name| {
        let template = json!({"template": limited(json!({}), "4")});
        [function(name), deployment(name, 1).spec(template)]
    };
    let mut scene = zones(busy("hello")).and(busy("other"));
    scene.settings.sharing = Sharing::Fair;
    assert_eq!(
        [scene.sizing().ceiling.replicas, scene.sizing_of("other").ceiling.replicas],
        [4, 4]
    );
}
