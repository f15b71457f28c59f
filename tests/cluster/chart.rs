//! `helm install`, in each certificate mode.

use serde_json::{Value, json};

use crate::scene::{assert_denied, assert_mentions, room_for, service};
use test_support::release::{CHART, CONFIGURATIONS, Release};
use test_support::{
    Autofission, Client, ControlPlane, Crds, OPT_IN, Object, eventually, eventually_eq, function,
    object, parse_yaml, peer_rules, read_yaml, repository, run, scratch, tool, unmanaged_function,
};

fn render(flags: &[&str]) -> String {
    let mut helm = tool("helm");
    helm.args(["template", "autofission", "--namespace=fission"]).arg(repository(CHART));
    run(helm.args(flags).env("KUBECONFIG", scratch("no-cluster").join("absent"))).succeeds().stdout
}

/// The webhook is called for this Function, and its reconciler follows the cluster.
fn assert_manages(plane: &ControlPlane, function: &Value, ceiling: i64) {
    let large = function.clone().with_max_scale(500);
    eventually_eq("a clamp", ceiling, || plane.api.dry_run(&large).json().max_scale());
    let malformed = function.clone().annotated("weight", "0");
    eventually("a refusal", || !plane.api.dry_run(&malformed).is_success());
    assert_denied(&plane.api.dry_run(&malformed), &["weight"]);
    let stored = plane.api.create(function);
    eventually_eq("MaxScale", ceiling, || plane.api.max_scale(&stored));
}

fn assert_cannot_read_secrets(plane: &ControlPlane) {
    let account = plane.sign_in("fission", "autofission");
    assert!(account.may("list", "", "nodes", ""));
    for verb in ["get", "list", "watch"] {
        for namespace in ["", "fission", "default"] {
            assert!(!account.may(verb, "", "secrets", namespace));
        }
    }
    let rules = ["Role", "ClusterRole"].map(|kind| {
        plane.api.get(&object(kind, "autofission").in_namespace("fission"))["rules"].to_string()
    });
    assert!(!rules.concat().contains("secrets"), "not even by name");
}

#[test]
fn two_renders_without_a_cluster_are_identical_and_leave_the_ca_to_cert_manager() {
    let first = render(&[]);
    assert_eq!(first, render(&[]));
    assert!(!first.contains("caBundle"));

    let own_issuer = render(&[
        "--set-json",
        r#"webhook.certificate.issuerRef={"kind":"ClusterIssuer","name":"corp"}"#,
    ]);
    let mut objects = parse_yaml(&own_issuer);
    objects.retain(|object| object["apiVersion"] == "cert-manager.io/v1");
    assert_eq!(objects.len(), 1);
    assert_eq!(objects[0]["spec"]["issuerRef"]["name"], "corp");
}

#[test]
fn the_default_install_needs_cert_manager_and_then_does_the_whole_job() {
    let plane = room_for(8);
    let release = Release::new(&plane, "autofission");
    let refused = release.deploy("install", &[]).exits(1);
    assert_mentions(&refused.stderr, &["cert-manager", "existingSecret", "webhook.enabled=false"]);

    Crds::CertManager.install(&plane.api);
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}});
    let namespace = plane.api.patch(&object("Namespace", "fission"), &restricted);
    let installed = release.deploy("install", &[]);
    let unlabelled = json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": null}}});
    plane.api.patch(&namespace, &unlabelled);
    assert!(!installed.succeeds().stderr.contains("PodSecurity"));
    release.issue_certificate();
    let pod = release.start_pod();

    let hello = function("hello", "python");
    // With its drain a replica takes 510m.
    assert_manages(&plane, &hello, 7);
    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 4, || plane.api.max_scale(&hello));
    eventually("an Event", || !plane.api.events(&hello, "MaxScaleChanged").is_empty());
    assert!(release.get("Lease")["spec"]["holderIdentity"].is_string());
    let log = pod.log();
    let mut complaints =
        log.lines().filter(|line| !line.contains("INFO") && !line.contains("priority"));
    assert_eq!(complaints.next(), None, "every permission that it uses is granted");
    assert_cannot_read_secrets(&plane);

    // An upgrade neither fights the injector nor drops its work.
    let bundles = || -> Vec<Value> {
        let configurations = release.configurations().into_iter();
        configurations.map(|mut found| found["webhooks"][0]["clientConfig"].take()).collect()
    };
    let injected = bundles();
    assert_eq!(injected.len(), 3);
    let timeouts = "--set=webhook.timeoutSeconds=29,tiers.timeoutSeconds=29";
    release.deploy("upgrade", &[timeouts]).succeeds();
    assert_eq!(bundles(), injected);
}

