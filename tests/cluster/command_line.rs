//! The flags, variables, marker files and exit codes of the Python tool.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::Path,
    time::{Duration, SystemTime},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    mock::{self, Mock},
    scene::{assert_mentions, room_for, run_replicas},
};
use test_support::{
    Autofission, Object, consistently, eventually, eventually_eq, function, node, object,
    priority_class, replica, scratch, unmanaged_function,
};

fn variable_of(flag: &str) -> String {
    format!("AUTOFISSION_{}", flag.to_uppercase().replace('-', "_"))
}

fn probe(kind: &str, state: &Path) -> Autofission {
    Autofission::new().args(["--probe", kind, "--state-directory"]).arg(state)
}

#[test]
fn version_is_bare() {
    let finished = Autofission::new().arg("--version").run().succeeds();
    assert_eq!(finished.stdout.trim(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_wrong_flag_or_variable_exits_2_and_is_named() {
    // With this cluster, a value that passed would end in exit 1.
    let kubeconfig = mock::kubeconfig(&Mock::serve(|_| (403, Vec::new())).url);
    let autofission = || Autofission::new().kubeconfig(&kubeconfig);
    for (flag, value) in [
        ("interval-seconds", "0"),
        ("interval-seconds", "nan"),
        ("interval-seconds", "1e400"),
        ("request-timeout-seconds", "-1"),
        ("retry-attempts", "1.5"),
        ("fetcher-cpu-request", "lots"),
        ("fetcher-memory-request", "512mb"),
        ("fetcher-memory-request", "-1Mi"),
        ("managed-label", "not a key"),
        ("log-level", "LOUD"),
        ("max-age-seconds", "soon"),
        ("yield-seconds", "-1"),
        ("settle-seconds", "inf"),
        ("sharing", "greedy"),
        ("min-free-cpu", "1,5"),
        ("min-free-memory", "101%"),
        ("metrics-address", "no port"),
        ("log-format", "xml"),
    ] {
        let by_flag = autofission().arg(format!("--{flag}={value}")).once().exits(2);
        assert_mentions(&by_flag.stderr, &[flag]);
        let by_variable = autofission().env(&variable_of(flag), value).once().exits(2);
        assert_mentions(&by_variable.stderr, &[&variable_of(flag)]);
    }
    let switch = variable_of("include-tainted-nodes");
    assert_mentions(&autofission().env(&switch, "maybe").once().exits(2).stderr, &[&switch]);
    for (arguments, named) in [
        (&["--intervall-seconds=1"][..], "--intervall-seconds"),
        (&["--probe=startup"], "--probe"),
        (&["--managed-value="], "--managed-value"),
        (&["--in-cluster", "--kubeconfig=file"], "--in-cluster"),
        (&["--in-cluster", "--context=mock"], "--in-cluster"),
        (&["--context=absent"], "absent"),
        (&["--kubeconfig=absent.yaml"], "absent.yaml"),
        (&["--tls-cert-file=tls.crt"], "--tls-private-key-file"),
    ] {
        assert_mentions(&autofission().args(arguments).once().exits(2).stderr, &[named]);
    }
}

#[test]
fn a_flag_beats_its_variable_and_an_empty_variable_is_unset() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let written = |autofission: Autofission| {
        autofission.once().succeeds();
        plane.api.max_scale(&hello)
    };
    let cpu = variable_of("fetcher-cpu-request");
    assert_eq!(written(plane.autofission().env(&cpu, "510m")), 4);
    assert_eq!(written(plane.autofission().env(&cpu, "bad").arg("--fetcher-cpu-request=1510m")), 2);
    assert_eq!(written(plane.autofission().env(&variable_of("fetcher-memory-request"), "16Gi")), 3);

    let mut all_empty = plane.autofission();
    let help = Autofission::new().arg("--help").run().succeeds().stdout;
    let flags = help.split_whitespace().filter_map(|word| word.strip_prefix("--"));
    for flag in flags.filter(|flag| !flag.starts_with("state-directory")) {
        all_empty = all_empty.env(&variable_of(flag.split(['=', '[']).next().unwrap()), "");
    }
    assert_eq!(written(all_empty), 8);
}

#[test]
fn tainted_nodes_count_only_on_request() {
    let plane = room_for(8);
    let taints = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    plane.api.create(&node("tainted", "2", "8Gi").with(taints));
    let hello = plane.api.create(&function("hello", "python"));
    for (variable, flags, expected) in [
        ("", &[][..], 8),
        ("", &["--include-tainted-nodes"], 12),
        ("False", &[], 8),
        ("TRUE", &[], 12),
        ("true", &["--no-include-tainted-nodes"], 8),
        ("false", &["--include-tainted-nodes"], 12),
    ] {
        let autofission = plane.autofission().env("AUTOFISSION_INCLUDE_TAINTED_NODES", variable);
        autofission.args(flags).once().succeeds();
        assert_eq!(plane.api.max_scale(&hello), expected, "{variable} {flags:?}");
    }
}

#[test]
fn the_managed_label_and_value_choose_the_functions() {
    let plane = room_for(8);
    let labelled = |name, value| {
        let labels = json!({"metadata": {"labels": {"example.test/elastic": value}}});
        plane.api.create(&unmanaged_function(name, "python").with(labels))
    };
    let functions = [
        labelled("yes", "on"),
        labelled("no", "true"),
        plane.api.create(&function("usual", "python")),
    ];
    let autofission = plane.autofission().arg("--managed-label=example.test/elastic");
    autofission.env("AUTOFISSION_MANAGED_VALUE", "on").once().succeeds();
    assert_eq!(functions.map(|function| plane.api.max_scale(&function)), [8, 1, 1]);
}

#[test]
fn a_pod_outside_the_runtime_priority_class_fails_only_its_function() {
    let plane = room_for(8);
    plane.api.create(&priority_class("runtime", -10));
    let good = plane.api.create(&function("good", "python"));
    let bad = plane.api.create(&function("bad", "python"));
    let class = json!({"spec": {"priorityClassName": "runtime"}});
    plane.api.create(&replica(&good, "good", "490m", "240Mi").on_node("a").with(class));
    run_replicas(&plane, &bad, 1);

    let finished = plane.autofission().arg("--runtime-priority-class=runtime").once().exits(1);

    assert_mentions(&finished.stderr, &["bad", "runtime"]);
    assert_eq!([good, bad].map(|function| plane.api.max_scale(&function)), [7, 1]);
}

#[test]
fn kubeconfig_and_context_choose_the_cluster() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let read = |path: &Path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let path = mock::kubeconfig(&Mock::serve(|_| (403, Vec::new())).url);
    let mut both = read(&path);
    let local = read(&plane.kubeconfig);
    for list in ["clusters", "users", "contexts"] {
        both[list].as_array_mut().unwrap().push(local[list][0].clone());
    }
    fs::write(&path, both.to_string()).unwrap();

    plane.autofission().arg("--kubeconfig").arg(&path).once().exits(1);
    assert_eq!(plane.api.max_scale(&hello), 1);
    Autofission::new().arg("--kubeconfig").arg(&path).arg("--context=local").once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 8);
}

