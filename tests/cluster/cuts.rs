//! What goes with a cut below the running replicas: marks, Events and metrics. No scheduler or
//! controller runs, so the tests end replicas themselves.

use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for, run_replicas};
use test_support::{
    ControlPlane, Lease, Object, eventually_eq, eventually_some, function, object, peer_rules, pod,
};

const DELETION_COST: &str = "/metadata/annotations/controller.kubernetes.io~1pod-deletion-cost";

/// Eight replicas of the Function fill the cluster.
fn full_cluster() -> (Lease, Value) {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    run_replicas(&plane, &hello, 8);
    plane.autofission().once().succeeds();
    plane.api.create(&object("Namespace", "shop"));
    (plane, hello)
}

/// A Pod in the namespace `shop` that waits for the room of this many replicas.
fn claim(plane: &ControlPlane, name: &str, replicas: u32) -> Value {
    let waiting = pod(name, &format!("{}m", replicas * 500), "64Mi").in_namespace("shop");
    let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    plane.api.set_status(&plane.api.create(&waiting), &json!({"conditions": [failed]}))
}

fn marked(plane: &ControlPlane) -> Vec<Value> {
    let mut pods = plane.api.list("Pod");
    pods.retain(|pod| pod.text(DELETION_COST).starts_with('-'));
    pods
}

fn version(object: &Value) -> u64 {
    object.version().parse().unwrap()
}

#[test]
fn a_cut_marks_its_victims_first_and_says_whom_it_serves() {
    let (plane, hello) = full_cluster();
    let daemon = plane.autofission().arg("--yield-seconds=0").daemon();
    let given_up =
        |kind| daemon.metrics().value("autofission_replicas_given_up_total", &[("claim", kind)]);
    assert_eq!(given_up("pod"), Some(0.0));

    claim(&plane, "checkout", 3);
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
    let cut = plane.api.get(&hello);
    assert_eq!((cut.annotation("calculated-maxscale"), cut.annotation("limited-by")), ("5", "cpu"));
    let victims = marked(&plane);
    assert_eq!(victims.len(), 3);
    // One etcd numbers the writes of all kinds.
    assert!(victims.iter().all(|victim| version(victim) < version(&cut)));

    let event = eventually_some("the Event", || {
        let mut events = plane.api.events(&hello, "MaxScaleChanged").into_iter();
        events.find(|event| event.text("/note").contains("from 8 to 5"))
    });
    assert_mentions(event.text("/note"), &["for a Pod in another namespace"]);
    assert!(!event.to_string().contains("checkout") && !event.to_string().contains("shop"));
    assert_mentions(&daemon.log(), &["for Pod shop/checkout"]);
    assert_eq!((given_up("pod"), given_up("quota")), (Some(3.0), Some(0.0)));
    assert_eq!(daemon.metrics().count("autofission_claims", &[("state", "served")]), 1);
}

#[test]
fn once_marks_victims_even_at_a_stored_level_and_a_dry_run_only_logs() {
    let (plane, hello) = full_cluster();
    claim(&plane, "checkout", 3);
    let dry_run = plane.autofission().arg("--dry-run").once().succeeds();
    assert_mentions(&dry_run.stderr, &["would set pod-deletion-cost -1 on 3", "shop/checkout"]);
    assert_eq!((plane.api.max_scale(&hello), marked(&plane).len()), (8, 0));

    let peer = plane.account("peer", &peer_rules());
    plane.autofission().kubeconfig(&peer.kubeconfig).once().succeeds();
    let cut = plane.api.get(&hello);
    assert_eq!((cut.max_scale(), marked(&plane).len()), (5, 0));

    plane.autofission().once().succeeds();
    assert_eq!((plane.api.get(&hello).version(), marked(&plane).len()), (cut.version(), 3));
}

#[test]
fn without_the_right_to_patch_pods_cuts_are_still_made_with_one_warning() {
    let (plane, hello) = full_cluster();
    let peer = plane.account("peer", &peer_rules());
    let flags = ["--yield-seconds=0", "--interval-seconds=0.2"];
    let daemon = plane.autofission().kubeconfig(&peer.kubeconfig).args(flags).daemon();

    for (name, max_scale) in [("first", 6), ("second", 4)] {
        claim(&plane, name, 2);
        eventually_eq("MaxScale", max_scale, || plane.api.max_scale(&hello));
    }
    assert!(marked(&plane).is_empty());
    assert_eq!(daemon.log().matches("Grant patch on pods").count(), 1, "{}", daemon.log());
}

#[test]
fn a_cut_whose_claim_does_not_start_is_undone_with_an_event() {
    let (plane, hello) = full_cluster();
    // No periodic pass comes to help.
    let daemon =
        plane.autofission().args(["--yield-seconds=0", "--interval-seconds=3600"]).daemon();
    assert_eq!(daemon.metrics().value("autofission_cuts_undone_total", &[]), Some(0.0));
    claim(&plane, "checkout", 1);
    eventually_eq("MaxScale", 7, || plane.api.max_scale(&hello));
    plane.api.delete(&marked(&plane)[0]);

    let event = eventually_some("the Event", || plane.api.events(&hello, "CutUndone").pop());
    assert_eq!(event["type"], "Warning");
    assert_mentions(event.text("/note"), &["for a Pod in another namespace"]);
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));
    assert_mentions(&daemon.log(), &["The cut for Pod shop/checkout is undone"]);
    let metrics = daemon.metrics();
    assert_eq!(metrics.count("autofission_cuts_undone_total", &[]), 1);
    assert_eq!(metrics.count("autofission_claims", &[("state", "suspended")]), 1);
    assert!(metrics.count("autofission_claim_wait_seconds", &[]) >= 30);
}
