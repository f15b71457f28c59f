//! The derived template against those that the real executor built.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    model::{Name, PodSpec, Quantity},
    testing::{Edit, Scene, environment, fixtures, function, node, object},
};

#[derive(Deserialize)]
struct Recording {
    objects: Vec<Value>,
    built: Option<Built>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Built {
    namespace: String,
    spec: Value,
}

/// Fission's merge leaves containers in a random order.
fn sorted(mut spec: PodSpec) -> PodSpec {
    spec.containers.sort_by(|a, b| a.name.cmp(&b.name));
    spec
}

fn derived(scene: &Scene) -> super::DerivedTemplate {
    scene.decisions().plans.all[0].derived.clone().unwrap()
}

#[test]
fn each_recorded_template_is_derived() {
    let recordings = fixtures("templates");
    assert_eq!(recordings.len(), 17);
    for (name, text) in recordings {
        let Recording { objects, built } = serde_saphyr::from_str(&text).unwrap();
        let scene = Scene::default().and(objects).and([node("a", "4")]);
        let Some(Built { namespace, spec }) = built else {
            assert!(scene.sizing().rejection.is_some(), "{name}");
            continue;
        };
        let ours = derived(&scene);
        let spec = serde_json::from_value(spec).unwrap();
        assert_eq!(ours.build_error, None, "{name}");
        assert_eq!(sorted(ours.template.spec), sorted(spec), "{name}");
        assert_eq!(scene.decisions().plans.all[0].owner.namespace, *namespace, "{name}");
    }
}

#[test]
fn the_functions_labels_beat_the_environments() {
    let environment = environment().labelled("app", "environment").labelled("tier", "x");
    let labels = derived(&Scene::of([environment, function("hello").labelled("app", "fn")]));
    let found = ["app", "tier", "functionUid"].map(|key| labels.template.labels.find(key).cloned());
    assert_eq!(found, ["fn", "x", "hello"].map(|value| Some(Name::from(value))));
}

#[test]
fn a_name_that_fissions_merge_repeats_is_a_flaw() {
    let main =
        |field: &str, name| json!({"containers": [{"name": "python", field: [{"name": name}]}]});
    for (podspec, cause) in [
        (main("ports", "http-env"), "two of port 'http-env'"),
        (main("volumeMounts", "userfunc"), "two of mount 'userfunc'"),
        (json!({"volumes": [{"name": "secrets"}]}), "volume secrets appears twice"),
    ] {
        let build_error =
            derived(&Scene::of([environment().podspec(podspec)])).build_error.unwrap();
        assert!(build_error.contains(cause), "{build_error}");
    }
}

#[test]
fn the_fetcher_comes_from_a_flag_else_the_executor_else_the_charts_defaults() {
    let requests = |scene: &Scene| {
        let spec = derived(scene).template.spec;
        let requests = &spec.container(&"fetcher".into()).unwrap().resources.requests;
        requests.iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>()
    };
    assert_eq!(requests(&Scene::of([])), ["cpu 10m", "memory 16Mi"]);

    let containers = json!([{"env": [{"name": "FETCHER_MINCPU", "value": "20m"}]}]);
    let executor = object("Deployment", "executor").in_namespace("fission");
    let mut scene =
        Scene::of([executor.spec(json!({"template": {"spec": {"containers": containers}}}))]);
    assert_eq!(requests(&scene), ["cpu 20m"]);

    scene.settings.overrides.fetcher_requests.set(&"cpu".into(), Quantity::from_milli(30));
    assert_eq!(requests(&scene), ["cpu 30m"]);
}

#[test]
fn an_unreadable_patch_is_named_in_the_verdict() {
    let patch = object("ConfigMap", super::PATCH_CONFIG_MAP).in_namespace("fission");
    let patch = patch.with(json!({"data": {"runtime-podspec-patch.yaml": "containers: 7"}}));
    let sizing = Scene::of([node("a", "4"), patch]).sizing();
    assert_eq!(sizing.unmodelled, ["runtime-podspec-patch holds no valid Pod spec"]);
}
