//! `doctor`, on a release installed by Helm.

use serde_json::{Value, json};

use super::{findings_of, parsed, run_in_shell, run_remedy};
use crate::scene::{assert_mentions, room_for, run_replicas};
use test_support::release::Release;
use test_support::{
    Autofission, ControlPlane, Crds, OPT_IN, Object, environment, eventually, eventually_eq,
    executor, function, function_deployment, node, object, peer_rules, replica_labels, scratch,
    unmanaged_function,
};

fn fission(plane: &ControlPlane, version: &str) {
    let mut executor = executor(&[
        ("FETCHER_MINCPU", "10m"),
        ("FETCHER_MINMEM", "16Mi"),
        ("FISSION_DEFAULT_NAMESPACE", "default"),
    ]);
    executor["spec"]["template"]["spec"]["containers"][0]["image"] =
        format!("example.test:5000/fission:{version}").into();
    plane.api.create(&executor);
}

/// What Fission makes for a Function: a Deployment, a Pod, and an HPA with this maximum.
fn deploy(plane: &ControlPlane, function: &Value, hpa_maximum: Option<u32>) -> Value {
    let function = plane.api.create(function);
    let deployment = plane.api.create(&function_deployment(&function, "490m", "240Mi"));
    run_replicas(plane, &function, 1);
    if let Some(maximum) = hpa_maximum {
        let target =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name()});
        plane.api.create(&object("HorizontalPodAutoscaler", deployment.name()).with(json!({
            "metadata": {"labels": replica_labels(&function)},
            "spec": {"scaleTargetRef": target, "maxReplicas": maximum},
        })));
    }
    function
}

/// The findings that are not `ok`, each as its status, check, message and remedy.
fn complaints(autofission: Autofission) -> Vec<String> {
    let finished = autofission.args(["doctor", "-o", "json"]).run();
    let findings = parsed(&finished)["findings"].take();
    let findings = findings.as_array().unwrap();
    assert_eq!(
        finished.code,
        Some(findings.iter().any(|finding| finding["status"] == "failed").into())
    );
    let describe = |finding: &Value| {
        assert_eq!(finding["remedy"] == json!([]), finding["status"] == "skipped", "{finding}");
        format!(
            "{} {}: {} {}",
            finding.text("/status"),
            finding.text("/check"),
            finding.text("/message"),
            finding["remedy"]
        )
    };
    // These releases go without a drain.
    let is_amiss = |finding: &&Value| finding["status"] != "ok" && finding["check"] != "drain";
    findings.iter().filter(is_amiss).map(describe).collect()
}

#[track_caller]
fn assert_finds(complaints: &[String], words: &[&str]) {
    let found =
        complaints.iter().any(|complaint| words.iter().all(|word| complaint.contains(word)));
    assert!(found, "none has {words:?}: {complaints:#?}");
}

