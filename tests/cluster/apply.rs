//! `kubectl apply`, client-side and server-side.

use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for, service};
use test_support::{ControlPlane, Finished, Object, eventually_eq, function, run, scratch};

fn apply(plane: &ControlPlane, manifest: &Value, flags: &[&str]) -> Finished {
    let path = scratch("manifest").join("function.json");
    std::fs::write(&path, manifest.to_string()).unwrap();
    // Validation downloads the whole OpenAPI document, which costs seconds with the real CRDs.
    let mut kubectl = plane.kubectl();
    run(kubectl.args(["apply", "--validate=false", "-o=json", "-f"]).arg(path).args(flags))
}

#[track_caller]
fn applied_max_scale(finished: Finished) -> i64 {
    serde_json::from_str::<Value>(&finished.succeeds().stdout).unwrap().max_scale()
}

#[test]
fn client_side_apply_is_clamped_and_then_cannot_undo_the_ceiling() {
    let plane = room_for(8);
    let _webhook = plane.autofission().arg("--settle-seconds=0").webhook(&plane);
    let manifest = function("hello", "python").with_max_scale(500);

    assert_eq!(applied_max_scale(apply(&plane, &manifest, &["--dry-run=server"])), 8);
    assert!(!plane.api.exists(&manifest));
    let first = apply(&plane, &manifest, &[]);
    assert_mentions(&first.stderr, &["Warning", "500", "8"]);
    assert_eq!(applied_max_scale(first), 8);

    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&manifest));
    let generation = || plane.api.get(&manifest)["metadata"]["generation"].clone();
    let before = generation();
    assert_eq!(applied_max_scale(apply(&plane, &manifest, &[])), 5);
    assert_eq!(generation(), before);

    let pooled = manifest.with_strategy(json!({"ExecutorType": "poolmgr"}));
    assert_mentions(&apply(&plane, &pooled, &["--dry-run=server"]).exits(1).stderr, &["newdeploy"]);
}

#[test]
fn server_side_apply_is_clean_without_max_scale_and_conflicts_with_it() {
    let plane = room_for(8);
    let _webhook = plane.autofission().arg("--settle-seconds=0").webhook(&plane);
    let omitted = function("omitted", "python").with_strategy(json!({"MaxScale": null}));
    let stated = function("stated", "python").with_max_scale(500);
    for manifest in [&omitted, &stated] {
        assert_eq!(applied_max_scale(apply(&plane, manifest, &["--server-side"])), 8);
    }

    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", [5, 5], || [&omitted, &stated].map(|f| plane.api.max_scale(f)));

    for flags in [&["--server-side", "--dry-run=server"][..], &["--server-side"]] {
        assert_eq!(applied_max_scale(apply(&plane, &omitted, flags)), 5);
    }
    let conflict = apply(&plane, &stated, &["--server-side"]).exits(1);
    assert_mentions(&conflict.stderr, &["conflict", "autofission", "MaxScale"]);
    let forced = apply(&plane, &stated, &["--server-side", "--force-conflicts"]);
    assert_eq!(applied_max_scale(forced), 5);
}
