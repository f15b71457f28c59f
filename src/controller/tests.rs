//! The write rules as scenarios: a small cluster, one Function, and a clock that the test sets.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use autofission_core::{
    capacity::Report,
    fission::Function,
    ledger::Object,
    testing::{Edit, Scene, function, node, object, pod, record, replicas},
};
use serde_json::{Value, json};

use super::{
    function_state::{Action, FunctionState},
    write_rules::Pacing,
    writer::{Patch, PatchResult},
};

#[derive(Debug, PartialEq)]
enum Step {
    NoWrite,
    /// In seconds from the start.
    WaitsUntil(u64),
    /// The `MaxScale` that is stored afterwards.
    Writes(u32),
}
use Step::{NoWrite, WaitsUntil, Writes};

/// Each replica requests one CPU, so the node's CPUs are the ceiling.
struct Scenario {
    scene: Scene,
    function: Value,
    resource_version: u32,
    state: FunctionState,
    pacing: Pacing,
    start: Instant,
}

fn decode(function: &Value) -> Arc<Function> {
    let Object::Function(function) = record(function).1 else { panic!("not a Function") };
    function
}

impl Scenario {
    /// At second 0, the new Function gets its first ceiling.
    fn new(cpus: u32, running: usize) -> Self {
        let function = function("hello");
        let mut scenario = Self {
            scene: Scene::of(replicas("hello", "a", running)),
            state: FunctionState::new(&decode(&function), true),
            function,
            resource_version: 0,
            pacing: Pacing { yield_after: Duration::from_secs(15), settle: Duration::from_mins(5) },
            start: Instant::now(),
        };
        scenario.set_cpus(cpus);
        assert_eq!(scenario.step(0), Writes(cpus));
        scenario
    }

    fn apply(&mut self, object: Value) {
        self.scene = self.scene.and([object]);
    }

    fn set_cpus(&mut self, cpus: u32) {
        self.apply(node("a", &cpus.to_string()));
    }

    fn set_waiting_pod(&mut self, cpus: &str) {
        self.apply(pod("web", cpus).unschedulable());
    }

    fn set_hpa_maximum(&mut self, maximum: u32) {
        let hpa = object("HorizontalPodAutoscaler", "hello").labelled("functionUid", "hello");
        self.apply(hpa.spec(json!({"maxReplicas": maximum})));
    }

    fn update_function(&mut self, edit: impl FnOnce(Value) -> Value) {
        self.resource_version += 1;
        let version = json!({"metadata": {"resourceVersion": self.resource_version.to_string()}});
        self.function = edit(self.function.take()).with(version);
        self.apply(self.function.clone());
    }

    fn time(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn report(&self) -> Report {
        self.scene.evaluator().reports().remove(0)
    }

    fn begin(&mut self, second: u64) -> Result<Patch, Step> {
        match self.state.next_action(&self.report(), self.pacing, self.time(second)) {
            Action::None => Err(NoWrite),
            Action::WaitUntil(time) => Err(WaitsUntil((time - self.start).as_secs())),
            Action::Patch(urgency, patch) => {
                self.state.begin(urgency);
                Ok(patch)
            }
        }
    }

    /// One pass, whose patch the API server accepts.
    fn step(&mut self, second: u64) -> Step {
        let patch = match self.begin(second) {
            Ok(patch) => patch,
            Err(step) => return step,
        };
        let replaced = vec![decode(&self.function).resource_version.clone()];
        self.update_function(|function| function.with(patch.body()));
        let reply = decode(&self.function);
        let max_scale = reply.max_scale.unwrap();
        self.state.finish(PatchResult::Written { reply, replaced, event: None }, self.time(second));
        Writes(max_scale)
    }

    /// One pass, whose patch is not stored. Returns whether that makes an Event.
    fn fail(&mut self, second: u64, result: PatchResult) -> bool {
        self.begin(second).unwrap();
        self.state.finish(result, self.time(second)).is_some()
    }

    fn warnings(&mut self, second: u64) -> usize {
        self.state.new_warnings(&self.report(), self.time(second)).count()
    }

    /// Uses up the minor write that is made at once, so that only another rule can write.
    fn after_a_minor_write(cpus: u32, running: usize) -> Self {
        let mut scenario = Self::new(cpus + 1, running);
        scenario.set_cpus(cpus);
        assert_eq!(scenario.step(10), Writes(cpus));
        scenario
    }
}

#[test]
fn no_change_is_never_written() {
    let mut scenario = Scenario::new(10, 10);
    assert_eq!(scenario.step(10), NoWrite);
    assert_eq!(scenario.step(10_000), NoWrite);
}

#[test]
fn a_cut_below_the_replicas_is_written_when_it_has_lasted() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("3");
    assert_eq!(scenario.step(10), WaitsUntil(25));
    assert_eq!(scenario.step(24), WaitsUntil(25));
    assert_eq!(scenario.step(25), Writes(7));
}

