//! `check` as a gate: it fails what will not deploy, and passes what will.

use serde_json::{Value, json};

use super::{check::check, dump, json_of, parsed};
use crate::scene::{assert_mentions, room_for};
use test_support::{
    Autofission, Finished, Object, environment, function, node, unmanaged_function,
};

const SPEC_CONFIG: (&str, &[u8]) = ("config.yaml", b"kind: DeploymentConfig\nname: app\n");

fn hello() -> Value {
    function("hello", "python")
}

fn python() -> Value {
    environment("python", "490m", "240Mi")
}

fn stream(objects: &[Value]) -> Vec<u8> {
    objects.iter().flat_map(|object| format!("---\n{object}\n").into_bytes()).collect()
}

fn for_kubectl(objects: &[Value]) -> Finished {
    check(&[("app.yaml", &stream(objects))], &[])
}

fn for_spec_apply(objects: &[Value]) -> Finished {
    check(&[SPEC_CONFIG, ("nested/app.yaml", &stream(objects))], &[])
}

#[test]
fn it_fails_what_the_api_server_or_fission_refuses() {
    let metadata = |metadata| hello().with(json!({"metadata": metadata}));
    let spec = |spec| hello().with(json!({"spec": spec}));
    let podspec = |podspec| python().with(json!({"spec": {"runtime": {"podspec": podspec}}}));
    let plain = unmanaged_function("hello", "python");
    for (object, words) in [
        (hello().with_strategy(json!({"MinScale": 5, "MaxScale": 3})), "at least MinScale, 5"),
        (hello().with_strategy(json!({"MinScale": -1})), "MinScale is -1"),
        (hello().with_max_scale(-1), "MaxScale is -1"),
        (hello().with_strategy(json!({"TargetCPUPercent": 150})), "from 0 to 100"),
        (hello().with(json!({"apiVersion": "fission.io/v2"})), "must be fission.io/v1"),
        (hello().with(json!({"apiVersion": "fision.io/v1"})), "must be fission.io/v1"),
        (metadata(json!({"name": "Hello_World"})), "metadata.name is 'Hello_World'"),
        (metadata(json!({"name": "a".repeat(64)})), "at most 63"),
        (metadata(json!({"labels": {"team": "a b"}})), "label team"),
        (metadata(json!({"annotations": {"a b": ""}})), "the key 'a b'"),
        (spec(json!({"environment": {"namespace": "shop"}})), "the Function's own, default"),
        (spec(json!({"secrets": [{"name": "key", "namespace": "shop"}]})), "secrets[0].namespace"),
        (spec(json!({"InvokeStrategy": {"StrategyType": "fast"}})), "must be execution"),
        (plain.clone().with_strategy(json!({"MaxScale": null})), "MaxScale is missing"),
        (plain.clone().with_strategy(json!({"MinScale": "1"})), "cannot be read"),
        (
            plain.with_strategy(json!({"ExecutorType": "knative"})),
            "poolmgr, newdeploy or container",
        ),
        (python().with(json!({"spec": {"version": 4}})), "from 1 to 3"),
        (podspec(json!({"nodeSelector": {}})), "containers is missing"),
        (podspec(json!({"containers": [], "hostNetwork": true})), "does not allow"),
    ] {
        let other = if object["kind"] == "Function" { python() } else { hello() };
        let objects = [object, other];
        for finished in [for_kubectl(&objects), for_spec_apply(&objects)] {
            assert_mentions(&finished.exits(1).stdout, &[words, "1 refused"]);
        }
    }
    for_kubectl(&[python(), hello()]).succeeds();
    for_spec_apply(&[python(), hello()]).succeeds();
}

#[test]
fn a_spec_directory_needs_what_only_kubectl_may_omit() {
    let no_type = hello().with(json!({"spec": {"InvokeStrategy": {"StrategyType": null}}}));
    let no_maximum = hello().with_strategy(json!({"MaxScale": null}));
    for (function, field) in [(no_type, "StrategyType"), (no_maximum.clone(), "MaxScale")] {
        let objects = [python(), function];
        for_kubectl(&objects).succeeds();
        assert_mentions(&for_spec_apply(&objects).exits(1).stdout, &[field, "is missing"]);
    }
    check(&[("app.yaml", &stream(&[python(), no_maximum]))], &["--write-to=hpa"]).exits(1);

    let pooled =
        unmanaged_function("hello", "python").with(json!({"spec": {"InvokeStrategy": null}}));
    for_spec_apply(&[python(), pooled]).succeeds();
}

#[test]
fn an_object_may_be_repeated_only_in_another_directory() {
    let all = stream(&[python(), hello()]);
    assert_mentions(
        &for_kubectl(&[python(), hello(), hello()]).exits(1).stdout,
        &["defined at specs/app.yaml:4"],
    );
    check(&[("a/app.yaml", &all), ("b/app.yaml", &all)], &[]).succeeds();
    let together = check(&[SPEC_CONFIG, ("a/app.yaml", &all), ("b/app.yaml", &all)], &["-ojson"]);
    assert_eq!(parsed(&together.exits(1))["refused"], 2);
}

