//! Ceilings that are stored in HPAs.

use serde_json::{Value, json};

use crate::{
    decide::Report,
    diagnostics::bound,
    plan::{Limit, Sharing, WriteTo},
    testing::{Edit, Scene, deployment, function, hpa, node, replicas},
};

fn bounded(name: &str, max_scale: u32) -> Value {
    function(name).strategy(json!({"MaxScale": max_scale}))
}

fn room_for_8(objects: impl IntoIterator<Item = Value>) -> Scene {
    let mut scene = Scene::of([node("a", "8"), bounded("hello", 500), deployment("hello", 0)]);
    scene.settings.write_to = WriteTo::Hpa;
    scene.and(objects)
}

fn report(scene: &Scene) -> Report {
    scene.decisions().reports[0].clone()
}

#[test]
fn the_lower_of_max_scale_and_its_annotation_bounds_the_ceiling() {
    for (hello, ceiling, by_spec) in [
        (bounded("hello", 5), 5, true),
        (bounded("hello", 5).annotated("max-scale", "7"), 5, true),
        (bounded("hello", 5).annotated("max-scale", "3"), 3, false),
    ] {
        let scene = room_for_8([hello]);
        let sizing = scene.sizing();
        assert_eq!(
            (sizing.ceiling.replicas, sizing.ceiling.limited_by),
            (ceiling, Limit::MaxScale)
        );
        assert_eq!(report(&scene).plan.is_bounded_by_spec(), by_spec);
    }
    let advised = room_for_8([bounded("hello", 5).annotated("capacity-gate", "soft")]);
    assert_eq!(advised.sizing().ceiling.replicas, 8);
}

#[test]
fn only_fissions_hpa_for_its_own_deployment_stores_the_ceiling() {
    let stored = |hpa| report(&room_for_8([hpa])).stored_ceiling;
    assert_eq!(stored(hpa("hello", 6)), Some(6));
    for other in [
        hpa("hello", 6).labelled("functionUid", "another"),
        hpa("hello", 6).labelled("fission.io/function-version", "2"),
        hpa("hello", 6).spec(json!({"scaleTargetRef": {"name": "web"}})),
        hpa("hello", 6).in_namespace("shop"),
        hpa("web", 6).labelled("functionUid", "hello"),
    ] {
        assert_eq!(stored(other), Some(500));
    }
}

#[test]
fn a_function_is_busy_at_its_hpas_maximum() {
    let ceiling_of_hello = |rivals_maximum| {
        let mut scene = room_for_8([
            deployment("hello", 6),
            hpa("hello", 6),
            bounded("rival", 500),
            deployment("rival", 2),
            hpa("rival", rivals_maximum),
        ]);
        scene.settings.sharing = Sharing::Fair;
        scene
            .and(replicas("hello", "a", 6))
            .and(replicas("rival", "a", 2))
            .sizing()
            .ceiling
            .replicas
    };
    assert_eq!(ceiling_of_hello(2), 4);
    assert_eq!(ceiling_of_hello(4), 6);
}

#[test]
fn an_hpa_has_drifted_when_it_has_neither_the_ceiling_nor_the_last_one_written() {
    let drift = |hpa| report(&room_for_8([hpa])).hpa_drift();
    let written = |maximum| {
        hpa("hello", maximum).annotated("held-for", "a=b").annotated("calculated-maxscale", "7")
    };
    assert_eq!(drift(hpa("hello", 8)), None);
    assert_eq!(drift(written(7)), None);
    assert_eq!(drift(written(500)), Some(500));
}

#[test]
fn a_ceiling_that_has_become_the_bound_is_reported() {
    let finding = |hello| bound::left_by_autofission(&report(&room_for_8([hello])).plan);
    assert!(finding(bounded("hello", 6).annotated("calculated-maxscale", "6")).is_some());
    assert!(finding(bounded("hello", 50).annotated("calculated-maxscale", "6")).is_none());
}