/// Installs with a Secret and a CA from `autofission certs`.
fn install_with_own_secret(plane: &ControlPlane, release: &Release, name: &str) {
    let certs = scratch("certs");
    Autofission::new().args(["certs", "--service", name, "--dir"]).arg(&certs).run().succeeds();
    let mut kubectl = plane.kubectl();
    kubectl.current_dir(&certs).args(["create", "secret", "tls", &format!("{name}-tls")]);
    run(kubectl.args(["--namespace=fission", "--cert=tls.crt", "--key=tls.key"])).succeeds();
    let bundle = format!("--set-file=webhook.certificate.caBundle={}/ca.crt", certs.display());
    release
        .deploy("install", &["--set=webhook.certificate.mode=existingSecret", &bundle])
        .succeeds();
}

#[test]
fn two_releases_with_their_own_secrets_and_labels_coexist() {
    let plane = room_for(8);
    let first = Release::new(&plane, "autofission");
    let second = Release::new(&plane, "autofission-batch")
        .with(json!({"controller": {"managedLabel": "example.test/batch", "minFreeCpu": "1"}}));
    install_with_own_secret(&plane, &first, "autofission");
    install_with_own_secret(&plane, &second, "autofission-batch");
    let _pods = [first.start_pod(), second.start_pod()];

    assert_manages(&plane, &function("hello", "python"), 7);
    let batch = json!({"metadata": {"labels": {"example.test/batch": "true"}}});
    assert_manages(&plane, &unmanaged_function("batch", "python").with(batch), 5);
    assert_ne!(
        first.get("Lease")["spec"]["holderIdentity"],
        second.get("Lease")["spec"]["holderIdentity"]
    );
    assert_cannot_read_secrets(&plane);
}

#[test]
fn without_the_webhook_max_scale_still_converges() {
    let plane = room_for(8);
    let release = Release::new(&plane, "autofission").with(json!({"webhook": {"enabled": false}}));
    release.deploy("install", &[]).succeeds();
    let _pod = release.start_pod();

    assert!(CONFIGURATIONS.iter().all(|kind| plane.api.list(kind).is_empty()));
    let hello = plane.api.create(&function("hello", "python").with_max_scale(500));
    assert_eq!(hello.max_scale(), 500);
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));
    assert_cannot_read_secrets(&plane);
}

#[test]
fn while_no_pod_answers_it_fails_open_or_closed_with_exemptions() {
    let plane = room_for(8);
    let api = &plane.api;
    let release = Release::new(&plane, "autofission");
    install_with_own_secret(&plane, &release, "autofission");
    let finalizer = json!({"metadata": {"finalizers": ["fission.io/function-cleanup"]}});
    let hello = api.create(&function("hello", "python").with(finalizer));

    let chart = repository(CHART);
    let closed = [chart.to_str().unwrap(), "--reuse-values", "--set=webhook.failurePolicy=Fail"];
    release.helm("upgrade", &closed).succeeds();
    eventually("creation to fail", || !api.dry_run(&function("new", "python")).is_success());
    let patch = json!({}).with_max_scale(2);
    assert_mentions(&api.try_patch(&hello, &patch).refusal(), &["failed calling webhook"]);
    let disguised = Client::path_of(&hello) + "?fieldManager=autofission";
    api.request("PATCH", &disguised, &patch).refusal();

    api.create(&unmanaged_function("unmanaged", "python"));
    let itself = plane.sign_in("fission", "autofission");
    itself.api.try_patch(&hello, &patch).refusal();
    plane.autofission().kubeconfig(&itself.kubeconfig).once().succeeds();
    assert_eq!(api.max_scale(&hello), 8);
    api.delete(&hello);
    api.patch(&hello, &json!({"metadata": {"finalizers": null}}));
    assert!(!api.exists(&hello));
}

