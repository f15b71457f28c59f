//! Required Pod affinity and anti-affinity.

use serde_json::{Value, json};

use crate::{
    scheduling::{
        FitLimit,
        filters::inter_pod_affinity::{AFFINITY_NOT_MET, ANTI_AFFINITY},
    },
    testing::{Edit, HOSTNAME, Scene, environment, function, global, node, pod, replicas},
};

fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

pub fn rule(kind: &str, terms: &[Value]) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

/// Zone 1 has room for 1 + 2, zone 2 for 4, and a node in no zone for 8.
fn zones(kind: &str, terms: &[Value]) -> Scene {
    Scene::of([
        node("a", "1").labelled("zone", "1"),
        node("b", "2").labelled("zone", "1"),
        node("c", "4").labelled("zone", "2"),
        node("d", "8"),
        function("hello").labelled("app", "fn"),
        environment().podspec(rule(kind, terms)),
    ])
}

fn db() -> Value {
    pod("db", "0").labelled("app", "db").on("a")
}

fn answer(scene: &Scene) -> (u32, bool) {
    (scene.capacity(), scene.sizing().accuracy.is_order_dependent())
}

#[test]
fn anti_affinity_bars_a_domain_in_both_directions() {
    let ours = zones("podAntiAffinity", &[term("db", "zone")]).and([db()]);
    let theirs = zones("podAntiAffinity", &[])
        .and([db().spec(rule("podAntiAffinity", &[term("fn", "zone")]))]);
    for scene in [ours, theirs] {
        assert_eq!(
            (scene.capacity(), scene.fits()[1].limit),
            (12, FitLimit::Rejected(&ANTI_AFFINITY))
        );
    }
}

#[test]
fn a_term_sees_other_namespaces_only_if_it_selects_them() {
    let capacity = |scope| {
        let team = global("Namespace", "data").labelled("team", "data");
        let scene = zones("podAntiAffinity", &[term("db", "zone").with(scope)]);
        scene.and([team, db().in_namespace("data")]).capacity()
    };
    assert_eq!(capacity(json!({})), 15);
    assert_eq!(capacity(json!({"namespaces": ["data"]})), 12);
    assert_eq!(capacity(json!({"namespaceSelector": {"matchLabels": {"team": "data"}}})), 12);
    assert_eq!(capacity(json!({"namespaceSelector": {"matchLabels": {"team": "web"}}})), 15);
}

#[test]
fn replicas_that_avoid_each_other_get_one_for_each_domain() {
    assert_eq!(answer(&zones("podAntiAffinity", &[term("fn", HOSTNAME)])), (4, false));
    assert_eq!(answer(&zones("podAntiAffinity", &[term("fn", "zone")])), (2 + 8, false));
    let nested = [term("fn", HOSTNAME), term("fn", "zone")];
    assert_eq!(answer(&zones("podAntiAffinity", &nested)), (3, false));
}

#[test]
fn crossing_keys_give_the_lowest_count_that_the_scheduler_can_reach() {
    // A replica on `b` shares a zone with `a` and a rack with `c`.
    let scene = zones("podAntiAffinity", &[term("fn", "zone"), term("fn", "rack")]).and([
        node("b", "2").labelled("zone", "1").labelled("rack", "1"),
        node("c", "4").labelled("zone", "2").labelled("rack", "1"),
        node("d", "0"),
    ]);
    assert_eq!(answer(&scene), (1, true));
    assert_eq!(answer(&scene.and(replicas("hello", "a", 1))), (2, false));
}

#[test]
fn affinity_needs_a_matching_pod_in_the_domain() {
    let scene = zones("podAffinity", &[term("db", "zone")]);
    assert_eq!(
        (scene.capacity(), scene.fits()[0].limit),
        (0, FitLimit::Rejected(&AFFINITY_NOT_MET))
    );
    assert_eq!(answer(&scene.and([db()])), (3, false));
}

#[test]
fn replicas_that_seek_each_other_get_the_smallest_domain_until_one_runs() {
    let scene = zones("podAffinity", &[term("fn", "zone")]);
    assert_eq!(answer(&scene), (3, true));
    assert_eq!(answer(&scene.and(replicas("hello", "c", 1))), (4, false));
}

#[test]
fn mismatch_label_keys_narrow_a_selector_that_names_the_same_key() {
    let other_apps = json!({
        "labelSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]},
        "mismatchLabelKeys": ["app"],
        "topologyKey": "zone",
    });
    let scene = zones("podAntiAffinity", &[other_apps]);
    assert_eq!((scene.capacity(), scene.and([db()]).capacity()), (15, 12));
}
