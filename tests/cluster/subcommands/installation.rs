//! Which Deployment's flags apply, when a tenant has a copy of it.

use serde_json::{Value, json};

use super::{dump, findings_of, json_of, parsed};
use crate::scene::{assert_mentions, room_for};
use test_support::release::Release;
use test_support::{
    Autofission, Object, deployment, environment, executor, function, node, object, peer_rules,
    priority_class, repository, run, scratch,
};

/// With this flag, `hello` has room for 6 replicas and not 8.
const REAL: &str = "--min-free-cpu=25%";

fn controller(namespace: &str, arguments: &[&str]) -> Value {
    let labels = json!({"app.kubernetes.io/name": "autofission", "app.kubernetes.io/instance": "autofission"});
    let container = json!({"name": "autofission", "image": "example.test/a:1", "args": arguments});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    deployment("autofission", &template).in_namespace(namespace)
}

/// A tenant's controller, which points to the tenant's executor. They sort first in any list.
fn look_alikes() -> [Value; 2] {
    [
        controller("a-tenant", &["--min-free-cpu=75%", "--fission-namespace=a-tenant"]),
        executor(&[("FETCHER_MINCPU", "1510m")]).in_namespace("a-tenant"),
    ]
}

fn of_the_chart(object: Value) -> Value {
    object.with(json!({"metadata": {"labels": {"helm.sh/chart": "autofission-0.1.0"}}}))
}

fn binding(namespace: &str) -> Value {
    let subject = json!({"kind": "ServiceAccount", "name": "autofission", "namespace": namespace});
    object("ClusterRoleBinding", "autofission").with(json!({"subjects": [subject]}))
}

fn explain(others: &[Value]) -> Autofission {
    let mut objects = vec![
        node("a", "4", "8Gi"),
        environment("python", "490m", "240Mi"),
        function("hello", "python"),
    ];
    objects.extend(look_alikes());
    objects.extend_from_slice(others);
    Autofission::new().args(["explain", "hello", "-f"]).arg(dump(&objects))
}

/// Returns the warnings.
#[track_caller]
fn assert_settings(explain: Autofission, from: Option<&str>, ceiling: u32) -> String {
    let finished = explain.arg("-ojson").run().succeeds();
    let explained = parsed(&finished);
    assert_eq!(explained["settingsFrom"].as_str(), from);
    assert_eq!(explained["ceiling"], ceiling);
    finished.stderr
}

#[test]
fn in_a_dump_each_cluster_scoped_object_of_the_release_points_to_its_deployment() {
    let service = json!({"namespace": "platform", "name": "autofission"});
    let webhook = object("ValidatingWebhookConfiguration", "autofission")
        .with(json!({"webhooks": [{"clientConfig": {"service": service}}]}));
    let class =
        priority_class("autofission-runtime", -10).with(json!({"metadata": {"annotations": {
            "meta.helm.sh/release-name": "autofission",
            "meta.helm.sh/release-namespace": "platform",
        }}}));
    for reference in [binding("platform"), webhook, class] {
        let objects = [controller("platform", &[REAL]), of_the_chart(reference)];
        let warnings = assert_settings(explain(&objects), Some("platform/autofission"), 6);
        assert_mentions(&warnings, &["a-tenant/autofission is ignored"]);
    }
}

#[test]
fn a_look_alike_is_taken_only_if_the_user_names_it() {
    let warnings = assert_settings(explain(&[binding("a-tenant")]), None, 8);
    assert_mentions(&warnings, &["a-tenant/autofission is ignored", "--installation"]);

    let named =
        explain(&[controller("platform", &[REAL])]).arg("--installation=platform/autofission");
    assert_eq!(assert_settings(named, Some("platform/autofission"), 6), "");
    let missing = explain(&[]).arg("--installation=platform/autofission").run().exits(1);
    assert_mentions(&missing.stderr, &["no Deployment platform/autofission"]);
    explain(&[]).arg("--installation=autofission").run().exits(2);
}

#[test]
fn fissions_namespace_is_trusted_unless_the_release_has_it_elsewhere() {
    let old_dump = explain(&[controller("fission", &[REAL])]);
    let warnings = assert_settings(old_dump, Some("fission/autofission"), 6);
    assert_mentions(&warnings, &["Fission's namespace", "the dump has no clusterrolebindings"]);

    // The copy alone manages the default opt-in, which would have it chosen.
    let squatted = [
        controller("platform", &[REAL, "--fission-namespace=platform", "--managed-value=yes"]),
        of_the_chart(binding("platform")),
        controller("fission", &[]),
        executor(&[("FETCHER_MINCPU", "1510m")]),
    ];
    assert_settings(explain(&squatted), Some("platform/autofission"), 6);
}

#[test]
fn a_release_of_the_released_chart_is_told_from_its_copy_by_every_reader() {
    let plane = room_for(8);
    plane.api.load(&[object("Namespace", "a-tenant"), function("hello", "python")]);
    plane.api.load(&look_alikes());
    let explain = |autofission: Autofission| autofission.args(["explain", "hello"]);
    assert_settings(explain(plane.autofission()), None, 8);

    let values = json!({"controller": {"minFreeCpu": "25%"}, "webhook": {"enabled": false}});
    let mut release = Release::new(&plane, "autofission");
    release.values = values;
    release.deploy_chart(&repository("tests/fixtures/chart-format-1"), "install", &[]).succeeds();
    let warnings = assert_settings(explain(plane.autofission()), Some("fission/autofission"), 6);
    assert!(!warnings.contains("Nothing confirms"), "{warnings}");
    let status = json_of(plane.autofission().arg("status"));
    assert_eq!(status["functions"][0]["ceiling"], 6);
    let findings = json!(findings_of(plane.autofission(), "controller")).to_string();
    assert_mentions(
        &findings,
        &["a-tenant/autofission is ignored", "fission/autofission has no ready"],
    );

    let mut rules = peer_rules();
    let deployments =
        json!({"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]});
    rules.as_array_mut().unwrap().push(deployments);
    let reader = plane.account("reader", &rules);
    let as_reader =
        Autofission::new().kubeconfig(&reader.kubeconfig).args(["explain", "default/hello"]);
    let warnings = assert_settings(as_reader, Some("fission/autofission"), 6);
    assert_mentions(&warnings, &["Nothing confirms", "you may not list clusterrolebindings"]);

    for kind in ["clusterrolebindings", "priorityclasses"] {
        let kinds = format!("nodes,pods,functions,environments,deployments,{kind}");
        let listed = run(plane.kubectl().args(["get", &kinds, "-A", "-o", "yaml"])).succeeds();
        let dump = scratch("dump").join("dump.yaml");
        std::fs::write(&dump, listed.stdout).unwrap();
        let on_dump = explain(Autofission::new()).arg("-f").arg(dump);
        let warnings = assert_settings(on_dump, Some("fission/autofission"), 6);
        assert!(!warnings.contains("Nothing confirms"), "{kind}: {warnings}");
    }
}
