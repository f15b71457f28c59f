//! `status` and `explain` against the API server.

use std::net::TcpListener;

use serde_json::json;

use super::json_of;
use crate::mock;
use crate::scene::{assert_mentions, room_for, run_replicas, service};
use test_support::release::Release;
use test_support::{
    Autofission, Object, environment, eventually, function, function_deployment, object,
    peer_rules, run, scratch,
};

#[test]
fn a_reader_sees_the_number_that_the_controller_writes_and_so_does_a_dump() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    plane.api.load(&[service("web", 2), function_deployment(&hello, "490m", "240Mi")]);
    run_replicas(&plane, &hello, 2);
    plane.autofission().once().succeeds();
    let mut rules = peer_rules();
    rules[2]["verbs"] = json!(["list"]);
    let reader = plane.account("reader", &rules);

    let explained = json_of(
        Autofission::new()
            .args(["explain", "default/hello", "--kubeconfig"])
            .arg(&reader.kubeconfig),
    );
    assert_eq!([&explained["ceiling"], &explained["maxScale"], &explained["replicas"]], [6, 6, 2]);
    assert_mentions(&explained["notModelled"].to_string(), &["resourcequotas"]);

    let kinds = "nodes,pods,functions,environments,deployments,priorityclasses";
    let dump = scratch("dump").join("dump.yaml");
    std::fs::write(
        &dump,
        run(plane.kubectl().args(["get", kinds, "-A", "-o", "yaml"])).succeeds().stdout,
    )
    .unwrap();
    let explain = || plane.autofission().args(["explain", "hello"]);
    assert_eq!(json_of(explain().arg("-f").arg(dump)), json_of(explain()));
}

#[test]
fn the_namespace_is_the_contexts_unless_a_flag_names_another() {
    let plane = room_for(8);
    let elsewhere = function("other", "python").in_namespace("shop");
    plane.api.load(&[
        object("Namespace", "shop"),
        environment("python", "990m", "240Mi").in_namespace("shop"),
        function("hello", "python"),
        elsewhere.with(json!({"spec": {"environment": {"namespace": "shop"}}})),
    ]);
    let ceilings = |flags: &[&str]| {
        let status = json_of(plane.autofission().arg("status").args(flags));
        status["functions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["ceiling"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(ceilings(&[]), [8]);
    assert_eq!(ceilings(&["-n", "shop"]), [4]);
    assert_eq!(ceilings(&["-A", "--context", "local"]), [8, 4]);
}

#[test]
fn the_installed_controllers_settings_apply_unless_the_user_gives_others() {
    let plane = room_for(8);
    plane.api.create(&function("hello", "python"));
    let values = json!({"controller": {"minFreeCpu": "25%"}, "webhook": {"enabled": false}});
    Release::new(&plane, "autofission").with(values).deploy("install", &[]).succeeds();

    let explained = json_of(plane.autofission().args(["explain", "hello"]));
    assert_eq!(
        (&explained["ceiling"], explained.text("/settingsFrom")),
        (&json!(6), "fission/autofission")
    );
    let variable = || plane.autofission().env("AUTOFISSION_MIN_FREE_CPU", "2");
    assert_eq!(json_of(variable().args(["explain", "hello"]))["ceiling"], 4);
    assert_eq!(json_of(variable().args(["explain", "hello", "--min-free-cpu=0"]))["ceiling"], 8);
    assert_eq!(json_of(variable().args(["--min-free-cpu=3", "explain", "hello"]))["ceiling"], 2);
}

#[test]
fn watch_prints_a_row_again_when_it_changes() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let watch = plane.autofission().args(["status", "--watch"]).spawn();
    let rows = || -> Vec<_> {
        watch
            .stdout()
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    };
    eventually("the table", || rows().len() == 2);
    plane.api.create(&service("web", 3));
    eventually("the change", || rows().len() == 3);
    plane.api.delete(&hello);
    eventually("the deletion", || rows().len() == 4);
    assert_eq!(
        rows()[1..],
        ["hello 0 1 - 8 8 cpu", "hello 0 1 - 5 5 cpu", "default/hello was deleted or opted out"]
    );
}

#[test]
fn a_long_list_shows_progress_and_a_failed_one_its_remedy() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = mock::kubeconfig(&format!("http://{}", silent.local_addr().unwrap()));
    let flags = ["status", "--request-timeout-seconds=1", "--retry-attempts=2"];
    let finished = Autofission::new().kubeconfig(&kubeconfig).args(flags).run().exits(1);
    assert_mentions(&finished.stderr, &["Reading the cluster", "error: cannot list", "--context"]);
    assert_eq!(finished.stdout, "");
}