#[test]
fn a_sound_release_passes_and_each_fault_of_its_own_is_found() {
    let plane = room_for(8);
    Crds::CertManager.install(&plane.api);
    fission(&plane, "v1.27.0");
    deploy(&plane, &function("hello", "python"), Some(8));
    run_remedy(&plane, &findings_of(plane.autofission(), "environment")[0]);
    let values = json!({
        "webhook": {"shutdownDelaySeconds": 0},
        "tiers": {"enabled": false},
        "drain": {"enabled": false},
        "rbac": {"patchPods": false},
    });
    let release = Release::new(&plane, "autofission").with(values);
    release.deploy("install", &[]).succeeds();
    assert_finds(
        &complaints(plane.autofission()),
        &["failed certificate", "caBundle", "cmctl renew"],
    );

    run_remedy(&plane, &findings_of(plane.autofission(), "permissions")[0]);

    // With a webhook, the one remedy for a priority of 0 is to turn tiers on.
    let priority = &findings_of(plane.autofission(), "priority")[0];
    assert_eq!(priority["remedy"].as_array().unwrap().len(), 1, "{priority}");
    run_remedy(&plane, priority);
    let label = json!({"metadata": {"labels": {"karpenter.sh/nodepool": "default"}}});
    plane.api.create(&node("bought", "100m", "1Gi").with(label));
    run_remedy(&plane, &findings_of(plane.autofission(), "karpenter")[0]);
    run_remedy(&plane, &findings_of(plane.autofission(), "tiers")[0]);
    // No Deployment controller runs here to finish that rollout.
    plane.api.patch(
        &test_support::object("Pod", "hello-0"),
        &json!({"metadata": {"labels": {super::TIER: "base"}}}),
    );

    release.issue_certificate();
    let mut pod = release.start_pod();
    plane.api.set_status(&release.get("Deployment"), &json!({"replicas": 1, "readyReplicas": 1}));
    eventually_eq("a clean bill", Vec::new(), || complaints(plane.autofission()));
    let report = plane.autofission().arg("doctor").run().succeeds().stdout;
    assert_mentions(
        &report,
        &[
            "both routes refused",
            "serving certificate is valid",
            "holds Lease",
            "Functions give way",
        ],
    );
    assert_eq!(plane.api.list("Function").len(), 1, "the probe is a dry run");

    let reader = plane.account("reader", &json!([peer_rules()[0], {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    let limited = complaints(Autofission::new().kubeconfig(&reader.kubeconfig));
    assert!(
        limited.len() == 3 && limited.iter().all(|line| line.starts_with("skipped")),
        "{limited:#?}"
    );

    pod.terminate();
    plane.api.set_status(&release.get("Deployment"), &json!({"readyReplicas": 0}));
    plane.api.delete(&release.get("ClusterRoleBinding"));
    eventually("the binding to go", || complaints(plane.autofission()).len() == 6);
    let found = complaints(plane.autofission());
    assert_finds(&found, &["failed controller", "kubectl describe"]);
    assert_finds(&found, &["failed leader", "nobody holds"]);
    assert_finds(&found, &["failed webhook", "/mutate", "firewall"]);
    assert_finds(&found, &["failed priority", "came back unchanged", "tiers.enabled=true"]);
    assert_finds(&found, &["failed permissions", "patch functions", "helm upgrade autofission"]);
    assert_finds(&found, &["warning permissions", "patch pods", "cut is undone", "rbac.patchPods"]);
}

#[test]
fn a_certificate_near_its_end_is_found_without_reading_it() {
    let plane = room_for(8);
    let directory = scratch("certs");
    let port = test_support::free_port();
    Autofission::new().args(["certs", "--days=3", "--dir"]).arg(&directory).run().succeeds();
    let _daemon = plane.autofission().serving(&directory, port).daemon();
    let ca = std::fs::read(directory.join("ca.crt")).unwrap();
    plane.register_webhook(
        &format!("https://127.0.0.1:{port}"),
        &base64::Engine::encode(&base64::prelude::BASE64_STANDARD, ca),
    );
    assert_finds(
        &complaints(plane.autofission()),
        &["warning certificate", "serving", "certs --force"],
    );
}

#[test]
fn what_fission_silently_ignores_is_found() {
    let plane = room_for(16);
    fission(&plane, "v1.28.0-rc1");
    let scaled = |name, min_scale| {
        function(name, "python").with_strategy(json!({"MinScale": min_scale, "MaxScale": 5}))
    };
    let labelled = deploy(&plane, &unmanaged_function("labelled", "python"), Some(1));
    plane.api.patch(&labelled, &json!({"metadata": {"labels": {OPT_IN: "true"}}}));
    deploy(&plane, &scaled("wedged", 0), Some(3));
    deploy(&plane, &scaled("drifted", 1), Some(3));
    deploy(&plane, &scaled("resized", 1).requesting("1", "1Gi"), None);
    let stray = function("stray", "python").in_namespace("shop");
    plane.api.load(&[
        object("Namespace", "shop"),
        environment("python", "490m", "240Mi").in_namespace("shop"),
        stray.with(json!({"spec": {"environment": {"namespace": ""}}})),
        function("typo", "python").annotated("cluster-capacity", "ture"),
        function("weighty", "python").annotated("weight", "1000"),
    ]);
    let doctor =
        || plane.autofission().env("COLUMNS", "80").args(["doctor", "--fetcher-cpu-request=50m"]);
    insta::assert_snapshot!("doctor", doctor().run().exits(1).stdout);

    // Every remedy that needs only kubectl is run, and its finding goes.
    let findings = parsed(&doctor().arg("-ojson").run())["findings"].take();
    let remedies =
        findings.as_array().unwrap().iter().filter(|finding| finding["check"] == "function");
    let remedies = remedies
        .flat_map(|finding| finding["remedy"].as_array().unwrap())
        .map(|step| step.text(""));
    for remedy in remedies.filter(|remedy| remedy.starts_with("kubectl")) {
        run_in_shell(&plane, remedy);
    }
    let mut left = complaints(plane.autofission());
    left.retain(|complaint| complaint.contains(" function: "));
    assert_eq!(left.len(), 2, "{left:#?}");
    assert_finds(&left, &["default/wedged", "--minscale 1"]);
    assert_finds(&left, &["does not watch namespace shop", "additionalFissionNamespaces={shop}"]);
}

#[test]
fn a_cluster_without_fission_is_told_so() {
    let plane = ControlPlane::lease();
    Crds::Fission.remove(&plane.api);
    assert_finds(&complaints(plane.autofission()), &["failed fission", "CRDs"]);
}
