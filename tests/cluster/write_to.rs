//! `--write-to=hpa` in `--once`, dry runs and the command line.

use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for};
use test_support::release::Release;
use test_support::{
    Client, ControlPlane, Object, eventually, fixture, function, function_deployment, object,
    read_yaml, replica_labels,
};

/// Returns the Function and its HPA.
fn deploy(api: &Client, name: &str, max_scale: i64) -> (Value, Value) {
    let function = api.create(&function(name, "python").with_max_scale(max_scale));
    let deployment = api.create(&function_deployment(&function, "490m", "240Mi"));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name()});
    let hpa = api.create(&object("HorizontalPodAutoscaler", deployment.name()).with(json!({
        "metadata": {"labels": replica_labels(&function)},
        "spec": {"scaleTargetRef": target, "maxReplicas": max_scale},
    })));
    (function, hpa)
}

#[test]
fn under_the_charts_role_once_holds_and_releases_an_hpa_and_writes_no_function() {
    let plane = room_for(8);
    let api = &plane.api;
    let values = json!({"controller": {"writeTo": "hpa", "sharing": "independent"}, "webhook": {"enabled": false}});
    Release::new(&plane, "autofission").with(values).deploy("install", &[]).succeeds();
    let account = plane.sign_in("fission", "autofission");
    eventually("the role", || account.may("patch", "autoscaling", "horizontalpodautoscalers", ""));
    assert!(!account.may("patch", "fission.io", "functions", ""));
    let controller = || {
        plane
            .autofission()
            .kubeconfig(&account.kubeconfig)
            .args(["--write-to=hpa", "--sharing=independent"])
    };
    let (hello, hpa) = deploy(api, "hello", 500);
    deploy(api, "capped", 3);

    let log = controller().arg("--dry-run").once().succeeds().stderr;
    assert_mentions(&log, &["would set its HPA's maximum from 500 to 8"]);
    assert_eq!(api.get(&hpa).version(), hpa.version());

    controller().once().succeeds();
    let held = api.get(&hpa);
    assert_eq!(held["spec"]["maxReplicas"], 8);
    controller().once().succeeds();
    assert_eq!(api.get(&hpa).version(), held.version());
    assert_eq!(api.get(&hello).version(), hello.version());

    // The subcommands take the mode from the installed controller.
    let explanation = plane.autofission().args(["explain", "capped"]).run().succeeds().stdout;
    assert_mentions(&explanation, &["Its own MaxScale of 3 is the limit", "--maxscale 8"]);

    api.patch(&hello, &json!({}).annotated("cluster-capacity", "false"));
    controller().once().succeeds();
    let released = api.get(&hpa);
    assert_eq!(released["spec"]["maxReplicas"], 500);
    assert!(released["metadata"]["annotations"].is_null());
}

#[test]
fn it_is_the_default_where_fission_has_function_versions() {
    let plane = ControlPlane::lease();
    plane.api.load(&[test_support::node("a", "4", "8Gi")]);
    let advice = "functionversions";
    assert!(!plane.autofission().once().succeeds().stderr.contains(advice));

    plane.api.create(&test_support::environment("python", "490m", "240Mi"));
    let hello = plane.api.create(&function("hello", "python").with_max_scale(50));

    let environments = test_support::files_in(&fixture("crds/fission"), "yaml").remove(0);
    let definition = plane.api.create(&read_yaml(&environments).remove(0).with(json!({
        "metadata": {"name": "functionversions.fission.io"},
        "spec": {"names": {"kind": "FunctionVersion", "plural": "functionversions"}},
    })));
    let is_announced = || plane.api.http.get("/apis/fission.io/v1").unwrap().text.contains(advice);
    eventually("the definition to be announced", is_announced);
    plane.autofission().once().succeeds();
    let daemon = plane.autofission().daemon();
    eventually("a pass", || daemon.metrics().of_function("ceiling", "hello") == Some(8));
    plane.autofission().arg("doctor").run().succeeds();
    drop(daemon);
    let unwritten = plane.api.get(&hello);
    let log = plane.autofission().arg("--write-to=function").once().succeeds().stderr;
    let log_for_hpas = plane.autofission().arg("--write-to=hpa").once().succeeds().stderr;
    let report = plane.autofission().args(["doctor", "--write-to=function"]).run().exits(1).stdout;
    // The next test gets this control plane with its definitions.
    plane.api.delete(&definition);
    eventually("the definition to go", || !is_announced());

    assert_eq!(unwritten, hello);
    assert_mentions(&log, &[advice, "--write-to=hpa"]);
    assert!(!log_for_hpas.contains(advice));
    assert_mentions(&report, &[advice, "AUTOFISSION_WRITE_TO=auto"]);
}
