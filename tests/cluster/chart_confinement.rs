//! What the token of the chart's ServiceAccount can change.

use autofission_core::fission::annotation;
use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for};
use test_support::release::Release;
use test_support::{
    Account, Client, ControlPlane, Crds, Object, eventually, eventually_eq, fixture, function,
    object, pod, replica, replica_labels,
};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn release<'a>(plane: &'a ControlPlane, name: &'a str) -> Release<'a> {
    Release::new(plane, name).with(json!({"webhook": {"enabled": false}}))
}

fn metadata(field: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {field: value.into()}})
}

fn annotate(key: &str, value: impl Into<Value>) -> Value {
    metadata("annotations", json!({key: value.into()}))
}

/// So that there is something to remove.
fn with_metadata(object: Value) -> Value {
    object.with(json!({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "a"}}}))
}

fn may_relabel(account: &Account, object: &Value) -> bool {
    let path = Client::path_of(object) + "?dryRun=All";
    account.api.request("PATCH", &path, &metadata("labels", json!({"new": "a"}))).is_success()
}

/// Signs in, once both the role and the policy have taken effect.
fn confined_account(plane: &ControlPlane, name: &str, function: &Value) -> Account {
    let account = plane.sign_in("fission", name);
    eventually("the role", || account.may("patch", "fission.io", "functions", ""));
    eventually("the policy", || !may_relabel(&account, function));
    account
}

/// By a rule of the policy, and not by RBAC, the schema or an error in an expression.
#[track_caller]
fn assert_confined(account: &Account, object: &Value, patch: &Value) {
    let reply = account.api.try_patch(object, patch);
    assert!(!reply.is_success(), "{patch} was accepted");
    assert_mentions(&reply.refusal(), &["ValidatingAdmissionPolicy", "Autofission may change"]);
}

fn assert_other_metadata_is_confined(account: &Account, object: &Value) {
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1"});
    for patch in [
        metadata("labels", json!({"new": "a"})),
        metadata("labels", json!({"team": "b"})),
        metadata("labels", json!({"team": null})),
        metadata("labels", Value::Null),
        annotate("new", "a"),
        annotate("note", "b"),
        annotate("note", Value::Null),
        annotate(annotation::MAX_SCALE, "3"),
        metadata("annotations", Value::Null),
        metadata("finalizers", json!(["example.test/keep"])),
        metadata("ownerReferences", json!([owner])),
        metadata("generateName", "other-"),
    ] {
        assert_confined(account, object, &patch);
    }
}

