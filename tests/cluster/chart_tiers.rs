//! What the chart installs for tiers, and what an upgrade, a rollback and an uninstall leave.

use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for};
use test_support::release::Release;
use test_support::{
    Client, ControlPlane, Crds, Object, eventually, eventually_eq, fixture, function,
    function_deployment, object, parse_yaml, pod, priority_class, repository,
};

const TIER: &str = "/metadata/labels/autoscaling.fission.io~1tier";

/// Given tiers, the webhook answers a dry run of this Pod as it would a surplus replica.
fn probe() -> Value {
    let labels = json!({"metadata": {"labels": {"executorType": "newdeploy"}}});
    pod("autofission-doctor", "10m", "16Mi").with(labels)
}

fn wait_for_tiers(api: &Client) {
    eventually("the Pod webhook", || {
        api.dry_run(&probe()).json()["spec"]["priorityClassName"] == "autofission-surplus"
    });
}

/// Creates a Function and its Deployment, whose Pods ask for this class.
fn deploy(api: &Client, name: &str, class: Option<&str>) -> Value {
    let stored = api.create(&function(name, "python"));
    let spec = json!({"priorityClassName": class, "terminationGracePeriodSeconds": 360});
    let deployment = function_deployment(&stored, "490m", "240Mi");
    api.create(&deployment.with(json!({"spec": {"replicas": 0, "template": {"spec": spec}}})))
}

/// Scales a Deployment up, and returns the Pods that this adds.
fn add_replicas(api: &Client, deployment: &Value, count: usize) -> Vec<Value> {
    let query = format!(
        "labelSelector=functionName%3D{}",
        deployment.text("/metadata/labels/functionName")
    );
    let before = api.list_where("Pod", &query);
    let replicas = before.len() + count;
    api.patch(deployment, &json!({"spec": {"replicas": replicas}}));
    eventually_eq("the replicas", replicas, || api.list_where("Pod", &query).len());
    let mut added = api.list_where("Pod", &query);
    added.retain(|pod| before.iter().all(|old| old.name() != pod.name()));
    added
}

/// A new replica is as its template says.
#[track_caller]
fn assert_created_unchanged(api: &Client, deployment: &Value) {
    let pod = &add_replicas(api, deployment, 1)[0];
    let template = &deployment["spec"]["template"];
    assert_eq!(pod.text(TIER), "");
    assert_eq!(pod["metadata"]["annotations"], Value::Null);
    for field in ["priorityClassName", "terminationGracePeriodSeconds", "affinity"] {
        assert_eq!(pod["spec"][field], template["spec"][field], "{field}");
    }
}

/// Every Pod as it is stored, and the generation of each Function's Deployment.
fn workloads(api: &Client) -> (Vec<Value>, Vec<Value>) {
    let query = "labelSelector=executorType";
    let deployments = api.list_where("Deployment", query);
    let generations = deployments.iter().map(|found| found["metadata"]["generation"].clone());
    (api.list_where("Pod", query), generations.collect())
}

/// The chart as it was before tiers, with its certificate.
fn install_released<'a>(plane: &'a ControlPlane, flags: &[&str]) -> Release<'a> {
    Crds::CertManager.install(&plane.api);
    let release = Release::new(plane, "autofission");
    let tiers = json!({"tiers": release.values["tiers"]});
    let release = release.with(json!({"tiers": null}));
    release.deploy_chart(&fixture("chart-format-1"), "install", flags).succeeds();
    release.issue_certificate();
    release.with(tiers)
}

/// Returns the chart's notes.
fn upgrade(release: &Release, flags: &[&str]) -> String {
    release.deploy("upgrade", flags).succeeds().stdout
}

/// The class, priority and preemption policy that Autofission's own Pod is admitted with.
fn own_priority(api: &Client, release: &Release) -> Value {
    let spec = api.dry_run(&release.pod()).ok()["spec"].take();
    json!([spec["priorityClassName"], spec["priority"], spec["preemptionPolicy"]])
}

