//! A stand-in for a mesh's webhook, which runs after ours and adds a container with a long sleep.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::hello;
use crate::closed_loop::{install::Chart, rig::Rig};
use test_support::{Authority, Object, eventually, node, object, pod};

fn inject(review: Value) -> Value {
    let proxy = json!({"name": "mesh", "image": "example.test/mesh:1", "lifecycle": {"preStop": {"sleep": {"seconds": 120}}}});
    let patch = json!([{"op": "add", "path": "/spec/containers/0", "value": proxy}]);
    let response = json!({
        "uid": review["request"]["uid"],
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": BASE64_STANDARD.encode(patch.to_string()),
    });
    review.with(json!({"request": null, "response": response}))
}

#[test]
fn a_sleep_that_a_later_webhook_adds_leaves_each_replica_valid() {
    let rig =
        Rig::with_chart(&[node("a", "4100m", "8Gi")], &Chart { drain: true, ..Chart::default() });
    let authority = Authority::generate();
    let port = test_support::serve_json(&authority, |_, review| Some(inject(review)));
    let url = format!("https://127.0.0.1:{port}");
    rig.api.create(&object("MutatingWebhookConfiguration", "mesh").with(json!({"webhooks": [{
        "name": "inject.mesh.test",
        "clientConfig": {"url": url, "caBundle": authority.bundle()},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    }]})));
    let probe =
        pod("probe", "1m", "1Mi").with(json!({"spec": {"terminationGracePeriodSeconds": 360}}));
    eventually("the mesh", || rig.api.dry_run(&probe).text.contains("example.test/mesh"));

    rig.deploy_patient(&hello());
    rig.fill("hello", 8);
    assert!(rig.running("hello").iter().all(|pod| pod.has_drain));
    assert_eq!(rig.running("hello").iter().filter(|pod| pod.is_surplus()).count(), 7);
}
