//! `status` and `explain` on dumps, and what-ifs.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{dump, json_of};
use crate::scene::assert_mentions;
use test_support::{
    Autofission, Object, bare_environment, deployment, environment, fixture, function, node,
    object, pod, replica, repository, unmanaged_function,
};

fn example(arguments: &[&str]) -> Autofission {
    let autofission = Autofission::new().env("COLUMNS", "80").args(arguments);
    autofission.arg("-f").arg(repository("examples/cluster.yaml"))
}

/// Commands are never wrapped, and all else fits 80 columns.
fn text(autofission: Autofission) -> String {
    let finished = autofission.env("COLUMNS", "80").run().succeeds();
    assert_eq!(finished.stderr, "");
    let mut lines = finished.stdout.lines().filter(|line| !line.contains("kubectl "));
    assert_eq!(lines.find(|line| line.chars().count() > 80), None);
    finished.stdout
}

fn explain(objects: &[Value]) -> Autofission {
    Autofission::new().args(["explain", "hello", "-f"]).arg(dump(objects))
}

fn small_cluster() -> Vec<Value> {
    vec![node("a", "4", "8Gi"), environment("python", "490m", "240Mi"), function("hello", "python")]
}

#[test]
fn the_example_cluster_reads_as_it_did() {
    let service = repository("examples/new-service.yaml");
    let what_if = ["--without-node", "worker-1", "--with", service.to_str().unwrap()];
    insta::assert_snapshot!("status", text(example(&["status"])));
    insta::assert_snapshot!(
        "status_what_if",
        text(example(&["status", "-n", "default"]).args(what_if))
    );
    insta::assert_snapshot!(
        "explain_what_if",
        text(example(&["explain", "thumbnail"]).args(what_if))
    );
    insta::assert_snapshot!("explain_near_miss", text(example(&["explain", "mailer"])));
    insta::assert_snapshot!("explain_json", text(example(&["explain", "report", "-o", "json"])));
    insta::assert_snapshot!("status_yaml", text(example(&["status", "-o", "yaml"])));
}

#[test]
fn quotas_refusals_competitors_and_large_clusters_are_explained() {
    let quota =
        Autofission::new().args(["explain", "hello", "-f"]).arg(fixture("cases/quota.yaml"));
    insta::assert_snapshot!("explain_quota", text(quota));

    let refused = [node("a", "4", "8Gi"), bare_environment("bare"), function("hello", "bare")];
    insta::assert_snapshot!("explain_refused", text(explain(&refused)));

    let mut shared = small_cluster();
    shared.push(
        function("busy", "python").annotated("weight", "3").with_strategy(json!({"MinScale": 1})),
    );
    insta::assert_snapshot!("explain_fair", text(explain(&shared).arg("--sharing=fair")));

    shared.push(object("Namespace", "default").annotated("weight", "1,5"));
    let on_dump = |command| {
        Autofission::new().args([command, "--sharing=namespace", "-f"]).arg(dump(&shared))
    };
    insta::assert_snapshot!("status_namespaces", text(on_dump("status")));

    let mut large = small_cluster();
    for number in 0..300 {
        let name = format!("node-{number}");
        let cordoned = number % 50 == 0;
        let node = node(&name, "8", if number % 3 == 0 { "2Gi" } else { "32Gi" });
        large.push(node.with(json!({"spec": {"unschedulable": cordoned}})));
        large.push(pod(&name, &(number % 9).to_string(), "1Gi").on_node(&name));
    }
    insta::assert_snapshot!("explain_large", text(explain(&large)));
    assert_mentions(&text(explain(&large).args(["-o", "wide"])), &["node-299"]);
}

#[test]
fn the_advice_on_requests_and_on_freeing_room_is_true() {
    let with = |cpu: &str, taken: &str| {
        let taken = pod("web", taken, "1Gi").on_node("a");
        let objects = [
            node("a", "4", "8Gi"),
            environment("python", cpu, "240Mi"),
            function("hello", "python"),
            taken,
        ];
        json_of(explain(&objects))
    };
    let now = with("490m", "1200m");
    assert_eq!(now["capacity"], 5);
    assert_mentions(&now["waysToRaise"].to_string(), &["from 500m to 466m", "Free 200m of cpu"]);
    let after = [("456m", "1200m"), ("457m", "1200m"), ("490m", "1000m"), ("490m", "1001m")];
    assert_eq!(after.map(|(cpu, taken)| with(cpu, taken)["capacity"].take()), [6, 5, 6, 5]);
}