#[test]
fn reads_are_retried_only_when_that_can_help() {
    for (status, attempts, requests) in [(503, "2", 3), (429, "1", 2), (500, "0", 1), (403, "3", 1)]
    {
        let server = Mock::serve(move |path| match path {
            "/api/v1/nodes" => (status, Vec::new()),
            _ => (200, br#"{"metadata":{"resourceVersion":"1"},"items":[]}"#.to_vec()),
        });
        let autofission = Autofission::new().kubeconfig(&mock::kubeconfig(&server.url));
        autofission.args(["--retry-attempts", attempts]).once().exits(1);
        assert_eq!(server.requests_for("/api/v1/nodes"), requests, "status {status}");
    }
}

#[test]
fn a_silent_server_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = mock::kubeconfig(&format!("http://{}", silent.local_addr().unwrap()));
    let autofission = Autofission::new().kubeconfig(&kubeconfig);
    let ended =
        autofission.args(["--request-timeout-seconds=0.2", "--retry-attempts=0"]).once().exits(1);
    assert!(ended.stderr.contains("no answer in time"), "{}", ended.stderr);
}

#[test]
fn log_level_and_format_shape_standard_error() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let log = |flag: &str| {
        plane.api.patch(&hello, &json!({}).with_max_scale(1));
        let finished = plane.autofission().arg(flag).once().succeeds();
        assert_eq!(finished.stdout, "");
        finished.stderr
    };
    for level in ["DEBUG", "INFO"] {
        assert_mentions(&log(&format!("--log-level={level}")), &["hello"]);
    }
    for level in ["ERROR", "CRITICAL"] {
        assert_eq!(log(&format!("--log-level={level}")), "");
    }
    assert!(!log("--log-level=WARNING").contains("INFO"));
    let json = log("--log-format=json");
    assert_mentions(&json, &["hello"]);
    assert!(json.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{json}");
}

#[test]
fn a_probe_needs_a_fresh_marker_and_no_credentials() {
    let state = scratch("state");
    probe("liveness", &state).run().exits(1);
    let marker = File::create(state.join("live")).unwrap();
    probe("liveness", &state).run().succeeds();
    probe("readiness", &state).run().exits(1);

    marker.set_modified(SystemTime::now() - Duration::from_secs(100)).unwrap();
    probe("liveness", &state).run().exits(1);
    probe("liveness", &state).arg("--max-age-seconds=180").run().succeeds();
    probe("liveness", &state).env("AUTOFISSION_MAX_AGE_SECONDS", "180").run().succeeds();
}

#[test]
fn ready_is_removed_at_start_and_refreshed_only_by_a_clean_pass() {
    let plane = room_for(8);
    let broken = plane.api.create(&function("broken", "python").annotated("max-scale", "many"));
    let state = scratch("state");
    File::create(state.join("ready")).unwrap();
    let autofission = plane.autofission().arg("--state-directory").arg(&state);
    let daemon = autofission.arg("--interval-seconds=0.2").daemon();

    let modified = || fs::metadata(state.join("live")).and_then(|file| file.modified()).ok();
    eventually("the first pass", || modified().is_some());
    let first = modified();
    eventually("another pass", || modified() > first);
    probe("liveness", &state).run().succeeds();
    probe("readiness", &state).run().exits(1);
    assert!(daemon.http.answers("/readyz") && daemon.http.answers("/healthz"));

    plane.api.delete(&broken);
    eventually("a clean pass", || probe("readiness", &state).run().code == Some(0));
}

#[test]
fn with_only_the_old_flags_it_takes_no_lease_and_a_signal_stops_it_cleanly() {
    let plane = room_for(8);
    for (name, signal) in [("term", Signal::TERM), ("int", Signal::INT)] {
        let stored = plane.api.create(&function(name, "python"));
        let mut daemon = plane.autofission().spawn();
        eventually_eq("MaxScale", 8, || plane.api.max_scale(&stored));
        consistently("no Lease", Duration::from_millis(200), || {
            !plane.api.exists(&object("Lease", "autofission"))
        });
        daemon.signal(signal);
        // Without a webhook there is no shutdown delay of 5 s.
        daemon.wait_for(Duration::from_secs(4)).succeeds();
    }
}
