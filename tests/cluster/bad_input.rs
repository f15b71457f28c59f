//! Broken clusters, reviews and objects.

use serde_json::{Value, json};

use crate::mock;
use crate::scene::{assert_mentions, room_for, service};
use test_support::{
    Autofission, ControlPlane, Crds, Finished, Object, eventually_eq, free_port, function, object,
    peer_rules, review, scratch,
};

#[track_caller]
fn assert_one_line(finished: &Finished, words: &[&str]) {
    assert_eq!(finished.stderr.lines().count(), 1, "{}", finished.stderr);
    assert_mentions(&finished.stderr, words);
}

#[test]
fn no_kubeconfig_or_a_broken_one_is_one_line() {
    assert_one_line(&Autofission::new().once().exits(2), &["--kubeconfig"]);
    let broken = scratch("broken").join("kubeconfig");
    std::fs::write(&broken, "clusters: [").unwrap();
    let finished = Autofission::new().arg("--kubeconfig").arg(&broken).once().exits(2);
    assert_one_line(&finished, &[broken.to_str().unwrap()]);
}

#[test]
fn an_unreachable_cluster_is_one_line() {
    let address = format!("127.0.0.1:{}", free_port());
    let kubeconfig = mock::kubeconfig(&format!("http://{address}"));
    let finished = Autofission::new().kubeconfig(&kubeconfig).once().exits(1);
    assert_one_line(&finished, &[&address]);
}

#[test]
fn a_missing_permission_or_a_bad_token_is_one_line() {
    let plane = room_for(8);
    let mut rules = peer_rules();
    rules[0]["resources"] = json!(["nodes"]);
    let account = plane.account("no-pods", &rules);
    let finished = plane.autofission().kubeconfig(&account.kubeconfig).once().exits(1);
    assert_one_line(&finished, &["list", "pods"]);

    let expired = plane.kubeconfig_for(plane.port, "expired");
    assert_one_line(&plane.autofission().kubeconfig(&expired).once().exits(1), &["credentials"]);
}

#[test]
fn a_cluster_without_fission_is_one_line() {
    let plane = ControlPlane::lease();
    Crds::Fission.remove(&plane.api);
    assert_one_line(&plane.autofission().once().exits(1), &["Fission", "install"]);
}

#[test]
fn a_malformed_review_gets_a_400_or_a_denial_with_its_uid() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let good = review(&function("hello", "python"), None);
    let with_object = |patch| good.clone().with(json!({"request": {"object": patch}})).to_string();
    let without_uid = [
        String::new(),
        "not json".into(),
        "[]".into(),
        "{}".into(),
        good.to_string()[..200].into(),
        "[".repeat(100_000),
        good.clone().with(json!({"request": {"uid": null}})).to_string(),
    ];
    let unreadable = [
        (with_object(json!(null)), "request.object"),
        (with_object(json!("text")), "request.object"),
        (with_object(json!({"metadata": {"annotations": ["list"]}})), "annotations"),
        (with_object(json!({"spec": 7})), "spec"),
        (with_object(json!({}).with_strategy(json!({"MaxScale": "many"}))), "MaxScale"),
        (with_object(json!({}).requesting("lots", "1Gi")), "cpu"),
    ];
    for route in ["/mutate", "/validate"] {
        for body in &without_uid {
            let reply = webhook.https.post(route, body.as_bytes()).unwrap();
            assert_eq!(reply.status, 400, "{route} {body:.900}: {reply:?}");
        }
        // A 400 would not do here: under `failurePolicy: Ignore` it admits the Function.
        for (body, field) in &unreadable {
            let response =
                webhook.https.post(route, body.as_bytes()).unwrap().ok()["response"].take();
            assert_eq!(response["allowed"], false, "{route} {body:.900}: {response}");
            assert_eq!(response["uid"], good["request"]["uid"]);
            assert_mentions(response.text("/status/message"), &[field]);
        }
        assert_eq!(webhook.https.get(route).unwrap().status, 405);
        assert_eq!(webhook.ask(route, &good)["allowed"], true);
    }
}

/// The real CRD would refuse this, so the schema is loosened as an older release's might be.
fn store_undecodable_function(plane: &ControlPlane, name: &str, secret: &str) -> Value {
    let broken = function(name, "python").with_strategy(json!({"MinScale": secret}));
    test_support::eventually_some("the loosened schema", || {
        let reply = plane.api.try_create(&broken);
        if reply.is_success() { Some(reply) } else { None }
    })
    .ok()
}

#[test]
fn an_undecodable_object_affects_only_itself_and_no_contents_reach_the_log() {
    const SECRET: &str = "hunter2-do-not-log";
    let plane = room_for(8);
    let definition = object("CustomResourceDefinition", "functions.fission.io");
    let versions = plane.api.get(&definition)["spec"]["versions"].take();
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut loose = versions.clone();
    loose[0]["schema"]["openAPIV3Schema"] = anything;
    plane.api.patch(&definition, &json!({"spec": {"versions": loose}}));

    let listed = store_undecodable_function(&plane, "broken-in-list", SECRET);
    let mut web = service("web", 2);
    web["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": SECRET}]);
    plane.api.create(&web);
    let hello = plane.api.create(&function("hello", "python"));

    let once = plane.autofission().arg("--log-level=DEBUG").once().exits(1);
    assert_mentions(&once.stderr, &["broken-in-list"]);
    assert_eq!(plane.api.max_scale(&hello), 6);

    let daemon = plane.autofission().arg("--log-level=DEBUG").daemon();
    store_undecodable_function(&plane, "broken-in-watch", SECRET);
    let later = plane.api.create(&function("later", "python"));
    eventually_eq("MaxScale", 6, || plane.api.max_scale(&later));
    daemon.wait_for_log("broken-in-watch");
    plane.api.patch(&listed, &json!({}).with_strategy(json!({"MinScale": 0})));
    eventually_eq("MaxScale once mended", 6, || plane.api.max_scale(&listed));

    let logs = once.stderr + &daemon.log();
    assert!(!logs.contains(SECRET), "{logs}");
}