#[test]
fn the_defaults_are_highly_available_and_every_port_can_move() {
    let rendered = |flags: &[&str], kind: &str| {
        let mut objects = parse_yaml(&render(flags)).into_iter();
        objects.find(|object| object["kind"] == kind).expect(kind)["spec"].take()
    };
    let deployment = rendered(&[], "Deployment");
    let pod = &deployment["template"]["spec"];
    assert_eq!(deployment["replicas"], 2);
    assert_eq!(pod["topologySpreadConstraints"][0]["topologyKey"], "kubernetes.io/hostname");
    assert_eq!(rendered(&[], "PodDisruptionBudget")["maxUnavailable"], 1);
    assert_mentions(&pod.to_string(), &["--leader-elect", "--webhook-address=[::]:10250"]);

    let moved = [
        "--set=hostNetwork=true,webhook.port=10260,metrics.port=10261",
        r#"--set-json=networkPolicy.metricsFrom=[{"podSelector":{}}]"#,
    ];
    let pod = rendered(&moved, "Deployment")["template"]["spec"].take();
    assert_eq!(pod["hostNetwork"], true);
    assert_mentions(&pod.to_string(), &["-address=[::]:10260", "-address=[::]:10261"]);
    let ports = &pod["containers"][0]["ports"];
    assert_eq!(ports[0], json!({"name": "webhook", "containerPort": 10260, "protocol": "TCP"}));
    assert_eq!(ports[1], json!({"name": "metrics", "containerPort": 10261, "protocol": "TCP"}));
    // No selector matches an API server, so the webhook's rule has no `from`.
    let ingress = json!([
        {"ports": [{"port": 10260, "protocol": "TCP"}]},
        {"ports": [{"port": 10261, "protocol": "TCP"}], "from": [{"podSelector": {}}]},
    ]);
    assert_eq!(rendered(&moved, "NetworkPolicy")["ingress"], ingress);
}

#[test]
fn a_runtime_priority_that_buys_no_nodes_comes_with_a_new_name() {
    let plane = room_for(8);
    let release = Release::new(&plane, "autofission").with(json!({"webhook": {"enabled": false}}));
    release.deploy("install", &[]).succeeds();
    let idle =
        "--set=priorityClasses.runtime.name=autofission-idle,priorityClasses.runtime.value=-11";
    release.deploy("upgrade", &[idle]).succeeds();
    let value = |name| plane.api.get(&object("PriorityClass", name))["value"].take();
    assert_eq!([value("autofission-runtime"), value("autofission-idle")], [-10, -11]);
}

#[test]
fn the_example_policy_reserves_the_opt_in_and_its_annotations_and_lets_autofission_write() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let plain = plane.api.create(&unmanaged_function("plain", "python"));
    let rules = json!([{"apiGroups": ["fission.io"], "resources": ["functions"], "verbs": ["*"]}]);
    let tenant = plane.account("tenant", &rules).api;
    plane.api.load(&read_yaml(&repository("deploy/restrict-opt-in.yaml")));
    eventually("the policy", || !tenant.dry_run(&function("new", "python")).is_success());

    tenant.try_patch(&plain, &json!({"metadata": {"labels": {OPT_IN: "true"}}})).refusal();
    for (key, value) in [
        ("cluster-capacity", "false"),
        ("weight", "100"),
        ("max-scale", "9"),
        ("surplus-grace-seconds", "60"),
    ] {
        tenant.try_patch(&hello, &json!({}).annotated(key, value)).refusal();
    }
    tenant.patch(&hello, &json!({"spec": {"functionTimeout": 5}}));
    let itself = plane.account("itself", &peer_rules());
    plane.autofission().kubeconfig(&itself.kubeconfig).once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 8);
}
