//! The cluster and the assertions that most scenarios share.

use serde_json::{Value, json};

use test_support::{
    Autofission, ControlPlane, Lease, Object, Webhook, environment, node, object, pod, replica,
};

/// Node `a`, with room for this many replicas of the Environment `python`: 500m of CPU each.
pub fn room_for(replicas: u32) -> Lease {
    let plane = ControlPlane::lease();
    let cpu = format!("{}m", replicas * 500);
    plane.api.load(&[node("a", &cpu, "64Gi"), environment("python", "490m", "240Mi")]);
    plane
}

/// A Pod on node `a` that takes the room of this many replicas.
pub fn service(name: &str, replicas: u32) -> Value {
    pod(name, &format!("{}m", replicas * 500), "64Mi").on_node("a")
}

/// Binds replicas of a stored Function to node `a`.
pub fn run_replicas(plane: &ControlPlane, function: &Value, count: u32) {
    for index in 0..count {
        let name = format!("{}-{index}", function.name());
        plane.api.create(&replica(function, &name, "490m", "240Mi").on_node("a"));
    }
}

/// The binary while another replica holds the Lease, so that whatever changes is the webhook's work.
pub fn follower(plane: &ControlPlane) -> Autofission {
    plane.api.create(&object("Lease", "autofission").with(json!({"spec": {
        "holderIdentity": "another",
        "leaseDurationSeconds": 3600,
        "renewTime": format!("{:.6}", jiff::Timestamp::now()),
    }})));
    plane.autofission().args(["--leader-elect", "--lease-namespace=default"])
}

pub fn webhook_alone(plane: &ControlPlane) -> Webhook {
    follower(plane).webhook(plane)
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in: {text}");
    }
}

/// The `fission` CLI would escape a newline or a double quote.
#[track_caller]
pub fn assert_plain(message: &str) {
    assert!(!message.contains(['\n', '"']), "not plain: {message}");
}

/// Some warning has all the words, and every warning is plain.
#[track_caller]
pub fn assert_warns(warnings: &[String], words: &[&str]) {
    for warning in warnings {
        assert_plain(warning);
    }
    let found = warnings.iter().any(|warning| words.iter().all(|word| warning.contains(word)));
    assert!(found, "no warning has {words:?}: {warnings:#?}");
}

#[track_caller]
pub fn assert_quiet(warnings: &[String]) {
    assert!(warnings.is_empty(), "warned: {warnings:#?}");
}

/// The webhook, and not the CRD, refused, in a plain message with all the words.
#[track_caller]
pub fn assert_denied(reply: &test_support::Reply, words: &[&str]) {
    let refusal = reply.refusal();
    let (_, message) = refusal.split_once("denied the request: ").expect(&refusal);
    assert_plain(message);
    assert_mentions(message, words);
}

/// Replicas with a negative priority draw no warning about preemption.
pub fn make_replicas_preemptible(plane: &ControlPlane) {
    let class = test_support::priority_class("low", -10).with(json!({"globalDefault": true}));
    plane.api.create(&class);
}
