//! Updating a managed Function through the API server.

use serde_json::{Value, json};

use crate::scene::{assert_denied, assert_quiet, assert_warns, room_for, service, webhook_alone};
use test_support::{
    Client, ControlPlane, Object, bare_environment, environment, eventually_eq, function,
    function_deployment, review,
};

/// A Function stored at 8, in a cluster that has since come to have room for only 6.
fn stored_at_8_with_room_for_6(plane: &ControlPlane) -> Value {
    let hello = function("hello", "python").with_strategy(json!({"MinScale": 1, "MaxScale": 3}));
    plane.api.create(&hello);
    plane.autofission().once().succeeds();
    plane.api.create(&service("web", 2));
    plane.api.get(&hello)
}

fn try_patch(plane: &ControlPlane, function: &Value, patch: &Value) -> test_support::Reply {
    plane.api.request("PATCH", &(Client::path_of(function) + "?dryRun=All"), patch)
}

fn new_code() -> Value {
    json!({"spec": {"package": {"packageref": {"resourceversion": "2"}}}})
}

#[test]
fn reapplying_the_spec_file_keeps_max_scale_and_the_annotations() {
    let plane = room_for(8);
    let stored = stored_at_8_with_room_for_6(&plane);
    let _webhook = webhook_alone(&plane);

    let file = function("hello", "python").with_strategy(json!({"MinScale": 1, "MaxScale": 3}));
    let file = file.with(json!({"metadata": {"resourceVersion": stored.version()}}));
    let reply = plane.api.try_replace(&file);

    assert_eq!(reply.ok().max_scale(), 8);
    assert_eq!(reply.ok()["metadata"]["annotations"], stored["metadata"]["annotations"]);
    assert_warns(&reply.warnings, &["kubectl annotate", "max-scale"]);
}

#[test]
fn only_a_change_that_bears_on_the_ceiling_stores_a_new_one() {
    let plane = room_for(8);
    plane.api.create(&environment("large", "990m", "240Mi"));
    let stored = stored_at_8_with_room_for_6(&plane);
    let _webhook = webhook_alone(&plane);
    let environment = |name| json!({"spec": {"environment": {"name": name}}});
    for (patch, max_scale) in [
        (new_code(), 8),
        (json!({}).with_max_scale(500), 8),
        (json!({}).with_strategy(json!({"MaxScale": null})), 8),
        (json!({}).annotated("calculated-maxscale", "99"), 8),
        (json!({}).requesting("240m", "64Mi"), 12),
        (json!({}).with_strategy(json!({"MinScale": 2})), 6),
        (json!({}).with_strategy(json!({"MinScale": 10})), 10),
        (json!({}).annotated("max-scale", "4"), 4),
        (environment("large"), 3),
        // With the ceiling unknown, the stored value stays, within MinScale and max-scale.
        (environment("absent"), 8),
        (environment("absent").annotated("max-scale", "4"), 4),
        (environment("absent").with_strategy(json!({"MinScale": 9})), 9),
    ] {
        assert_eq!(try_patch(&plane, &stored, &patch).ok().max_scale(), max_scale, "{patch}");
    }
}

#[test]
fn opting_out_is_never_blocked_or_changed_and_dropping_a_key_is_warned_of() {
    let plane = room_for(8);
    let stored = plane.api.create(&function("hello", "python").annotated("max-scale", "5"));
    let _webhook = webhook_alone(&plane);

    let pooled = json!({"ExecutorType": "poolmgr", "MaxScale": 500});
    let out = json!({"metadata": {"annotations": null}}).with_strategy(pooled);
    let reply = try_patch(&plane, &stored, &out);
    assert_eq!(reply.ok().max_scale(), 500);
    assert_warns(&reply.warnings, &["cluster-capacity"]);

    let uncapped = json!({"metadata": {"annotations": {"autoscaling.fission.io/max-scale": null}}});
    let reply = try_patch(&plane, &stored, &uncapped);
    assert_eq!(reply.ok().max_scale(), 8);
    assert_warns(&reply.warnings, &["max-scale"]);
}

