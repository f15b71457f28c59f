//! Replicas end in every way while requests run.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Traffic, defaults, function};
use crate::closed_loop::install::Chart;
use crate::closed_loop::rig::environment_with_grace;
use test_support::traffic::{Callers, OnSigterm};
use test_support::{
    Object, PodRecord, eventually, eventually_eq, object, pod, priority_class, requests,
};

const NAME: &str = "busy";

fn filled(grace: u32, on_sigterm: OnSigterm) -> (Traffic, Callers) {
    let traffic = Traffic::start(&defaults(), on_sigterm);
    traffic.deploy_in(&function(NAME), &environment_with_grace(NAME, grace));
    traffic.scale(NAME, 8);
    let callers = traffic.call(NAME);
    traffic.each_replica_serves(NAME);
    (traffic, callers)
}

/// It takes the room of four replicas. Returns those that ended.
fn neighbour_comes_and_goes(traffic: &Traffic, spec: &Value) -> Vec<PodRecord> {
    let arrival = Instant::now();
    let neighbour = traffic.api.create(&pod("web", "2", "1Gi").with(json!({"spec": spec})));
    eventually("the neighbour", || traffic.api.get(&neighbour)["status"]["phase"] == "Running");
    traffic.has(NAME, 4);
    let ended = traffic.ended_since(NAME, arrival);
    traffic.api.delete(&neighbour);
    ended
}

fn preemption(traffic: &Traffic) {
    let ended = neighbour_comes_and_goes(traffic, &json!({}));
    assert!(ended.iter().all(|pod| pod.preempted && pod.is_surplus()), "{ended:#?}");
}

fn cut(traffic: &Traffic) {
    let ended = neighbour_comes_and_goes(traffic, &json!({"priorityClassName": "patient"}));
    assert!(ended.iter().all(|pod| !pod.preempted && pod.is_surplus()), "{ended:#?}");
}

fn scale_down(traffic: &Traffic) {
    traffic.scale(NAME, 1);
    traffic.executor.set_demand(NAME, 8);
}

fn code_update(traffic: &Traffic) {
    let old = traffic.pod_names(NAME);
    traffic.executor.update_code(NAME);
    eventually("the old code to be gone", || {
        let pods = traffic.kubelet.history("functionName", NAME);
        pods.iter().all(|pod| !old.contains(&pod.name) || pod.gone.is_some())
    });
}

fn loses_nothing(grace: u32, on_sigterm: OnSigterm, endings: usize, requests: usize) {
    let start = Instant::now();
    let (traffic, callers) = filled(grace, on_sigterm);
    traffic.api.create(&priority_class("patient", 0));
    while traffic.ended_since(NAME, start).len() < endings || callers.finished() < requests {
        for end in [preemption, cut, scale_down, code_update] {
            end(&traffic);
            traffic.has(NAME, 8);
            traffic.each_replica_serves(NAME);
        }
    }
    let outcome = callers.stop(&traffic.calls);
    let ended = traffic.ended_since(NAME, start);
    println!("{} endings: {outcome:?}", ended.len());
    outcome.assert_nothing_lost();
    assert!(ended.iter().all(|pod| pod.has_drain && !pod.killed), "{ended:#?}");
}

#[test]
fn no_request_is_lost_with_no_grace_and_a_runtime_that_exits() {
    loses_nothing(0, OnSigterm::Exit, 1, 1);
}

#[test]
fn no_request_is_lost_with_a_long_grace_and_a_runtime_that_ignores_sigterm() {
    loses_nothing(360, OnSigterm::Ignore, 1, 1);
}

#[test]
#[ignore = "takes about ten minutes"]
fn no_request_is_lost_in_a_thousand_endings() {
    std::thread::scope(|scope| {
        for grace in [0, 360] {
            for on_sigterm in [OnSigterm::Exit, OnSigterm::Ignore] {
                scope.spawn(move || loses_nothing(grace, on_sigterm, 250, 25_000));
            }
        }
    });
}

/// The control.
#[test]
fn without_a_drain_requests_are_lost() {
    let traffic = Traffic::start(&Chart::default(), OnSigterm::Exit);
    traffic.deploy(&function(NAME));
    traffic.scale(NAME, 1);
    let callers = traffic.call(NAME);
    traffic.each_replica_serves(NAME);
    code_update(&traffic);
    assert!(!callers.stop(&traffic.calls).failed.is_empty());
}

#[test]
fn load_spreads_to_the_replicas_of_a_scale_up() {
    let traffic = Traffic::start(&defaults(), OnSigterm::Exit);
    traffic.deploy(&function(NAME));
    traffic.scale(NAME, 1);
    let callers = traffic.call(NAME);
    eventually("every caller to have its connection", || callers.finished() > 200);
    traffic.scale(NAME, 8);

    let replicas = traffic.pod_names(NAME);
    eventually("a third of an even share of the last 2,400 calls, for each", || {
        let calls = traffic.calls.lock();
        let last = || calls.iter().rev().take(2400);
        replicas.iter().all(|pod| last().filter(|call| call.pod == *pod).count() >= 100)
    });
    callers.stop(&traffic.calls).assert_nothing_lost();
}

#[test]
fn a_cold_start_in_a_full_quota_does_not_wait_for_the_grace() {
    let traffic = Traffic::start(&defaults(), OnSigterm::Ignore);
    let hard = requests("2", "8Gi")["requests"].take();
    traffic.api.create(&object("ResourceQuota", "team").with(json!({"spec": {"hard": hard}})));
    for name in [NAME, "cold"] {
        traffic.deploy_in(&function(name), &environment_with_grace(name, 360));
    }
    traffic.set_busy(NAME, true);
    traffic.has(NAME, 4);
    let callers = traffic.call(NAME);
    traffic.each_replica_serves(NAME);

    let request = Instant::now();
    traffic.scale("cold", 1);
    eventually_eq("the replicas that are left", 3, || traffic.running(NAME).len());
    let ended = traffic.ended_since(NAME, request);
    assert!(matches!(&ended[..], [pod] if pod.is_surplus() && !pod.killed), "{ended:#?}");
    assert_eq!(traffic.drains("cold"), 1);
    callers.stop(&traffic.calls).assert_nothing_lost();
}