#[test]
fn empty_input_fails_and_a_patch_or_a_repeated_key_gets_a_hint() {
    assert_mentions(
        &Autofission::new().args(["check", "-f", "-"]).run().exits(2).stdout,
        &["stdin: error", "no Kubernetes object"],
    );
    check(&[("app.yaml", b"# nothing\n---\n")], &[]).exits(2);
    check(&[("app.yaml", b""), ("other.yaml", &stream(&[python()]))], &[]).succeeds();

    let patch = hello().with(json!({"spec": {"environment": null, "package": null}}));
    assert_mentions(&for_kubectl(&[patch]).exits(1).stdout, &["kustomize build"]);
    let twice = check(&[("app.yaml", b"kind: Function\nspec:\n  a: 1\n  a: 2\n")], &[]).exits(2);
    assert_mentions(&twice.stdout, &["app.yaml:4", "first on line 3", "keep only the last"]);
}

#[test]
fn specignore_excludes_what_it_does_for_fission() {
    let good = stream(&[python(), hello()]);
    for (patterns, is_excluded) in [
        ("draft.yaml", true),
        ("# drafts\r\n  dr*.yaml \r\n", true),
        ("old/", true),
        ("old/draft.yaml", true),
        ("**/*.yaml\n!app.yaml", true),
        ("old\n!draft.yaml", false),
        ("/deep/old/draft.yaml", false),
        ("old/*.yaml", false),
    ] {
        let files = [
            ("app.yaml", &good[..]),
            ("deep/old/draft.yaml", b"["),
            (".specignore", patterns.as_bytes()),
        ];
        assert_eq!(check(&files, &[]).code == Some(0), is_excluded, "{patterns}");
    }
}

#[test]
fn a_podspecs_keys_count_in_any_case() {
    let capacity = |podspec: Value| {
        let python = python().with(json!({"spec": {"runtime": {"PodSpec": podspec}}}));
        let cluster = dump(&[node("a", "4", "8Gi"), python, hello()]);
        json_of(Autofission::new().args(["explain", "hello", "-f"]).arg(cluster))["capacity"].take()
    };
    assert_eq!(capacity(json!({"NodeSelector": {"Name": "a"}})), 0);
    assert_eq!(capacity(json!({"nodeselector": {"kubernetes.io/hostname": "a"}})), 8);
    let larger = json!({"Name": "python", "Resources": {"Requests": {"cpu": "1990m"}}});
    assert_eq!(capacity(json!({"Containers": [larger]})), 2);
}

#[test]
fn a_directory_of_dumps_may_hold_an_unrelated_file_but_no_broken_dump() {
    let status = |name: &str, contents: String| {
        let cluster = dump(&[node("a", "4", "8Gi"), python(), hello()]);
        std::fs::write(cluster.with_file_name(name), contents).unwrap();
        Autofission::new().args(["status", "-f"]).arg(cluster.parent().unwrap()).run()
    };
    let unrelated = status("notes.yaml", "todo: [{{ later".into()).succeeds();
    assert_mentions(&unrelated.stderr, &["warning", "notes.yaml", "skipped"]);
    let cut_short = json!({"apiVersion": "v1", "items": [node("b", "4", "8Gi")]}).to_string();
    status("nodes.json", cut_short[..cut_short.len() - 9].into()).exits(2);
    let kindless = node("b", "4", "8Gi").with(json!({"kind": null, "apiVersion": null}));
    assert_mentions(
        &status("nodes.json", kindless.to_string()).exits(2).stderr,
        &["kind is missing"],
    );
}

#[test]
fn the_dump_that_the_error_asks_for_gives_the_live_verdict() {
    let plane = room_for(8);
    let range = json!({"spec": {"limits": [{"type": "Container", "default": {"ephemeral-storage": "10Gi"}}]}});
    let patch = "containers: [{name: proxy, image: proxy}]";
    let config_map =
        test_support::object("ConfigMap", "runtime-podspec-patch").in_namespace("fission");
    plane.api.load(&[
        hello(),
        test_support::object("LimitRange", "disk").with(range),
        config_map.with(json!({"data": {"runtime-podspec-patch.yaml": patch}})),
    ]);
    let error = Autofission::new().args(["status", "-f"]).arg(dump(&[])).run().exits(2).stderr;
    let command = error.trim().split_once("with: ").unwrap().1;
    let manual =
        std::fs::read_to_string(test_support::repository("docs/reference/cli.md")).unwrap();
    assert_mentions(&manual, &command.split([',', ' ', ';']).collect::<Vec<_>>());

    let directory = test_support::scratch("dump");
    super::run_in_shell(&plane, &format!("cd '{}' && {command}", directory.display()));
    let explain = |autofission: Autofission| json_of(autofission.args(["explain", "hello"]));
    let offline = json_of(Autofission::new().args(["explain", "hello", "-f"]).arg(directory));
    assert_eq!(offline["capacity"], 3);
    assert_eq!(offline, explain(plane.autofission()));
}
