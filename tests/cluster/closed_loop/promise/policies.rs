//! A Function whose surplus replicas could not give way borrows nothing, and says why.

use serde_json::{Value, json};

use super::{cluster, hello};
use crate::{
    closed_loop::rig::{Rig, full},
    scene::assert_mentions,
    subcommands::run_in_shell,
};
use test_support::{Object, eventually, eventually_eq, eventually_some, object, pod};

#[track_caller]
fn borrows_nothing(rig: &Rig, cause: &str) {
    rig.set_busy("hello", true);
    let limit = || rig.function("hello").annotation("limited-by").to_owned();
    eventually_eq("the limit", "cannot-give-way".to_owned(), limit);
    rig.reaches(&[("hello", full(4))]);
    let event = eventually_some("an Event", || {
        rig.api.events(&rig.function("hello"), "CannotGiveWay").pop()
    });
    assert_mentions(event.text("/note"), &[cause]);
    for command in [&["explain", "hello"][..], &["doctor"]] {
        assert_mentions(&rig.answer_to(command), &["own MaxScale of 4", cause]);
    }
}

#[test]
fn under_a_disruption_budget_until_that_leaves_surplus_replicas_out() {
    let rig = cluster();
    rig.deploy(&hello());
    rig.fill("hello", 8);
    let spec =
        json!({"minAvailable": "100%", "selector": {"matchLabels": {"functionName": "hello"}}});
    let budget =
        rig.api.create(&object("PodDisruptionBudget", "guard").with(json!({"spec": spec})));
    borrows_nothing(&rig, "PodDisruptionBudget guard");

    let rule =
        json!({"key": "autoscaling.fission.io/tier", "operator": "NotIn", "values": ["surplus"]});
    rig.api.patch(&budget, &json!({"spec": {"selector": {"matchExpressions": [rule]}}}));
    rig.runs("hello", 8);
}

fn allow_no_class(rig: &Rig, message: &str) {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    rig.api.load(&[
        object("ValidatingAdmissionPolicy", "tenants").with(json!({"spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "!has(object.spec.priorityClassName)", "message": message}],
        }})),
        object("ValidatingAdmissionPolicyBinding", "tenants").with(json!({"spec": {"policyName": "tenants", "validationActions": ["Deny"]}})),
    ]);
    let probe = pod("probe", "1m", "1Mi")
        .with(json!({"spec": {"priorityClassName": "autofission-surplus"}}));
    eventually("the policy", || !rig.api.dry_run(&probe).is_success());
}

#[test]
fn where_a_policy_refuses_the_class_whatever_its_words() {
    for message in ["this priority class is not listed", "ask the platform team"] {
        let rig = cluster();
        allow_no_class(&rig, message);
        rig.deploy(&hello());
        borrows_nothing(&rig, message);
    }
}

#[test]
fn where_the_class_is_missing() {
    let rig = cluster();
    rig.api.delete(&object("PriorityClass", "autofission-surplus"));
    rig.deploy(&hello());
    borrows_nothing(&rig, "autofission-surplus is missing");
}

#[test]
fn until_the_deployment_has_the_requests_that_the_function_states() {
    let rig = cluster();
    let bare = hello()
        .annotated("cluster-capacity", "false")
        .with(json!({"spec": {"resources": {"requests": null}}}));
    rig.deploy(&bare);
    rig.executor.set_demand("hello", 1);
    rig.runs("hello", 1);
    rig.api.patch(&bare, &json!({}).requesting("490m", "240Mi"));
    rig.api.patch(&bare, &json!({}).annotated("cluster-capacity", "true"));
    borrows_nothing(&rig, "lacks the requests");

    let doctor: Value = serde_json::from_str(&rig.answer_to(&["doctor", "-o=json"])).unwrap();
    let remedies =
        doctor["findings"].as_array().unwrap().iter().map(|finding| finding.text("/remedy/0"));
    let remedy = remedies.into_iter().find(|command| command.starts_with("kubectl set resources"));
    run_in_shell(&rig.plane, remedy.unwrap());
    eventually("it to fill the node, and never to stop serving", || {
        assert!(!rig.running("hello").is_empty());
        rig.standing("hello") == full(8)
    });
}

#[test]
fn a_second_autoscaler_and_a_refusal_are_named() {
    let rig = cluster();
    rig.deploy(&hello());
    let target = rig.hpa("hello")["spec"]["scaleTargetRef"].take();
    let second = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 100}});
    rig.api.create(&object("HorizontalPodAutoscaler", "keda-hello").with(second));
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    let namespace = object("Namespace", "default");
    rig.api.patch(&namespace, &restricted);
    eventually("Pod Security", || !rig.api.dry_run(&pod("probe", "1m", "1Mi")).is_success());
    rig.set_busy("hello", true);
    for command in [&["explain", "hello"][..], &["doctor"]] {
        eventually("the refusal's own words", || {
            rig.answer_to(command).contains("refuses the others: pods")
        });
        assert_mentions(&rig.answer_to(command), &["HPA keda-hello", "violates PodSecurity"]);
    }
    rig.api.patch(
        &namespace,
        &json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}}),
    );
}
