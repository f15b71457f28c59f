//! Requests go on while Autofission or Fission's executor comes and goes.

use serde_json::json;

use super::{Traffic, defaults, function};
use crate::closed_loop::install::Chart;
use test_support::traffic::OnSigterm;
use test_support::{Object, eventually_eq, fixture};

const NAME: &str = "hello";

#[test]
fn an_outage_and_a_restart_of_the_executor_lose_no_request() {
    let mut traffic = Traffic::start(&defaults(), OnSigterm::Exit);
    traffic.deploy(&function(NAME));
    traffic.scale(NAME, 2);
    let callers = traffic.call(NAME);
    traffic.executor.restart();
    assert_eq!(traffic.target_port(NAME), "http-env");

    traffic.rig.autofission.stop();
    traffic.scale(NAME, 4);
    assert_eq!(traffic.drains(NAME), 2);
    traffic.each_replica_is_reached(NAME);
    traffic.executor.restart();
    assert_eq!(traffic.target_port(NAME), 8888);

    let rig = &mut traffic.rig;
    rig.autofission.start(rig.autofission.release(&rig.plane));
    eventually_eq("the Service", json!("http-env"), || traffic.target_port(NAME));
    traffic.each_replica_is_reached(NAME);
    callers.stop(&traffic.calls).assert_nothing_lost();
}

#[test]
fn an_upgrade_a_rollback_and_an_uninstall_lose_no_request_and_end_no_replica() {
    let released = Chart { directory: fixture("chart-format-2"), ..defaults() };
    let mut traffic = Traffic::start(&released, OnSigterm::Exit);
    traffic.deploy(&function(NAME));
    traffic.scale(NAME, 2);
    let callers = traffic.call(NAME);
    assert_eq!((traffic.drains(NAME), traffic.target_port(NAME)), (0, json!(8888)));

    traffic.rig.upgrade(json!({}));
    eventually_eq("the Service", json!("http-env"), || traffic.target_port(NAME));
    traffic.scale(NAME, 4);
    assert_eq!(traffic.drains(NAME), 2);
    traffic.each_replica_is_reached(NAME);

    let rig = &mut traffic.rig;
    let release = rig.autofission.release(&rig.plane);
    release.helm("rollback", &["1"]).succeeds();
    rig.autofission.stop();
    rig.autofission.start(release);
    traffic.scale(NAME, 5);
    traffic.each_replica_is_reached(NAME);

    traffic.autofission.release(&traffic.plane).helm("uninstall", &[]).succeeds();
    traffic.scale(NAME, 6);
    assert_eq!(traffic.drains(NAME), 2);
    traffic.each_replica_is_reached(NAME);

    callers.stop(&traffic.calls).assert_nothing_lost();
    assert_eq!(traffic.kubelet.history("functionName", NAME).len(), 6);
}

#[test]
fn opting_out_and_uninstalling_return_to_the_own_max_scale_and_lose_no_request() {
    let traffic = Traffic::start(&defaults(), OnSigterm::Exit);
    traffic.deploy(&function(NAME).with_max_scale(3));
    traffic.scale(NAME, 8);
    let callers = traffic.call(NAME);
    let opt_in = |value| {
        traffic.api.patch(&traffic.function(NAME), &json!({}).annotated("cluster-capacity", value))
    };

    let opted_out = opt_in("false");
    assert_eq!(opted_out.max_scale(), 3);
    assert_eq!(opted_out["metadata"]["annotations"].as_object().unwrap().len(), 1);
    traffic.has(NAME, 3);
    opt_in("true");
    traffic.has(NAME, 8);
    traffic.each_replica_serves(NAME);

    let output = traffic.autofission.release(&traffic.plane).uninstall();
    assert!(output.contains("default/hello: MaxScale goes from 8 to its own 3"), "{output}");
    traffic.has(NAME, 3);
    callers.stop(&traffic.calls).assert_nothing_lost();
    for kind in [
        "Lease",
        "Secret",
        "PriorityClass",
        "Job",
        "ServiceAccount",
        "ClusterRole",
        "ClusterRoleBinding",
    ] {
        let left =
            traffic.api.list(kind).into_iter().find(|each| each.name().starts_with("autofission"));
        assert_eq!(left, None);
    }
}