#[test]
fn on_a_function_it_changes_only_max_scale_and_its_own_annotations() {
    let plane = room_for(8);
    let release = release(&plane, "autofission");
    release.deploy("install", &[]).succeeds();
    let hello = plane.api.create(&with_metadata(function("hello", "python").with_max_scale(3)));
    let account = confined_account(&plane, "autofission", &hello);

    plane.autofission().kubeconfig(&account.kubeconfig).once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 8);
    for key in annotation::WRITTEN {
        account.api.patch(&hello, &annotate(key, "1"));
        account.api.patch(&hello, &annotate(key, Value::Null));
    }

    assert_other_metadata_is_confined(&account, &hello);
    for key in annotation::POLICY.into_iter().chain([annotation::OPT_IN, DELETION_COST]) {
        assert_confined(&account, &hello, &annotate(key, "2"));
    }
    for spec in [
        json!({"package": {"functionName": "other"}}),
        json!({"environment": {"name": "other"}}),
        json!({"secrets": [{"name": "other", "namespace": "default"}]}),
        json!({"InvokeStrategy": {"StrategyType": null}}),
        json!({"InvokeStrategy": {"ExecutionStrategy": {"MinScale": 2}}}),
        json!({"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "poolmgr"}}}),
    ] {
        assert_confined(&account, &hello, &json!({"spec": spec}).with_max_scale(5));
    }
    plane.api.patch(&hello, &json!({"spec": {"functionTimeout": 5}}));
}

#[test]
fn on_fissions_pods_it_changes_only_the_deletion_cost_and_on_others_nothing() {
    let plane = room_for(8);
    let api = &plane.api;
    release(&plane, "autofission").deploy("install", &[]).succeeds();
    let hello = api.create(&function("hello", "python"));
    let account = confined_account(&plane, "autofission", &hello);

    let bare = api.create(&replica(&hello, "bare", "490m", "240Mi").on_node("a"));
    let victim = api.create(&with_metadata(replica(&hello, "victim", "490m", "240Mi")));
    for cost in [json!("-1"), json!("-2"), Value::Null] {
        for pod in [&bare, &victim] {
            account.api.patch(pod, &annotate(DELETION_COST, cost.clone()));
            assert_eq!(api.get(pod)["metadata"]["annotations"][DELETION_COST], cost);
        }
    }

    assert_other_metadata_is_confined(&account, &victim);
    assert_confined(&account, &victim, &annotate(annotation::LIMITED_BY, "cpu"));
    let mut containers = victim["spec"]["containers"].clone();
    containers[0]["image"] = "other".into();
    for spec in [json!({"containers": containers}), json!({"activeDeadlineSeconds": 1})] {
        assert_confined(
            &account,
            &victim,
            &annotate(DELETION_COST, "-1").with(json!({"spec": spec})),
        );
    }

    let web = api.create(&pod("web", "100m", "16Mi"));
    assert_confined(&account, &web, &annotate(DELETION_COST, "-1"));
    assert_confined(&account, &web, &metadata("labels", json!({"executorType": "newdeploy"})));
    api.patch(&web, &annotate("note", "others are not confined"));
    for verb in ["create", "update", "delete"] {
        assert!(!account.may(verb, "", "pods", "default"));
    }
}

#[test]
fn for_the_drain_it_deletes_only_replicas_and_changes_only_their_target_port() {
    let plane = room_for(8);
    let api = &plane.api;
    Crds::CertManager.install(api);
    Release::new(&plane, "autofission").deploy("install", &[]).succeeds();
    let hello = api.create(&function("hello", "python"));
    let account = confined_account(&plane, "autofission", &hello);

    let delete = |pod: &Value| account.api.request("DELETE", &Client::path_of(pod), &Value::Null);
    delete(&api.create(&replica(&hello, "stuck", "490m", "240Mi"))).ok();
    let pooled = metadata("labels", json!({"executorType": "poolmgr"}));
    for other in [pod("web", "1m", "1Mi"), pod("pooled", "1m", "1Mi").with(pooled.clone())] {
        assert_mentions(&delete(&api.create(&other)).refusal(), &["Autofission may"]);
    }
    assert!(!account.may("deletecollection", "", "pods", "default"));

    let port = |change: Value| {
        let port = json!({"name": "http-env", "port": 80, "targetPort": 8888}).with(change);
        json!({"spec": {"ports": [port]}})
    };
    let service = |name| object("Service", name).with(port(json!({})));
    let fissions = with_metadata(service("hello").with(metadata("labels", replica_labels(&hello))));
    let fissions = api.create(&fissions);
    let named = port(json!({"targetPort": "http-env"}));
    account.api.patch(&fissions, &named);
    account.api.patch(&fissions, &port(json!({})));

    assert_other_metadata_is_confined(&account, &fissions);
    for patch in [
        port(json!({"targetPort": 22})),
        port(json!({"port": 81})),
        port(json!({"targetPort": "http-env", "appProtocol": "h2c"})),
        json!({"spec": {"selector": {"app": "web"}}}),
        json!({"spec": {"type": "LoadBalancer"}}),
    ] {
        assert_confined(&account, &fissions, &patch);
    }
    for other in [service("web"), service("pooled").with(pooled)] {
        let refusal = account.api.try_patch(&api.create(&other), &named).refusal();
        assert_mentions(&refusal, &["Autofission may"]);
    }
}

#[test]
fn with_a_role_and_an_account_of_the_users_it_changes_only_the_maximum_of_fissions_hpas() {
    let plane = room_for(8);
    let api = &plane.api;
    let rules = json!([{
        "apiGroups": ["fission.io", "autoscaling"],
        "resources": ["functions", "horizontalpodautoscalers"],
        "verbs": ["patch"],
    }]);
    plane.account("own", &rules);
    let own = "--set=rbac.create=false,serviceAccount.create=false,serviceAccount.name=own";
    let notes = release(&plane, "autofission").deploy("install", &[own]).succeeds().stdout;
    assert_mentions(&notes, &["rbac.confine=false"]);
    let hello = api.create(&function("hello", "python").with_max_scale(3));
    let account = confined_account(&plane, "own", &hello);

    let template = object("HorizontalPodAutoscaler", "hello").with(json!({
        "metadata": {"labels": replica_labels(&hello)},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "hello"},
            "maxReplicas": 3,
        },
    }));
    let fissions = api.create(&with_metadata(template.clone()));
    let maximum = json!({"spec": {"maxReplicas": 5}});
    account.api.patch(&fissions, &annotate(annotation::CALCULATED, "5").with(maximum.clone()));

    assert_other_metadata_is_confined(&account, &fissions);
    let minimum = json!({"spec": {"minReplicas": 2}});
    assert_confined(&account, &fissions, &minimum);
    assert_confined(&account, &fissions, &json!({"spec": {"scaleTargetRef": {"name": "web"}}}));
    let older_version = Client::path_of(&fissions).replace("/v2/", "/v1/");
    let refusal = account.api.request("PATCH", &older_version, &minimum).refusal();
    assert_mentions(&refusal, &["only maxReplicas"]);
    let web = api.create(&template.with(json!({"metadata": {"name": "web", "labels": null}})));
    assert_confined(&account, &web, &maximum);
}

#[test]
fn each_release_confines_its_own_account_until_it_is_rolled_back_or_told_not_to() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let first = release(&plane, "autofission").with(json!({"tiers": null}));
    first.deploy_chart(&fixture("chart-format-1"), "install", &[]).succeeds();
    first.deploy("upgrade", &["--reset-then-reuse-values"]).succeeds();
    let second = release(&plane, "autofission-batch");
    second.deploy("install", &[]).succeeds();
    let first_account = confined_account(&plane, "autofission", &hello);
    let second_account = confined_account(&plane, "autofission-batch", &hello);
    let may_patch_pods = |account: &Account| account.may("patch", "", "pods", "");
    eventually("patch on Pods", || may_patch_pods(&first_account));
    let may_patch_hpas =
        |account: &Account| account.may("patch", "autoscaling", "horizontalpodautoscalers", "");
    assert!(may_patch_hpas(&first_account));

    first.helm("rollback", &["1"]).succeeds();
    assert!(!plane.api.exists(&object("ValidatingAdmissionPolicy", "autofission")));
    eventually("the first policy to go", || may_relabel(&first_account, &hello));
    eventually_eq("patch on Pods", false, || may_patch_pods(&first_account));
    assert!(!may_relabel(&second_account, &hello));
    assert!(may_patch_pods(&second_account));

    let notes = second.deploy("upgrade", &["--set=rbac.confine=false"]).succeeds().stdout;
    assert_mentions(&notes, &["rbac.patchPods=true"]);
    eventually("the second policy to go", || may_relabel(&second_account, &hello));
    eventually_eq("patch on Pods", false, || may_patch_pods(&second_account));
    assert!(!may_patch_hpas(&second_account));
}
