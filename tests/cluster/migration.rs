//! From a release of the Python tool's chart to this one, back, and away.

use serde_json::json;

use crate::{
    scene::{assert_mentions, room_for},
    subcommands::run_in_shell,
};
use test_support::{
    Crds, Kubelet, Object, eventually_eq, fixture, function, object,
    release::{CONFIGURATIONS, Release},
    repository, scratch,
};

#[test]
fn upgrade_rollback_and_uninstall_work_and_a_class_that_fission_names_outlives_them() {
    let plane = room_for(8);
    let api = &plane.api;
    Crds::CertManager.install(api);
    let release = Release::new(&plane, "autofission");
    let old_chart = fixture("peer-chart");
    let old_values = old_chart.join("values.yaml");
    let every_old_value = format!("--values={}", old_values.display());
    let fetcher = "--set=controller.fetcherCpuRequest=510m";
    release.helm("install", &[old_chart.to_str().unwrap(), &every_old_value, fetcher]).succeeds();
    let lasting = || {
        let runtime = api.get(&object("PriorityClass", "autofission-runtime"));
        [release.get("Deployment"), release.get("ServiceAccount"), runtime]
            .map(|object| object["metadata"]["uid"].clone())
    };
    let identities = lasting();
    let old_pod = release.get("Deployment")["spec"]["template"].take();
    let hello = api.create(&function("hello", "python"));

    release
        .deploy("upgrade", &["--reset-then-reuse-values", "--set=image.repository=autofission"])
        .succeeds();
    assert_eq!(lasting(), identities, "nothing was replaced");
    assert_eq!(
        api.dry_run(&release.pod()).ok()["spec"]["preemptionPolicy"],
        "PreemptLowerPriority"
    );
    assert_eq!(api.get(&object("PriorityClass", "autofission-surplus"))["value"], -11);
    release.issue_certificate();
    let pod = release.start_pod();
    eventually_eq("MaxScale with the old release's fetcher, and a drain", 2, || {
        api.max_scale(&hello)
    });
    drop(pod);

    release.helm("rollback", &["1"]).succeeds();
    assert_eq!(release.get("Deployment")["spec"]["template"], old_pod);
    assert!(CONFIGURATIONS.iter().all(|kind| api.list(kind).is_empty()));

    release.helm("rollback", &["2"]).succeeds();
    assert_eq!(lasting(), identities);
    let patch =
        json!({"data": {"runtime-podspec-patch.yaml": "priorityClassName: autofission-runtime"}});
    api.create(&object("ConfigMap", "runtime-podspec-patch").in_namespace("fission").with(patch));
    plane.start_controllers(&["job"]);
    release.uninstall();
    for kind in
        ["Deployment", "Service", "ClusterRole", "Certificate"].iter().chain(&CONFIGURATIONS)
    {
        assert!(!api.exists(&object(kind, "autofission").in_namespace("fission")), "{kind}");
    }
    assert!(!api.exists(&object("PriorityClass", "autofission-controller")));
    assert_eq!(api.get(&object("PriorityClass", "autofission-runtime"))["value"], json!(-10));
    assert_eq!(api.max_scale(&hello), 1);

    // A later release adopts the class that was left.
    release.deploy("install", &[]).succeeds();
    assert_eq!(lasting()[2], identities[2]);
}

/// The first `helm upgrade` after this text of a page.
fn documented_upgrade(page: &str, after: &str) -> String {
    let page = std::fs::read_to_string(repository(page)).unwrap().replace("\\\n", "");
    let mut lines = page.split_once(after).unwrap().1.lines();
    lines.find(|line| line.starts_with("helm upgrade")).unwrap().to_owned()
}

#[test]
fn the_documented_migration_rolls_back_to_the_python_pod_and_pins_no_tag() {
    let plane = room_for(8);
    Crds::CertManager.install(&plane.api);
    let _kubelet = Kubelet::start(&plane.api);
    plane.start_scheduler();
    plane.start_controllers(&["deployment", "replicaset"]);
    let release = Release::new(&plane, "autofission");
    let old_chart = fixture("peer-chart");
    release
        .helm("install", &[old_chart.to_str().unwrap(), "--set=image.tag=0.0.6", "--wait"])
        .succeeds();
    let pods = || plane.api.list("Pod").iter().map(|pod| pod.name().to_owned()).collect::<Vec<_>>();
    let python_pod = pods();
    assert_eq!(python_pod.len(), 1);

    let upgrade = documented_upgrade("docs/migration.md", "## Upgrade the release");
    let never_ready = format!("{upgrade} --set nodeSelector.no=node");
    run_in_shell(&plane, &format!("! {never_ready} --rollback-on-failure --timeout 5s"));
    assert_eq!(release.get("Deployment")["spec"]["strategy"]["type"], "Recreate");
    eventually_eq("the Pods", python_pod.clone(), pods);

    run_in_shell(&plane, &never_ready);
    eventually_eq("the Pods", 2, || pods().len());
    let values =
        plane.helm().args(["get", "values", "autofission", "-n=fission"]).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&values.stdout), &["tag: \"\""]);
    release.helm("rollback", &["1"]).succeeds();
    eventually_eq("the Pods", python_pod, pods);
}

#[test]
fn the_documented_commands_leave_cert_manager() {
    let plane = room_for(8);
    Crds::CertManager.install(&plane.api);
    let release = Release::new(&plane, "autofission");
    release.deploy("install", &[]).succeeds();
    release.issue_certificate();

    let directory = scratch("checkout");
    std::os::unix::fs::symlink(repository("deploy"), directory.join("deploy")).unwrap();
    let page = std::fs::read_to_string(repository("docs/installation.md")).unwrap();
    let (_, recipe) = page.split_once("**From cert-manager to your own.**").unwrap();
    let commands = recipe.split("```").nth(1).unwrap().trim_start_matches("sh");
    let program = env!("CARGO_BIN_EXE_autofission");
    let setup =
        format!("set -e; cd '{}'; autofission() {{ '{program}' \"$@\"; }}", directory.display());
    run_in_shell(&plane, &(setup + commands));

    assert!(plane.api.list("Certificate").is_empty());
    let hello = function("hello", "python").with_max_scale(500);
    let _pod = release.start_pod();
    eventually_eq("the clamp", 7, || plane.api.dry_run(&hello).ok().max_scale());
}