#[test]
fn each_way_to_upgrade_brings_tiers_and_neither_it_nor_a_rollback_touches_a_replica() {
    let plane = room_for(8);
    let api = &plane.api;
    plane.start_controllers(&["deployment", "replicaset"]);
    let release = install_released(&plane, &[]);
    let released_pod = release.pod();
    // With and without deploy/fission-values.yaml.
    let deployments = [deploy(api, "low", Some("autofission-runtime")), deploy(api, "plain", None)];

    for flags in [&[][..], &["--reset-then-reuse-values"]] {
        for deployment in &deployments {
            assert_created_unchanged(api, deployment);
        }
        let before = workloads(api);
        upgrade(&release, flags);
        release.inject_ca();
        let _pod = release.start_pod();
        wait_for_tiers(api);
        assert_eq!(workloads(api), before, "{flags:?}");
        assert_eq!(own_priority(api, &release), json!([null, 0, "PreemptLowerPriority"]));
        for deployment in &deployments {
            let surplus = &add_replicas(api, deployment, 1)[0];
            assert_eq!(surplus.text(TIER), "surplus", "{flags:?}");
            assert_eq!(surplus["spec"]["priority"], -11);
        }

        let before = workloads(api);
        release.helm("rollback", &["1"]).succeeds();
        assert_eq!(workloads(api), before, "{flags:?}");
        assert_eq!(release.pod(), released_pod);
        assert_eq!(
            own_priority(api, &release),
            json!(["autofission-controller", 1_000_000, "Never"])
        );
        assert_eq!(release.configurations().len(), 2);
        eventually("the Pod webhook to go", || {
            api.dry_run(&probe()).json()["spec"]["priority"] == 0
        });
    }
}

#[test]
fn an_upgrade_keeps_a_class_that_the_user_named() {
    let plane = room_for(8);
    let api = &plane.api;
    let mine = "--set=priorityClasses.controller.name=mine,priorityClasses.controller.value=500";
    let release = install_released(&plane, &[mine]);

    upgrade(&release, &["--reset-then-reuse-values"]);
    assert_eq!(own_priority(api, &release), json!(["mine", 500, "Never"]));

    api.create(&object("PriorityClass", "ours").with(json!({"value": 700})));
    upgrade(&release, &["--reset-then-reuse-values", "--set=priorityClassName=ours"]);
    assert_eq!(own_priority(api, &release), json!(["ours", 700, "PreemptLowerPriority"]));

    let changed = release.deploy(
        "upgrade",
        &["--reset-then-reuse-values", "--set=priorityClasses.surplus.value=-20"],
    );
    assert_mentions(&changed.exits(1).stderr, &["priorityClasses.surplus.name"]);
}

#[test]
fn without_its_own_classes_the_chart_names_those_to_make_and_pods_are_still_admitted() {
    let plane = room_for(8);
    let api = &plane.api;
    api.create(&priority_class("autofission-controller", 1000));
    let release = install_released(&plane, &["--set=priorityClasses.create=false"]);
    let notes = upgrade(&release, &["--reset-then-reuse-values"]);
    assert_mentions(&notes, &["autofission-surplus: value -11", "autofission-base: value -1"]);
    release.inject_ca();
    let _pod = release.start_pod();

    eventually_eq("the tier", "surplus".to_owned(), || {
        api.dry_run(&probe()).ok().text(TIER).to_owned()
    });
    assert_eq!(api.dry_run(&probe()).ok()["spec"]["priority"], 0);
    api.create(&priority_class("autofission-surplus", -11));
    wait_for_tiers(api);
}

