//! What `status`, `explain` and `doctor` say of tiers.

use serde_json::{Value, json};

use super::{TIER, TIER_FLAGS, dump, findings_of, json_of, run_remedy, tier_classes};
use crate::scene::{assert_mentions, follower, room_for};
use test_support::{
    Autofission, ControlPlane, Object, Webhook, environment, eventually, function, node, object,
    replica,
};

/// `busy` fills the node with 1 base replica, 6 surplus ones and 1 without a tier.
fn full_cluster() -> Vec<Value> {
    let stored = |name| function(name, "python").with(json!({"metadata": {"uid": name}}));
    let busy = stored("busy");
    let running = |name: &str| replica(&busy, name, "490m", "240Mi").on_node("a");
    let mut objects = tier_classes();
    objects.extend([
        node("a", "4", "8Gi"),
        environment("python", "490m", "240Mi")
            .with(json!({"spec": {"terminationGracePeriod": 360}})),
        busy.clone().with_max_scale(8),
        stored("hello"),
        running("old"),
        running("first").with(json!({"metadata": {"labels": {TIER: "base"}}})),
    ]);
    for index in 0..6 {
        objects.push(running(&format!("surplus-{index}")).with(json!({
            "metadata": {"labels": {TIER: "surplus"}},
            "spec": {"priorityClassName": "surplus", "priority": -11, "preemptionPolicy": "Never"},
        })));
    }
    objects
}

fn on_dump(arguments: &[&str], objects: &[Value]) -> Autofission {
    let autofission = Autofission::new().env("COLUMNS", "80").args(TIER_FLAGS).args(arguments);
    autofission.arg("-f").arg(dump(objects))
}

#[test]
fn status_and_explain_show_tiers_and_borrowed_room() {
    let objects = full_cluster();
    let text = |arguments| on_dump(arguments, &objects).run().succeeds().stdout;
    insta::assert_snapshot!("status", text(&["status", "-n", "default"]));
    insta::assert_snapshot!("explain", text(&["explain", "hello"]));
    assert_mentions(&text(&["explain", "busy"]), &["8 replicas (1 base, 6 surplus, 1 without"]);

    let status = json_of(on_dump(&["status"], &objects));
    let busy = &status["functions"][0];
    assert_eq!(
        [&busy["baseReplicas"], &busy["surplusReplicas"], &busy["untieredReplicas"]],
        [1, 6, 1]
    );
    assert_eq!(status["spare"]["borrowed"]["cpu"], "3500m");
    assert_eq!(
        json_of(on_dump(&["explain", "hello"], &objects))["tiers"],
        json!({
            "base": {"priorityClass": null, "priority": 0, "preempts": true},
            "surplus": {"priorityClass": "surplus", "priority": -11, "preempts": false},
            "maxBaseReplicas": 1,
            "surplusGraceSeconds": 65,
            "baseNeedsPreemption": true,
            "drain": false,
            "noDrainBecause": null,
        })
    );
}

#[test]
fn the_advice_on_a_quota_for_surplus_replicas_gives_exactly_one_more() {
    let explain = |hard: &str| {
        let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["surplus"]});
        let hard = json!({"requests.cpu": hard});
        let mut objects = tier_classes();
        objects.extend([
            node("a", "8", "8Gi"),
            environment("python", "490m", "240Mi"),
            function("hello", "python").with_strategy(json!({"MinScale": 2, "MaxScale": 2})),
            object("ResourceQuota", "borrowing").with(json!({
                "spec": {"hard": hard, "scopeSelector": {"matchExpressions": [scope]}},
                "status": {"hard": hard},
            })),
        ]);
        json_of(on_dump(&["explain", "hello"], &objects))
    };
    let before = explain("1");
    assert_eq!([&before["capacity"], &before["quotas"][0]["exempt"]], [4, 2]);
    assert_mentions(before.text("/waysToRaise/0/action"), &["from 1 to 1500m"]);
    assert_eq!(explain("1500m")["capacity"], 5);
}

/// A webhook with tiers on, which the API server calls for Pods.
pub fn pod_webhook(plane: &ControlPlane) -> Webhook {
    let webhook = follower(plane).args(TIER_FLAGS).unregistered_webhook();
    plane.register_pod_webhook(&webhook.https.url, &webhook.authority.bundle());
    webhook
}