#[test]
fn an_invalid_function_may_change_and_go_but_not_get_worse() {
    let plane = room_for(8);
    plane.api.create(&bare_environment("bare"));
    let invalid = plane.api.create(&function("invalid", "bare"));
    let valid = plane.api.create(&function("valid", "python"));
    let _webhook = webhook_alone(&plane);
    let finalizers = |list| json!({"metadata": {"finalizers": list}});

    let reply = plane.api.try_patch(&invalid, &finalizers(json!(["fission.io/function-cleanup"])));
    reply.ok();
    assert_quiet(&reply.warnings);
    plane.api.patch(&invalid, &new_code());
    plane.api.patch(&invalid, &json!({"spec": {"resources": {"requests": {"cpu": "1"}}}}));

    let pooled = json!({}).with_strategy(json!({"ExecutorType": "poolmgr"}));
    assert_denied(&plane.api.try_patch(&invalid, &pooled), &["--executortype"]);
    let malformed = json!({}).annotated("weight", "0");
    assert_denied(&plane.api.try_patch(&invalid, &malformed), &["weight"]);
    let bare = json!({"spec": {"environment": {"name": "bare"}}});
    assert_denied(&plane.api.try_patch(&valid, &bare), &["--mincpu"]);

    plane.api.delete(&invalid);
    assert_eq!(plane.api.patch(&invalid, &malformed.with_max_scale(500)).max_scale(), 500);
    plane.api.patch(&invalid, &finalizers(json!(null)));
    assert!(!plane.api.exists(&invalid));
}

#[test]
fn own_writes_pass_by_username_and_field_manager_together() {
    let plane = room_for(8);
    let stored = stored_at_8_with_room_for_6(&plane);
    let _webhook = webhook_alone(&plane);
    let itself = Client { http: plane.api.http.with_token(&plane.autofission_token) };
    for (client, manager, max_scale) in
        [(&plane.api, "autofission", 8), (&itself, "kubectl", 8), (&itself, "autofission", 7)]
    {
        let path = format!("{}?fieldManager={manager}", Client::path_of(&stored));
        let reply = client.request("PATCH", &path, &json!({}).with_max_scale(7));
        assert_eq!(reply.ok().max_scale(), max_scale);
    }
}

#[test]
fn the_reconciler_writes_through_its_own_webhook_and_another_users_write_fails() {
    let plane = room_for(8);
    let stored = stored_at_8_with_room_for_6(&plane);
    let webhook = webhook_alone(&plane);

    let stranger = plane.autofission().kubeconfig(&plane.kubeconfig).once().exits(1);
    assert_eq!(plane.api.max_scale(&stored), 8, "{}", stranger.stderr);

    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&stored), 6);
    let patched = [("route", "mutate"), ("outcome", "patched")];
    assert!(webhook.daemon.metrics().count("autofission_reviews_total", &patched) > 0);
}

#[test]
fn changes_that_fission_would_ignore_are_warned_of_with_the_remedy() {
    let plane = room_for(8);
    let stored = stored_at_8_with_room_for_6(&plane);
    plane.api.create(&function_deployment(&stored, "490m", "240Mi"));
    let _webhook = webhook_alone(&plane);
    let warnings = |patch: &Value| {
        let reply = plane.api.try_patch(&stored, patch);
        reply.ok();
        reply.warnings
    };
    let label = |value| json!({"metadata": {"labels": {"team": value}}});

    assert_warns(&warnings(&label(json!("search"))), &["label", "kubectl delete"]);
    assert_quiet(&warnings(&json!({"metadata": {"finalizers": ["fission.io/function-cleanup"]}})));
    assert_warns(&warnings(&new_code()), &["label", "kubectl delete"]);
    assert!(!warnings(&label(json!(null))).iter().any(|warning| warning.contains("label")));

    assert_warns(
        &warnings(&json!({}).requesting("990m", "240Mi")),
        &["resources", "kubectl set resources"],
    );
    eventually_eq("the live Deployment's ceiling", 6, || plane.api.max_scale(&stored));
    assert_warns(&warnings(&json!({}).with_strategy(json!({"MinScale": 0}))), &["MinScale", "0"]);
}

#[test]
fn validate_never_compares_max_scale_with_capacity() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let large = function("hello", "python").with_max_scale(500);
    for old in [None, Some(&function("hello", "python"))] {
        let response = webhook.ask("/validate", &review(&large, old));
        assert_eq!((&response["allowed"], response.get("patch")), (&json!(true), None));
    }
}