#[test]
fn a_cut_that_deepens_is_written_only_as_far_as_it_has_lasted() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("2");
    assert_eq!(scenario.step(10), WaitsUntil(25));
    scenario.set_waiting_pod("6");
    assert_eq!(scenario.step(20), WaitsUntil(25));
    assert_eq!(scenario.step(25), Writes(8));
    assert_eq!(scenario.step(30), WaitsUntil(35));
    assert_eq!(scenario.step(35), Writes(4));
}

#[test]
fn a_cut_is_timed_afresh_after_writes_were_paused() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("3");
    assert_eq!(scenario.step(10), WaitsUntil(25));
    scenario.state.pause();
    assert_eq!(scenario.step(25), WaitsUntil(40));
}

#[test]
fn an_edit_of_the_policy_is_written_at_once() {
    let mut scenario = Scenario::after_a_minor_write(20, 0);
    scenario.update_function(|function| function.annotated("max-scale", "19"));
    assert_eq!(scenario.step(20), Writes(19));
}

#[test]
fn a_small_change_is_written_at_once_only_near_the_limit() {
    for (running, expected) in [(15, WaitsUntil(310)), (16, Writes(21))] {
        let mut scenario = Scenario::after_a_minor_write(20, 0);
        scenario.scene = scenario.scene.and(replicas("hello", "a", running));
        scenario.set_cpus(21);
        assert_eq!(scenario.step(20), expected, "{running} replicas");
    }
}

#[test]
fn a_change_of_over_a_fifth_and_at_least_three_is_written_at_once() {
    for (stored, wanted, expected) in [
        (20, 25, Writes(25)),
        (20, 15, Writes(15)),
        (20, 24, WaitsUntil(310)),
        (5, 8, Writes(8)),
        (5, 7, WaitsUntil(310)),
    ] {
        let mut scenario = Scenario::after_a_minor_write(stored, 0);
        scenario.set_cpus(wanted);
        assert_eq!(scenario.step(20), expected, "{stored} to {wanted}");
    }
}

#[test]
fn annotations_alone_wait_for_the_settle_time() {
    let mut scenario = Scenario::after_a_minor_write(20, 0);
    scenario.apply(node("too-small", "500m"));
    assert_eq!(scenario.step(20), WaitsUntil(310));
    assert_eq!(scenario.step(310), Writes(20));
}

#[test]
fn minor_writes_wait_twice_a_long_idle_timeout_unless_settling_is_off() {
    let mut scenario = Scenario::after_a_minor_write(20, 0);
    scenario.update_function(|function| function.spec(json!({"idletimeout": 600})));
    scenario.set_cpus(21);
    assert_eq!(scenario.step(20), WaitsUntil(1210));
    scenario.pacing.settle = Duration::ZERO;
    assert_eq!(scenario.step(20), Writes(21));
}

#[test]
fn two_writes_are_two_seconds_apart_and_never_overlap() {
    let mut scenario = Scenario::new(10, 0);
    scenario.set_cpus(50);
    assert_eq!(scenario.step(1), WaitsUntil(2));
    assert!(scenario.begin(2).is_ok());
    assert_eq!(scenario.step(60), NoWrite);
}

#[test]
fn failures_back_off_from_2_to_16_seconds_with_one_event() {
    let mut scenario = Scenario::new(10, 0);
    scenario.set_cpus(50);
    for (second, retry) in [(10, 12), (12, 16), (16, 24), (24, 40), (40, 56)] {
        let made_event = scenario.fail(second, PatchResult::Failed("HTTP 500".to_owned()));
        assert_eq!(made_event, second == 10);
        assert_eq!(scenario.step(second), WaitsUntil(retry));
    }
    assert!(scenario.state.has_failed());
    assert_eq!(scenario.step(56), Writes(50));
    assert!(!scenario.state.has_failed());
}

#[test]
fn a_conflict_is_retried_after_two_seconds_and_is_no_failure() {
    let mut scenario = Scenario::new(10, 0);
    scenario.set_cpus(50);
    assert!(!scenario.fail(10, PatchResult::Conflict));
    assert!(!scenario.state.has_failed());
    assert_eq!(scenario.step(11), WaitsUntil(12));
}

#[test]
fn hpa_drift_is_reported_once_when_it_has_lasted_ten_seconds() {
    let mut scenario = Scenario::new(10, 0);
    scenario.set_hpa_maximum(3);
    assert_eq!(scenario.warnings(0), 0);
    scenario.set_hpa_maximum(4);
    assert_eq!(scenario.warnings(10), 0);
    assert_eq!(scenario.state.drift_due(scenario.time(10)), Some(scenario.time(20)));
    assert_eq!(scenario.warnings(20), 1);
    assert_eq!(scenario.warnings(30), 0);
}