/// The one finding of this check, as its status and its message.
fn verdict(autofission: Autofission, check: &str) -> String {
    let findings = findings_of(autofission.args(TIER_FLAGS), check);
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    format!("{}: {}", finding.text("/status"), finding.text("/message"))
}

#[test]
fn a_dry_run_shows_whether_functions_give_way() {
    let plane = room_for(8);
    plane.api.load(&tier_classes());
    plane.api.create(&function("hello", "python"));
    let priority = || verdict(plane.autofission(), "priority");
    assert_mentions(&priority(), &["failed:", "came back unchanged"]);

    let _webhook = pod_webhook(&plane);
    assert_mentions(&priority(), &["ok:", "PriorityClass surplus, of priority -11"]);
    assert!(plane.api.list("Pod").is_empty(), "the probe is a dry run");

    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    let reader = plane.account("reader", &rules);
    let as_reader = verdict(Autofission::new().kubeconfig(&reader.kubeconfig), "priority");
    assert_mentions(&as_reader, &["skipped:", "cannot create resource"]);

    plane.api.delete(&object("PriorityClass", "surplus"));
    eventually("the class to be missed", || priority().contains("did not get PriorityClass"));
    run_remedy(&plane, &findings_of(plane.autofission().args(TIER_FLAGS), "tiers")[0]);
    eventually("the class to be back", || priority().starts_with("ok:"));
}

#[test]
fn the_dry_run_passes_pod_security_limit_ranges_and_a_full_quota() {
    let plane = room_for(8);
    plane.api.load(&tier_classes());
    let _webhook = pod_webhook(&plane);
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    plane.api.create(&object("Namespace", "strict").with(restricted));
    let limits = json!([
        {"type": "Container", "min": {"memory": "8Mi"}, "max": {"cpu": "1", "memory": "1Gi"}},
        {"type": "Pod", "maxLimitRequestRatio": {"ephemeral-storage": "2"}},
    ]);
    let range = object("LimitRange", "bounds").with(json!({"spec": {"limits": limits}}));
    plane.api.create(&range.in_namespace("strict"));
    let fill_quota = |name: &str, hard: Value| {
        let quota = object("ResourceQuota", name).with(json!({"spec": {"hard": hard}}));
        let quota = plane.api.create(&quota.in_namespace("strict"));
        plane.api.set_status(&quota, &json!({"hard": hard, "used": hard}));
    };
    let priority = || {
        let doctor = plane.autofission().args(["doctor", "-n", "strict"]).args(TIER_FLAGS);
        let report = doctor.run().stdout;
        report.lines().find(|line| line.contains("  priority  ")).unwrap().to_owned()
    };

    fill_quota("cpu", json!({"requests.cpu": "2", "limits.cpu": "2"}));
    assert_mentions(&priority(), &["ok ", "Functions give way"]);
    fill_quota("pods", json!({"pods": "3"}));
    eventually("a skip", || priority().starts_with("skip"));
    assert_mentions(&priority(), &["exceeded quota: pods"]);
}

#[test]
fn karpenter_draws_a_warning_until_surplus_replicas_have_a_node_selector() {
    let plane = room_for(8);
    assert!(findings_of(plane.autofission(), "karpenter").is_empty());

    let label = json!({"metadata": {"labels": {"karpenter.sh/nodepool": "default"}}});
    plane.api.patch(&object("Node", "a"), &label);
    assert_mentions(&verdict(plane.autofission(), "karpenter"), &["warning:", "Every node"]);
    let confined = plane.autofission().arg("--surplus-node-selector=!karpenter.sh/nodepool");
    assert_mentions(&verdict(confined, "karpenter"), &["ok:"]);

    plane.api.delete(&object("Node", "a"));
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let crd = object("CustomResourceDefinition", "nodepools.karpenter.sh").with(json!({"spec": {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"plural": "nodepools", "kind": "NodePool"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }}));
    plane.api.create(&crd);
    eventually("its API to be found", || findings_of(plane.autofission(), "karpenter").len() == 1);
    plane.api.delete(&crd);
    eventually("its API to go", || findings_of(plane.autofission(), "karpenter").is_empty());
}
