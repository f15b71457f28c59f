//! Each metric, and that the alerts and the dashboard ask for no other.

use std::time::Duration;

use serde_json::json;

use crate::scene::{assert_mentions, room_for, run_replicas};
use test_support::release::CHART;
use test_support::{
    Object, consistently, eventually, eventually_eq, eventually_some, function, object,
    replica_labels, repository, review,
};

#[test]
fn each_function_has_its_numbers_and_one_state_until_it_goes() {
    let plane = room_for(8);
    let named = |name| function(name, "python");
    let stored = plane.api.load(&[
        named("ok").annotated("max-scale", "5"),
        named("advising").annotated("capacity-gate", "soft"),
        named("refused").annotated("weight", "0"),
        named("starved").with_strategy(json!({"MinScale": 20, "MaxScale": 20})),
        named("no-capacity").requesting("64", "1Gi"),
        function("unknown", "absent"),
    ]);
    run_replicas(&plane, &stored[0], 2);
    let daemon = plane.autofission().arg("--sharing=independent").daemon();

    let numbers = |name| {
        let metrics = daemon.metrics();
        ["capacity", "ceiling", "max_scale", "replicas"].map(|g| metrics.of_function(g, name))
    };
    eventually_eq("the gauges", [8, 5, 5, 2].map(Some), || numbers("ok"));
    assert_eq!(numbers("unknown"), [None, None, Some(1), Some(0)], "unknown is not zero");
    let metrics = daemon.metrics();
    for function in &stored {
        let name = function.name();
        let state = function.name().replace('-', "_");
        let labels =
            [("function_namespace", "default"), ("function_name", name), ("state", &state)];
        assert_eq!(metrics.count("autofission_function_state", &labels), 1, "{name}");
        assert_eq!(metrics.of_function("state", name), Some(1));
    }
    let written = || daemon.metrics().count("autofission_writes_total", &[("outcome", "written")]);
    eventually_eq("writes", 4, written);

    for function in &stored {
        plane.api.delete(function);
    }
    eventually("the series to go", || !daemon.metrics().0.contains("function_name="));
}

#[test]
fn reviews_passes_and_the_certificate_are_measured_under_the_names_that_the_alerts_use() {
    let plane = room_for(8);
    plane.api.create(&function("hello", "python"));
    let webhook = plane.autofission().unregistered_webhook();
    let large = function("large", "python").with_max_scale(500);
    webhook.ask("/mutate", &review(&large, None));
    webhook.ask("/validate", &review(&large, None));
    webhook.ask("/validate", &review(&large.annotated("weight", "0"), None));
    webhook.https.post("/validate", b"{}").unwrap();

    let metrics = webhook.daemon.metrics();
    for (route, outcome) in [
        ("mutate", "patched"),
        ("validate", "allowed"),
        ("validate", "refused"),
        ("validate", "malformed"),
    ] {
        let labels = [("route", route), ("outcome", outcome)];
        assert_eq!(metrics.count("autofission_reviews_total", &labels), 1, "{labels:?}");
    }
    let timed = "autofission_review_duration_seconds_count";
    assert_eq!(metrics.count(timed, &[("route", "validate")]), 3);
    assert!(metrics.count("autofission_pass_duration_seconds_count", &[]) > 0);
    assert_eq!(metrics.count("autofission_leader", &[]), 1, "without an election");
    assert_eq!(metrics.value("autofission_ledger_stale", &[]), Some(0.0));
    let expiry = rcgen::CertificateParams::default().not_after.unix_timestamp();
    assert_eq!(metrics.count("autofission_certificate_expiry_timestamp_seconds", &[]), expiry);
    assert_eq!(webhook.https.get("/metrics").unwrap().status, 404, "only on its own port");

    for file in ["alerts.yaml", "dashboard.json"] {
        let text = std::fs::read_to_string(repository(CHART).join("files").join(file)).unwrap();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for name in words.filter(|word| word.starts_with("autofission_")) {
            let is_served = || webhook.daemon.metrics().value(name, &[]).is_some();
            eventually(&format!("{name}, for which {file} asks"), is_served);
        }
    }
}

#[test]
fn an_hpa_that_keeps_another_maximum_is_reported_once() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python").with_max_scale(8));
    let hpa = plane.api.create(&object("HorizontalPodAutoscaler", "hello").with(json!({
        "metadata": {"labels": replica_labels(&hello)},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "hello"},
            "maxReplicas": 3,
        },
    })));
    let daemon = plane.autofission().arg("--interval-seconds=0.2").daemon();
    let drift = || daemon.metrics().of_function("hpa_drift", "hello");
    eventually_eq("the gauge", Some(1), drift);

    let events = || plane.api.events(&hello, "HpaDrift");
    let event = eventually_some("the Event", || events().pop());
    assert_mentions(event.text("/note"), &["maximum of 3", "MaxScale is 8"]);
    consistently("one report", Duration::from_secs(1), || {
        events().len() == 1 && daemon.log().matches("HpaDrift").count() == 1
    });
    plane.api.patch(&hpa, &json!({"spec": {"maxReplicas": 8}}));
    eventually_eq("the gauge", Some(0), drift);
}
