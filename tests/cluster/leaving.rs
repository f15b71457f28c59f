//! A Function gets its own `MaxScale` back, also when things are broken.

use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for};
use test_support::{
    Client, ControlPlane, Crds, Object, eventually, eventually_eq, function, function_deployment,
    object, release::Release, unmanaged_function,
};

const TEAM: &str = "--managed-label=example.test/team";

fn of_team(name: &str) -> Value {
    unmanaged_function(name, "python")
        .with_max_scale(2)
        .with(json!({"metadata": {"labels": {"example.test/team": "true"}}}))
}

/// Its `MaxScale`, and whether it has an annotation that Autofission wrote.
fn state(api: &Client, function: &Value) -> (i64, bool) {
    let stored = api.get(function);
    let keys =
        ["calculated-maxscale", "previous-maxscale", "limited-by", "ready-nodes", "managed-for"];
    (stored.max_scale(), keys.iter().any(|key| !stored.annotation(key).is_empty()))
}

fn once(plane: &ControlPlane, flags: &[&str]) {
    plane.autofission().arg("--sharing=independent").args(flags).once().succeeds();
}

#[test]
fn opting_out_returns_the_last_max_scale_that_the_user_submitted_unless_it_submits_another() {
    let plane = room_for(8);
    let api = &plane.api;
    let _webhook = plane.autofission().arg("--settle-seconds=0").webhook(&plane);
    let hello = api.create(&function("hello", "python").with_max_scale(3));
    let opt_in = |value| json!({}).annotated("cluster-capacity", value);
    eventually_eq("the ceiling", (8, true), || state(api, &hello));
    assert_eq!(api.patch(&hello, &json!({}).with_max_scale(5)).max_scale(), 8);

    api.patch(&hello, &opt_in("false"));
    assert_eq!(state(api, &hello), (5, false));

    api.patch(&hello, &opt_in("true"));
    eventually_eq("the ceiling", (8, true), || state(api, &hello));
    api.patch(&hello, &opt_in("false").with_max_scale(2));
    assert_eq!(state(api, &hello), (2, false));
}

#[test]
fn each_controller_restores_its_own_functions_whose_opting_out_the_webhook_missed() {
    let plane = room_for(8);
    let api = &plane.api;
    let ours = api.create(&function("ours", "python").with_max_scale(3));
    let (theirs, left) = (api.create(&of_team("theirs")), api.create(&of_team("left")));
    once(&plane, &[]);
    once(&plane, &[TEAM]);
    api.patch(&ours, &json!({}).annotated("cluster-capacity", "false"));
    api.patch(&left, &json!({"metadata": {"labels": null}}));

    let _daemon = plane.autofission().daemon();
    eventually_eq("ours", (3, false), || state(api, &ours));
    assert_eq!([state(api, &theirs), state(api, &left)], [(8, true); 2]);
    once(&plane, &[TEAM]);
    assert_eq!([state(api, &theirs), state(api, &left)], [(8, true), (2, false)]);
}

#[test]
fn restore_goes_on_past_a_function_that_it_cannot_write_and_can_be_run_again() {
    let plane = room_for(8);
    let api = &plane.api;
    let locked = api.create(&function("a-locked", "python").with_max_scale(2));
    let hello = api.create(&function("hello", "python").with_max_scale(3));
    // As the Python tool leaves one.
    let inherited = api.create(
        &function("inherited", "python").with_max_scale(6).annotated("calculated-maxscale", "6"),
    );
    let theirs = api.create(&of_team("theirs"));
    once(&plane, &[]);
    once(&plane, &[TEAM]);
    let rule = json!({"apiGroups": ["fission.io"], "apiVersions": ["v1"], "resources": ["functions"], "operations": ["UPDATE"]});
    let lock = object("ValidatingAdmissionPolicyBinding", "lock")
        .with(json!({"spec": {"policyName": "lock", "validationActions": ["Deny"]}}));
    api.load(&[
        object("ValidatingAdmissionPolicy", "lock").with(json!({"spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "object.metadata.name != 'a-locked'"}],
        }})),
        lock.clone(),
    ]);
    let is_locked = || {
        !api.try_patch(&locked, &json!({"metadata": {"annotations": {"example.test/x": "1"}}}))
            .is_success()
    };
    eventually("the policy", is_locked);
    let restore = |arguments: &[&str]| plane.autofission().arg("restore").args(arguments).run();

    assert_mentions(
        &restore(&["hello", "--dry-run"]).succeeds().stdout,
        &["from 8 to its own 3", "dry run"],
    );
    assert_eq!(state(api, &hello), (8, true));
    assert_mentions(&restore(&["--all"]).exits(1).stderr, &["default/a-locked"]);
    assert_eq!(
        [&hello, &inherited, &theirs].map(|each| state(api, each)),
        [(3, false), (1, false), (8, true)]
    );

    api.delete(&lock);
    eventually("the policy to go", || !is_locked());
    assert_eq!(restore(&["--all"]).succeeds().stdout.lines().count(), 1);
    assert_eq!(restore(&["--all"]).succeeds().stdout, "Nothing to restore.\n");
    assert_mentions(&restore(&["theirs"]).exits(1).stderr, &["another installation"]);
    assert_mentions(&restore(&["helo"]).exits(1).stderr, &["Did you mean hello"]);
    restore(&[]).exits(2);
}

#[test]
fn restore_releases_a_held_hpa_and_writes_no_function() {
    let plane = room_for(8);
    let api = &plane.api;
    let hello = api.create(&function("hello", "python").with_max_scale(50));
    let deployment = api.create(&function_deployment(&hello, "490m", "240Mi"));
    let hpa = api.create(&test_support::workloads::hpa(&hello, &deployment));
    once(&plane, &["--write-to=hpa"]);
    assert_eq!(api.get(&hpa)["spec"]["maxReplicas"], 8);

    plane.autofission().args(["restore", "--all"]).run().succeeds();
    let released = api.get(&hpa);
    assert_eq!(
        (&released["spec"]["maxReplicas"], &released["metadata"]["annotations"]),
        (&json!(50), &Value::Null)
    );
    assert_eq!(api.get(&hello), hello);
}

#[test]
fn an_uninstall_whose_hook_cannot_run_fails_by_the_jobs_own_deadline() {
    let plane = room_for(8);
    Crds::CertManager.install(&plane.api);
    plane.start_controllers(&["job"]);
    let release = Release::new(&plane, "autofission");
    release.deploy("install", &[]).succeeds();
    // The test's own limit on a command is as short as that deadline.
    let mut helm = plane.helm();
    let output = helm.args(["uninstall", "autofission", "--namespace=fission"]).output().unwrap();
    assert!(!output.status.success());
    let job = plane.api.get(&object("Job", "autofission-restore").in_namespace("fission"));
    assert_mentions(&job["status"].to_string(), &["DeadlineExceeded"]);
    assert!(!plane.api.exists(&object("Deployment", "autofission").in_namespace("fission")));
    assert!(!plane.api.exists(&object("ClusterRoleBinding", "autofission-restore")));
}
