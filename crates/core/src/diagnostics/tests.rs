use serde_json::{Value, json};

use super::{Audience, Severity, hpa, metadata, priority, room, spec, workload};
use crate::{
    decide::Report,
    fission::{Function, OptIn, annotation},
    model::decode,
    testing::{Edit, Scene, deployment, function, global, node, replica, replicas},
};

const RECREATE: &str = "kubectl delete deployment,service,hpa -n default -l functionName=hello";

fn hello() -> Value {
    function("hello")
}

fn decoded(function: &Value) -> Function {
    decode(function.to_string().as_bytes()).unwrap()
}

/// On a node with room for 4 replicas.
fn scene(objects: impl IntoIterator<Item = Value>) -> Scene {
    Scene::of([node("a", "4")]).and(objects)
}

fn report(objects: impl IntoIterator<Item = Value>) -> Report {
    scene(objects).decisions().reports[0].clone()
}

/// With the selector that Fission gives a Function without labels.
fn live_deployment() -> Value {
    let selector = json!({"matchLabels": {"environmentName": "python"}});
    deployment("hello", 1).spec(json!({"selector": selector}))
}

#[test]
fn a_finding_about_a_key_names_the_map_that_the_key_is_in() {
    let function = hello()
        .annotated("cluster-capacity", "ture")
        .annotated("maxscale", "3")
        .labelled(annotation::WEIGHT, "2");
    let findings = metadata::all(&decoded(&function), &OptIn::default());
    let fields: Vec<_> = findings.iter().map(|finding| finding.field.as_str()).collect();
    assert_eq!(
        fields,
        [
            "metadata.annotations.autoscaling.fission.io/cluster-capacity",
            "metadata.annotations.autoscaling.fission.io/maxscale",
            "metadata.labels.autoscaling.fission.io/weight",
        ]
    );

    let unannotated = hello().with(json!({"metadata": {"annotations": null}}));
    let labelled = decoded(&unannotated.labelled(annotation::OPT_IN, "True"));
    let finding = metadata::near_miss(&labelled, &OptIn::default()).unwrap();
    assert_eq!(finding.field, "metadata.labels.autoscaling.fission.io/cluster-capacity");
}

#[test]
fn only_the_author_sees_the_contents_of_a_broken_function() {
    let report = report([hello().strategy(json!({"MinScale": "hunter2"}))]);
    let message =
        |audience| room::no_ceiling(&report.plan, &report.verdict, audience).unwrap().message;
    assert!(message(Audience::Author).contains("hunter2"));
    assert!(!message(Audience::Anyone).contains("hunter2"));
}

#[test]
fn refusals_are_joined_with_a_command_for_each() {
    let pooled = hello().strategy(json!({"ExecutorType": "poolmgr"})).annotated("weight", "0");
    let finding = spec::refused(&report([pooled]).plan, Audience::Anyone).unwrap();
    assert_eq!(finding.severity, Severity::Refusal);
    let [executor, weight] = finding.remedy.commands() else { panic!("{finding:?}") };
    assert!(executor.ends_with("--executortype newdeploy") && weight.ends_with("/weight-"));
    assert_eq!(spec::refused(&report([]).plan, Audience::Anyone), None);
}

#[test]
fn a_shortage_is_a_rejection_no_room_or_too_little() {
    let shortages = |function: Value| -> Vec<String> {
        let report = report([function]);
        let findings = room::shortages(&report.plan, report.verdict.sizing().unwrap());
        findings.into_iter().map(|finding| finding.message).collect()
    };
    let resources =
        |side: &str, cpu: &str| hello().spec(json!({"resources": {side: {"cpu": cpu}}}));

    assert_eq!(shortages(hello().strategy(json!({"MinScale": 4}))), [""; 0]);
    assert_eq!(
        shortages(hello().strategy(json!({"MinScale": 5}))),
        ["MinScale 5 is above the capacity of 4, limited by cpu"]
    );
    assert_eq!(
        shortages(resources("requests", "64")),
        ["no replica fits on any node now, limited by cpu"]
    );
    let rejected = shortages(resources("limits", "100m").strategy(json!({"MinScale": 5})));
    assert!(rejected.len() == 1 && rejected[0].starts_with("no replica can be created"));
}

#[test]
fn a_rejection_says_how_many_replicas_stay() {
    let message = |function: Value, running: usize| {
        let rejected = function.spec(json!({"resources": {"limits": {"cpu": "100m"}}}));
        let report = report(replicas("hello", "a", running).into_iter().chain([rejected]));
        room::rejected(&report.plan, report.verdict.sizing().unwrap()).unwrap().message
    };
    assert!(!message(hello(), 0).contains("stay"));
    assert!(message(hello(), 1).ends_with("1 running replica stays, but it cannot be replaced"));
    assert!(message(hello(), 4).ends_with("4 running replicas stay, but none can be replaced"));
    assert!(message(hello().annotated("max-scale", "2"), 4).contains("2 running replicas stay"));
}

#[test]
fn a_later_label_freezes_code_and_only_autofissions_can_become_an_annotation() {
    let frozen = |function| workload::frozen_label(&report([live_deployment(), function]).plan);
    assert_eq!(frozen(hello()), None);

    let foreign = frozen(hello().labelled("team", "search")).unwrap();
    assert_eq!(foreign.field, "metadata.labels.team");
    assert_eq!(foreign.remedy.commands(), [RECREATE]);

    let own = frozen(hello().labelled(annotation::OPT_IN, "true")).unwrap();
    let [annotate, unlabel] = own.remedy.commands() else { panic!("{own:?}") };
    assert!(annotate.starts_with("kubectl annotate") && unlabel.starts_with("kubectl label"));
}