#[test]
fn a_what_if_gives_before_and_after() {
    let mut cluster = small_cluster();
    let owned =
        |kind| json!({"metadata": {"labels": {"app": kind}, "ownerReferences": [{"kind": kind}]}});
    cluster.extend([
        node("b", "4", "8Gi"),
        pod("web", "1", "1Gi").on_node("b").with(owned("ReplicaSet")),
        pod("agent", "500m", "1Gi").on_node("b").with(owned("DaemonSet")),
        pod("bare", "500m", "1Gi").on_node("b"),
    ]);
    let change = |autofission| {
        let explained = json_of(autofission);
        [explained["before"]["capacity"].clone(), explained["capacity"].clone()]
    };
    let with = |objects: &[Value]| change(explain(&cluster).arg("--with").arg(dump(objects)));
    let web = |replicas| {
        let template = json!({"metadata": {"labels": {"app": "ReplicaSet"}}, "spec": pod("", "1", "1Gi")["spec"]});
        deployment("web", &template).with(json!({"spec": {"replicas": replicas}}))
    };

    assert_eq!(change(explain(&cluster).arg("--without-node=b")), [12, 6], "only web moves");
    let handwritten =
        object("Node", "c").with(json!({"status": {"allocatable": {"cpu": 2, "memory": "4Gi"}}}));
    assert_eq!(with(&[handwritten]), [12, 16]);
    assert_eq!(with(&[pod("job", "2", "1Gi")]), [12, 8]);
    assert_eq!(with(&[pod("job", "2", "1Gi").on_node("a")]), [12, 8]);
    assert_eq!(with(&[web(3)]), [12, 8], "one of the three runs already");
    assert_eq!(with(&[web(0)]), [12, 14]);
    assert_eq!(with(&[function("hello", "python").requesting("990m", "1Mi")]), [12, 6]);

    let unknown = explain(&cluster).arg("--without-node=bb").run().exits(2);
    assert_mentions(&unknown.stderr, &["no node bb", "Did you mean b?"]);
}

#[test]
fn a_dump_without_classes_takes_them_from_its_pods() {
    let hello = function("hello", "python").with(json!({"metadata": {"uid": "1"}}));
    let class = json!({"priorityClassName": "low", "containers": []});
    let python = environment("python", "490m", "240Mi")
        .with(json!({"spec": {"runtime": {"podspec": class}}}));
    let running = replica(&hello, "hello-1", "490m", "240Mi").on_node("a");
    let running = running.with(json!({"spec": {"priorityClassName": "low", "priority": -10}}));
    let objects = [node("a", "4", "8Gi"), python, hello, running];
    assert_eq!(json_of(explain(&objects[..3]))["limitedBy"], "rejected");
    assert_eq!(json_of(explain(&objects))["capacity"], 8);
}

#[test]
fn a_preview_is_only_listed_on_request_and_a_wrong_name_gets_a_hint() {
    let mut cluster = small_cluster();
    cluster.push(unmanaged_function("other", "python"));
    let run = |arguments: &[&str]| Autofission::new().args(arguments).arg("-f").arg(dump(&cluster));
    assert_eq!(json_of(run(&["status"]))["functions"].as_array().unwrap().len(), 1);
    assert_eq!(json_of(run(&["status", "--unmanaged"]))["functions"][1]["ceiling"], 8);
    assert_eq!(json_of(run(&["explain", "default/other"]))["optedIn"], false);
    assert_mentions(&run(&["explain", "helo"]).run().exits(1).stderr, &["Did you mean hello?"]);
    assert_mentions(
        &run(&["explain", "hello", "-n", "shop"]).run().exits(1).stderr,
        &["-n default"],
    );
}

#[test]
fn a_broken_or_empty_dump_gives_no_number() {
    let mut cluster = small_cluster();
    cluster.push(pod("web", "lots", "1Gi").on_node("a"));
    let broken = explain(&cluster).run().exits(2);
    assert_mentions(&broken.stderr, &["dump.json:", "Pod web", "requests.cpu", "lots"]);
    assert_eq!(broken.stdout, "");
    assert_mentions(&explain(&[]).run().exits(2).stderr, &["kubectl get"]);
}

#[test]
fn colour_is_for_terminals_and_a_closed_pipe_is_no_error() {
    let coloured =
        |autofission: Autofission| autofission.run().succeeds().stdout.contains('\u{1b}');
    assert!(!coloured(example(&["status"])));
    assert!(coloured(example(&["status"]).env("CLICOLOR_FORCE", "1")));
    assert!(!coloured(example(&["status"]).env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1")));

    for arguments in
        [&["status", "-f", "examples/cluster.yaml"][..], &["completions", "zsh"], &["--help"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_autofission"));
        command.current_dir(repository("")).args(arguments).stdout(writer).stderr(Stdio::piped());
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]), "{arguments:?}");
    }
}

#[test]
fn help_has_examples_and_completions_know_the_subcommands() {
    for command in ["status", "explain", "check", "doctor", "certs", "completions"] {
        let help = Autofission::new().args([command, "--help"]).run().succeeds().stdout;
        assert_mentions(&help, &["Example", &format!("autofission {command}")]);
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Autofission::new().args(["completions", shell]).run().succeeds().stdout;
        assert_mentions(&script, &["explain", "without-node"]);
    }
}

#[test]
fn a_dump_that_would_mislead_is_named() {
    let refusal = |text: &str| {
        let path = test_support::scratch("dump").join("dump.txt");
        std::fs::write(&path, text).unwrap();
        Autofission::new().args(["status", "-f"]).arg(path).run().exits(2).stderr
    };
    let with_logs =
        "{\"kind\": \"NodeList\"}\n==== START logs for container a of pod b/c ====\nhello: {\n";
    assert_mentions(&refusal(with_logs), &["--output-directory"]);
    for without_kind in
        [r#"{"items": [{"metadata": {"name": "a"}}]}"#, "metadata: {name: gold}\nvalue: 5\n"]
    {
        assert_mentions(&refusal(without_kind), &["kind is missing"]);
    }
}
