//! `doctor`'s remedies for tiers, run on a full cluster with the real scheduler and controllers.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use super::{TIER, TIER_FLAGS, findings_of, json_of, run_remedy, tier_classes, tiers::pod_webhook};
use crate::scene::{assert_mentions, room_for, service};
use test_support::{
    Client, ControlPlane, Lease, Object, eventually_eq, eventually_some, function,
    function_deployment, priority_class,
};

const POLL: Duration = Duration::from_millis(50);

fn cluster(room: u32) -> Lease {
    let plane = room_for(room);
    plane.start_scheduler();
    plane.start_controllers(&["deployment", "replicaset"]);
    plane.api.load(&tier_classes());
    plane
}

/// Creates the Function, and its Deployment with Fission's strategy.
fn deploy(plane: &ControlPlane, function: &Value, replicas: u32, class: Option<&str>) {
    let function = plane.api.create(function);
    plane.api.create(&function_deployment(&function, "490m", "240Mi").with(json!({"spec": {
        "replicas": replicas,
        "strategy": {"rollingUpdate": {"maxSurge": "20%", "maxUnavailable": "20%"}},
        "template": {"spec": {"priorityClassName": class, "terminationGracePeriodSeconds": 0}},
    }})));
}

/// Does the kubelet's work, and returns the tiers of the Function's bound Pods in order.
fn running(plane: &ControlPlane, function: &str) -> Vec<String> {
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    let mut tiers = Vec::new();
    for pod in plane.api.list_where("Pod", "fieldSelector=spec.nodeName!%3D") {
        if pod["status"]["phase"] == "Pending" {
            // It may be gone already.
            plane.api.request("PATCH", &(Client::path_of(&pod) + "/status"), &ready);
        }
        let labels = &pod["metadata"]["labels"];
        if labels["functionName"] == function {
            tiers.push(labels[TIER].as_str().unwrap_or("none").to_owned());
        }
    }
    tiers.sort();
    tiers
}

#[track_caller]
fn reaches(plane: &ControlPlane, function: &str, tiers: &[&str]) {
    eventually_eq(function, tiers.join(" "), || running(plane, function).join(" "));
}

#[track_caller]
fn finding(plane: &ControlPlane, check: &str, words: &str) -> Value {
    eventually_some(words, || {
        let findings = findings_of(plane.autofission().args(TIER_FLAGS), check);
        findings.into_iter().find(|finding| finding.text("/message").contains(words))
    })
}

/// Runs the remedy, and returns the fewest replicas that `busy` had meanwhile.
fn mend(plane: &ControlPlane, finding: &Value) -> usize {
    thread::scope(|scope| {
        let remedy = scope.spawn(|| run_remedy(plane, finding));
        let mut fewest = running(plane, "busy").len();
        while !remedy.is_finished() {
            fewest = fewest.min(running(plane, "busy").len());
            thread::sleep(POLL);
        }
        fewest
    })
}

fn busy() -> Value {
    function("busy", "python").with_max_scale(4)
}

/// On a full cluster the controller makes room for the surge, as `closed_loop::claims::rollout` shows.
#[test]
fn untiered_replicas_get_their_tiers_a_few_at_a_time() {
    let plane = cluster(5);
    deploy(&plane, &busy(), 4, None);
    reaches(&plane, "busy", &["none"; 4]);
    let _webhook = pod_webhook(&plane);

    let fewest = mend(&plane, &finding(&plane, "tiers", "and 1 more have no tier"));
    assert!(fewest >= 4, "it fell to {fewest} replicas");
    reaches(&plane, "busy", &["base", "surplus", "surplus", "surplus"]);
    finding(&plane, "tiers", "1 base and 3 surplus replicas, and none lacks");
    finding(&plane, "priority", "Functions give way");
}

#[test]
fn first_replicas_that_do_not_preempt_start() {
    let plane = cluster(3);
    plane.api.create(&priority_class("polite", 0));
    let webhook = pod_webhook(&plane);
    deploy(&plane, &busy(), 3, None);
    reaches(&plane, "busy", &["base", "surplus", "surplus"]);

    // This Pod of the released set-up is created while the API server calls no webhook.
    let configuration = plane.api.list("MutatingWebhookConfiguration").remove(0);
    plane.api.delete(&configuration);
    finding(&plane, "priority", "came back unchanged");
    deploy(&plane, &function("released", "python"), 1, Some("runtime"));
    let untiered = finding(&plane, "function", "it has no tier");
    plane.register_pod_webhook(&webhook.https.url, &webhook.authority.bundle());
    mend(&plane, &untiered);
    reaches(&plane, "released", &["base"]);

    deploy(&plane, &function("polite", "python"), 1, Some("polite"));
    mend(&plane, &finding(&plane, "function", "PriorityClass polite does not preempt"));
    reaches(&plane, "polite", &["base"]);
    reaches(&plane, "busy", &["base"]);
}

#[test]
fn a_first_replica_without_room_starts_on_explains_advice() {
    let plane = cluster(2);
    let _webhook = pod_webhook(&plane);
    let services = plane.api.load(&[service("web", 1), service("batch", 1)]);
    deploy(&plane, &function("cold", "python"), 1, None);

    let no_room = finding(&plane, "function", "even if surplus replicas give way");
    let arguments = no_room.text("/remedy/0").split(' ').skip(1);
    let explanation = json_of(plane.autofission().args(TIER_FLAGS).args(arguments));
    assert_mentions(&explanation["waysToRaise"].to_string(), &["Free 500m of cpu on node a"]);
    plane.api.delete(&services[1]);
    reaches(&plane, "cold", &["base"]);
}