#[test]
fn with_the_webhook_down_or_uninstalled_pods_are_created_unchanged_and_tiered_ones_go_on() {
    let plane = room_for(8);
    let api = &plane.api;
    plane.start_controllers(&["deployment", "replicaset", "job"]);
    Crds::CertManager.install(api);
    let release = Release::new(&plane, "autofission");
    release.deploy("install", &["--set=webhook.failurePolicy=Fail"]).succeeds();
    release.issue_certificate();
    let mut replicas = release.start_replicas(2);
    wait_for_tiers(api);
    let deployments = [deploy(api, "low", Some("autofission-runtime")), deploy(api, "plain", None)];
    for (deployment, priority) in deployments.iter().zip([-1, 0]) {
        let base = &add_replicas(api, deployment, 1)[0];
        assert_eq!(base.text(TIER), "base");
        assert_eq!(base["spec"]["priority"], priority);
    }

    // Not even with Fission's label is one of its own Pods sent to the webhook.
    let own = release.pod().with(json!({"metadata": probe()["metadata"]})).in_namespace("fission");
    assert_eq!(api.dry_run(&own).ok().text(TIER), "");

    replicas.pods[0].kill();
    wait_for_tiers(api);
    drop(replicas);
    for deployment in &deployments {
        assert_created_unchanged(api, deployment);
    }

    let before = workloads(api);
    release.uninstall();
    assert!(release.configurations().is_empty());
    for class in ["autofission-base", "autofission-surplus"] {
        assert!(!api.exists(&object("PriorityClass", class)), "{class}");
    }
    assert!(api.exists(&object("PriorityClass", "autofission-runtime")), "a Deployment names it");
    assert_eq!(workloads(api), before);
    for deployment in &deployments {
        assert_created_unchanged(api, deployment);
    }
    // A Pod whose class is gone can still be updated.
    for pod in &before.0 {
        api.patch(pod, &json!({"metadata": {"annotations": {"example.test/seen": "true"}}}));
    }
}

#[test]
fn its_own_pod_starts_on_a_full_node_by_preempting_one_surplus_replica_and_no_service() {
    let plane = room_for(4);
    let api = &plane.api;
    plane.start_scheduler();
    Crds::CertManager.install(api);
    let release = Release::new(&plane, "autofission");
    release.deploy("install", &[]).succeeds();
    let surplus =
        json!({"priorityClassName": "autofission-surplus", "terminationGracePeriodSeconds": 0});
    let web = api.create(&pod("web", "500m", "64Mi").on_node("a"));
    for name in ["x", "y", "z"] {
        api.create(&pod(name, "500m", "64Mi").on_node("a").with(json!({"spec": surplus})));
    }

    let own = api.create(&release.pod());
    eventually("its Pod to be bound", || api.get(&own)["spec"]["nodeName"] == "a");
    assert_eq!(api.get(&web)["metadata"]["deletionTimestamp"], Value::Null);
    assert_eq!(api.list("Pod").len(), 4);

    // Where services fill the node, it waits.
    api.delete(&own);
    for name in ["x", "y", "z"] {
        api.delete(&object("Pod", name));
        api.create(&pod(name, "500m", "64Mi").on_node("a"));
    }
    let own = api.create(&release.pod());
    eventually("the scheduler to turn it down", || {
        api.get(&own).text("/status/conditions/0/reason") == "Unschedulable"
    });
    assert!(api.list("Pod").iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null()));
}

#[test]
fn the_documented_quota_caps_surplus_replicas_alone() {
    let plane = room_for(40);
    let api = &plane.api;
    Crds::CertManager.install(api);
    let release = Release::new(&plane, "autofission");
    release.deploy("install", &[]).succeeds();
    release.issue_certificate();
    let page = std::fs::read_to_string(repository("docs/teams.md")).unwrap();
    let recipe = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    api.create(&parse_yaml(recipe).remove(0).in_namespace("default"));
    let hello = api.create(&function("hello", "python"));

    let _pod = release.start_pod();
    eventually_eq("one base replica, and 8 CPUs of surplus at 510m", 16, || api.max_scale(&hello));
}