#[test]
fn resources_drift_only_from_a_live_deployment() {
    let resized = hello().spec(json!({"resources": {"requests": {"cpu": "2"}}}));
    assert_eq!(workload::resource_drift(&report([resized.clone()]).plan), None);
    assert_eq!(workload::resource_drift(&report([live_deployment()]).plan), None);
    let finding = workload::resource_drift(&report([live_deployment(), resized]).plan).unwrap();
    assert!(finding.message_with_commands().contains("-c python --requests=cpu=2,"), "{finding:?}");
}

#[test]
fn no_remedy_for_an_hpa_that_may_only_trail_deletes_anything() {
    let drift = |min_scale: u32| {
        let function = hello().strategy(json!({"MinScale": min_scale, "MaxScale": 5}));
        hpa::drift(&report([live_deployment(), function]).plan, 3)
    };
    let patch = r#"kubectl patch hpa newdeploy-hello -n default --type merge -p '{"spec":{"maxReplicas":5}}'"#;
    assert_eq!(drift(1).remedy.commands(), [patch]);
    assert_eq!(drift(1).severity, Severity::Warning);
    assert_eq!(
        drift(0).remedy.commands(),
        ["fission function update --name hello -n default --minscale 1"]
    );
}

#[test]
fn an_hpa_without_metrics_is_reported_and_one_without_replicas_is_not() {
    let inactive = |status: &str, reason: &str| {
        let condition = json!({"type": "ScalingActive", "status": status, "reason": reason});
        let object = crate::testing::hpa("hello", 4).status(json!({"conditions": [condition]}));
        hpa::inactive(&report([hello(), live_deployment(), object]))
    };
    let finding = inactive("False", "FailedGetResourceMetric").unwrap();
    assert!(finding.message.contains("(FailedGetResourceMetric)"));
    assert_eq!(inactive("False", "ScalingDisabled"), None);
    assert_eq!(inactive("True", "ValidMetricFound"), None);
}

#[test]
fn a_target_that_the_cpu_limit_keeps_within_the_tolerance_is_reported() {
    let metric = |name: &str, percent: u32| json!({"resource": {"name": name, "target": {"averageUtilization": percent}}});
    for (limit, strategy, is_unreachable) in [
        ("1", json!({"TargetCPUPercent": 91}), true),
        ("1", json!({"TargetCPUPercent": 90}), false),
        ("1", json!({}), false),
        ("1100m", json!({"TargetCPUPercent": 100}), true),
        ("1101m", json!({"TargetCPUPercent": 100}), false),
        ("1", json!({"hpaMetrics": [metric("cpu", 95)]}), true),
        ("1", json!({"hpaMetrics": [metric("cpu", 95), metric("memory", 95)]}), false),
    ] {
        let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": limit}});
        let function = hello().spec(json!({"resources": resources})).strategy(strategy.clone());
        let finding = hpa::unreachable_target(&report([function]).plan);
        assert_eq!(finding.is_some(), is_unreachable, "{limit}, {strategy}");
    }
}

#[test]
fn the_container_executor_is_told_to_opt_out() {
    let plan = report([hello().strategy(json!({"ExecutorType": "container"}))]).plan;
    let finding = spec::refused(&plan, Audience::Author).unwrap();
    assert!(!finding.message_with_commands().contains("--executortype"));
    assert!(finding.remedy.commands()[0].contains("cluster-capacity=false"));
}

#[test]
fn only_under_static_tenancy_do_the_executors_variables_name_every_namespace() {
    for (mode, is_unwatched) in
        [("", true), ("static", true), ("dynamic", false), ("cluster", false)]
    {
        let env = json!([
            {"name": "FISSION_RESOURCE_NAMESPACES", "value": "shop"},
            {"name": "FISSION_TENANCY_MODE", "value": mode},
        ]);
        let pod = json!({"spec": {"containers": [{"name": "executor", "env": env}]}});
        let executor = crate::testing::object("Deployment", "executor").in_namespace("fission");
        let decisions = scene([executor.spec(json!({"template": pod}))]).decisions();
        let finding = spec::unwatched_namespace(&decoded(&hello()), &decisions.plans);
        assert_eq!(finding.is_some(), is_unwatched, "{mode}");
    }
}

#[test]
fn a_missing_hpa_is_a_failure_once_a_replica_runs() {
    let severity = |scene: &Scene| {
        let decisions = scene.decisions();
        let finding = hpa::missing(&decisions.reports[0], &decisions.plans);
        finding.map(|finding| finding.severity)
    };
    let deployed = scene([live_deployment()]);
    assert_eq!(severity(&scene([])), None);
    assert_eq!(severity(&deployed), Some(Severity::Warning));
    assert_eq!(severity(&deployed.and(replicas("hello", "a", 1))), Some(Severity::Failure));
}

#[test]
fn a_pod_from_before_the_negative_class_still_cannot_be_preempted() {
    let finding = |scene: &Scene| {
        let decisions = scene.decisions();
        priority::not_preemptible_among(&decisions, &decisions.reports, "helm upgrade", true)
    };
    let low = global("PriorityClass", "low").with(json!({"value": -10, "globalDefault": true}));
    let preemptible = scene([low]);
    assert_eq!(finding(&preemptible), None);

    let with_old_pod = preemptible.and([replica("hello", "old").on("a").priority(7)]);
    let message = finding(&with_old_pod).unwrap().message;
    assert!(message.starts_with("the priority of default/hello is 7"), "{message}");
}
