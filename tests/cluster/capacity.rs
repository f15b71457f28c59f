//! `--once` writes the number that the real scheduler placed.

use serde_json::json;

use crate::scene::{room_for, run_replicas};
use test_support::{
    ControlPlane, Object, container, eventually, executor, files_in, fixture, function,
    function_deployment, object, parse_yaml, pod,
};

#[test]
fn every_recorded_case_gives_the_schedulers_number() {
    let plane = ControlPlane::lease();
    let mut wrong = Vec::new();
    for path in files_in(&fixture("cases"), "yaml") {
        let text = std::fs::read_to_string(&path).unwrap();
        // Dumps tie their objects together by uid, and cannot be loaded. The core's tests have them.
        if text.contains("resourceVersion") {
            continue;
        }
        let recorded = text.lines().nth(1).and_then(|line| line.split(' ').nth(4)).unwrap();
        let stored = plane.api.load(&parse_yaml(&text));
        if let Some(quota) = stored.iter().find(|object| object["kind"] == "ResourceQuota") {
            // Only the quota's status counts, and the real controller fills that in.
            plane.start_controllers(&["resourcequota"]);
            eventually("the quota's usage", || plane.api.get(quota)["status"]["used"].is_object());
            plane.stop_components();
        }

        plane.autofission().once().succeeds();

        let written = plane.api.max_scale(&object("Function", "hello"));
        if written != recorded.parse::<i64>().unwrap() {
            wrong.push(format!("{}: {written}, not {recorded}", path.display()));
        }
        plane.wipe();
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn own_replicas_count_as_room_and_waiting_pods_do_not() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    run_replicas(&plane, &hello, 5);
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 8);

    plane.api.create(&pod("waiting", "1", "64Mi"));
    plane.api.create(&pod("fits-nowhere", "100", "64Mi"));
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 6);
}

#[test]
fn the_live_deployment_beats_the_functions_spec() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    plane.api.create(&function_deployment(&hello, "990m", "240Mi"));
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 4);
}

#[test]
fn fissions_settings_come_from_its_executor_unless_a_flag_overrides_them() {
    let plane = room_for(12);
    let hello = plane.api.create(&function("hello", "python"));
    plane.api.create(&executor(&[("FETCHER_MINCPU", "510m"), ("FETCHER_MINMEM", "16Mi")]));
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 6);

    let patch = json!({"containers": [container("agent", "500m", "16Mi")]}).to_string();
    let config = object("ConfigMap", "runtime-podspec-patch").in_namespace("fission");
    plane.api.create(&config.with(json!({"data": {"runtime-podspec-patch.yaml": patch}})));
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 6, "Fission reads only a patch that is mounted");

    let volumes = json!([{"name": "patch", "configMap": {"name": "runtime-podspec-patch"}}]);
    plane.api.patch(&executor(&[]), &json!({"spec": {"template": {"spec": {"volumes": volumes}}}}));
    plane.autofission().once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 4);

    plane.autofission().arg("--fetcher-cpu-request=10m").once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 6);

    plane.autofission().arg("--fission-namespace=elsewhere").once().succeeds();
    assert_eq!(plane.api.max_scale(&hello), 12);
}
