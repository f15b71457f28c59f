//! The write rules as scenarios: a small cluster, one Function, and a clock that the test sets.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use Step::{MarksOnly, NoWrite, WaitsUntil, Writes};
use serde_json::{Value, json};

use super::{
    confirmation::Unconfirmed,
    events::FunctionEvent,
    function_state::{Action, FunctionState, Write},
    patch::Patch,
    writer::PatchResult,
};
use autofission_core::{
    decide::{Marks, Report, Urgency, decide},
    fission::Function,
    ledger::Object,
    model::{DELETION_COST, Name},
    reclaim::{ClaimHistory, UndoneCut},
    testing::{Edit, Scene, function, node, object, pod, record, replica, replicas},
};

#[derive(Debug, PartialEq)]
enum Step {
    NoWrite,
    /// In seconds from the start.
    WaitsUntil(u64),
    /// The `MaxScale` that is stored afterwards.
    Writes(u32),
    /// This many Pods, with no patch of the Function.
    MarksOnly(usize),
}

/// Each replica requests one CPU, so the node's CPUs are the ceiling.
struct Scenario {
    scene: Scene,
    function: Value,
    resource_version: u32,
    state: FunctionState,
    history: ClaimHistory,
    undone: Vec<UndoneCut>,
    settle: Duration,
    start: Instant,
}

fn decode(function: &Value) -> Arc<Function> {
    let Object::Function(function) = record(function).1 else { panic!("not a Function") };
    function
}

fn failure(requested_pause: Option<Duration>) -> PatchResult {
    PatchResult::Failed { cause: "HTTP 500".to_owned(), requested_pause }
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
            history: ClaimHistory::new(Duration::from_secs(15)),
            undone: Vec::new(),
            settle: Duration::from_mins(5),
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

    fn set_waiting_pod(&mut self, name: &str, cpus: &str) {
        self.apply(pod(name, cpus).unschedulable());
    }

    /// The ledger forgets a Pod that has finished.
    fn end_pod(&mut self, name: &str) {
        self.apply(pod(name, "1").status(json!({"phase": "Succeeded"})));
    }

    fn set_deletion_cost(&mut self, name: &str, cost: i32) {
        let annotation = json!({"metadata": {"annotations": {DELETION_COST: cost.to_string()}}});
        self.apply(replica("hello", name).on("a").with(annotation));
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
        self.scene.decisions().reports[0].clone()
    }

    fn action(&mut self, second: u64) -> Action {
        let snapshot = self.scene.ledger.snapshot(None);
        self.undone.extend(self.history.advance(&snapshot, Duration::from_secs(second)));
        let settings = Arc::new(self.scene.settings.clone());
        let decisions = decide(snapshot, &settings, &self.history, None);
        let reports = decisions.reports.to_vec();
        self.history.record(&decisions);
        self.state.next_action(&decisions, &reports[0], self.settle, self.time(second))
    }

    fn begin(&mut self, second: u64) -> Result<Box<Patch>, Step> {
        let write = match self.action(second) {
            Action::None => return Err(NoWrite),
            Action::WaitUntil(time) => return Err(WaitsUntil((time - self.start).as_secs())),
            Action::Write(write) => write,
        };
        self.state.begin(&write);
        match write {
            Write::Patch(_, patch) => Ok(patch),
            Write::Marks(marks) => {
                self.state.finish(None, self.time(second));
                Err(MarksOnly(marks.pods.len()))
            }
        }
    }

    /// Stores a patch, but not its marks, as if those were forbidden.
    fn accept(&mut self, patch: &Patch, second: u64) -> u32 {
        let replaced = vec![decode(&self.function).resource_version.clone()];
        self.update_function(|function| function.with(patch.body()));
        let reply = decode(&self.function);
        let max_scale = reply.max_scale.unwrap();
        let result = PatchResult::Written { reply, replaced, event: None };
        self.state.finish(Some(result), self.time(second));
        max_scale
    }

    /// One pass, whose patch the API server accepts.
    fn step(&mut self, second: u64) -> Step {
        match self.begin(second) {
            Ok(patch) => Writes(self.accept(&patch, second)),
            Err(step) => step,
        }
    }

    /// One pass, whose patch is not stored. Returns whether that makes an Event.
    fn fail(&mut self, second: u64, result: PatchResult) -> bool {
        self.begin(second).unwrap();
        self.state.finish(Some(result), self.time(second)).is_some()
    }

    fn annotation(&self, key: &str) -> &Value {
        &self.function["metadata"]["annotations"][format!("autoscaling.fission.io/{key}")]
    }

    /// The marks of the cuts, were all of them due.
    fn marks(&self) -> Option<Marks> {
        let decisions = self.scene.decisions();
        Marks::new(&decisions, &decisions.reports[0])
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

fn given_up(patch: &Patch) -> Vec<(String, u32)> {
    patch.given_up().into_iter().map(|(claim, count)| (claim.describe(None), count)).collect()
}

#[test]
fn a_cut_below_the_replicas_is_written_when_it_has_lasted() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("web", "3");
    assert_eq!(scenario.step(10), NoWrite);
    assert_eq!(scenario.history.next_deadline(), Some(Duration::from_secs(25)));
    assert_eq!(scenario.step(24), NoWrite);
    assert_eq!(scenario.step(25), Writes(7));
    assert_eq!(scenario.annotation("calculated-maxscale"), "7");
    assert_eq!(scenario.annotation("limited-by"), "cpu");
}

#[test]
fn until_a_cut_is_due_the_ceiling_falls_only_to_the_running_replicas() {
    let mut scenario = Scenario::new(10, 8);
    scenario.set_waiting_pod("web", "5");
    assert_eq!(scenario.step(10), Writes(8));
    assert_eq!(scenario.annotation("calculated-maxscale"), "8");
    assert_eq!(scenario.annotation("limited-by"), "cpu");
    assert_eq!(scenario.step(25), Writes(5));
}

#[test]
fn a_cut_that_deepens_is_written_and_counted_claim_by_claim() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("early", "2");
    assert_eq!(scenario.step(10), NoWrite);
    scenario.set_waiting_pod("late", "4");
    assert_eq!(scenario.step(20), NoWrite);

    let first = scenario.begin(25).unwrap();
    assert_eq!(given_up(&first), [("Pod default/early".to_owned(), 2)]);
    assert_eq!(scenario.accept(&first, 25), 8);
    assert_eq!(scenario.step(30), NoWrite);

    let second = scenario.begin(35).unwrap();
    assert_eq!(given_up(&second), [("Pod default/late".to_owned(), 4)]);
    assert_eq!(scenario.accept(&second, 35), 4);
}

#[test]
fn a_cut_is_timed_afresh_after_a_watch_was_down() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("web", "3");
    assert_eq!(scenario.step(10), NoWrite);
    scenario.history.pause();
    assert_eq!(scenario.step(25), NoWrite);
    assert_eq!(scenario.step(40), Writes(7));
}

#[test]
fn a_cut_that_is_due_follows_another_write_within_a_second_but_not_a_failure() {
    let mut scenario = Scenario::new(10, 10);
    scenario.update_function(|function| function.annotated("max-scale", "6"));
    assert!(matches!(scenario.action(0), Action::WaitUntil(_)));
    let Action::Write(write) = scenario.action(1) else { panic!("the cut waits") };
    assert_eq!(write.urgency(), Urgency::CutBelowReplicas);

    scenario.fail(1, failure(None));
    assert_eq!(scenario.step(2), WaitsUntil(3));
}

#[test]
fn a_cut_names_a_few_claims_and_none_of_another_namespace() {
    let mut scenario = Scenario::new(10, 10);
    scenario.apply(pod("secret", "2").in_namespace("shop").unschedulable());
    for name in ["w", "x", "y", "z"] {
        scenario.set_waiting_pod(name, "1");
    }
    assert_eq!(scenario.step(10), NoWrite);
    let patch = scenario.begin(25).unwrap();
    assert_eq!(
        patch.describe(Some(&Name::from("default"))),
        "MaxScale from 10 to 4, limited by cpu. That is below its 10 running replicas, for a Pod \
         in another namespace, Pod default/w, Pod default/x and 2 more"
    );
    assert!(patch.describe(None).contains("shop/secret"));
}

#[test]
fn victims_are_marked_below_every_other_replica_and_only_once() {
    let mut scenario = Scenario::new(4, 4);
    scenario.set_waiting_pod("web", "2");
    let marks = scenario.marks().unwrap();
    assert_eq!((marks.pods.len(), marks.cost), (2, -1));

    scenario.set_deletion_cost(&marks.pods[0].name, -1);
    assert_eq!(scenario.marks().unwrap().pods, marks.pods[1..]);
    scenario.set_deletion_cost(&marks.pods[1].name, -1);
    assert_eq!(scenario.marks(), None);

    for index in 0..4 {
        scenario.set_deletion_cost(&format!("hello-a-{index}"), -7);
    }
    let marks = scenario.marks().unwrap();
    assert_eq!((marks.pods.len(), marks.cost), (2, -8));
}

#[test]
fn marks_go_with_their_cut_and_are_not_sent_again() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("web", "3");
    assert_eq!(scenario.step(10), NoWrite);
    let patch = scenario.begin(25).unwrap();
    assert_eq!(patch.marks.as_ref().unwrap().pods.len(), 3);
    scenario.accept(&patch, 25);
    assert_eq!(scenario.step(30), NoWrite);
}

#[test]
fn victims_are_marked_although_their_level_is_stored_already() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("web", "3");
    assert_eq!(scenario.step(10), NoWrite);
    assert_eq!(scenario.step(25), Writes(7));

    scenario.state = FunctionState::new(&decode(&scenario.function), false);
    assert_eq!(scenario.step(30), MarksOnly(3));
    assert_eq!(scenario.step(30), NoWrite);
}

#[test]
fn a_cut_that_did_not_help_is_raised_again() {
    let mut scenario = Scenario::new(10, 10);
    scenario.apply(pod("web", "2").in_namespace("shop").unschedulable());
    assert_eq!(scenario.step(10), NoWrite);
    let patch = scenario.begin(25).unwrap();
    assert_eq!(scenario.accept(&patch, 25), 8);
    for victim in &patch.marks.unwrap().pods {
        scenario.end_pod(&victim.name);
    }
    scenario.step(30);
    assert!(scenario.undone.is_empty());
    assert_eq!(scenario.step(60), Writes(10));

    let [undone] = &scenario.undone[..] else { panic!("not one cut is undone") };
    let event = FunctionEvent::cut_undone(&decode(&scenario.function), &undone.claim);
    assert!(event.note.contains("for a Pod in another namespace is undone"), "{}", event.note);
}

#[test]
fn the_raise_after_a_cut_is_not_minor_although_the_load_has_gone() {
    let mut scenario = Scenario::after_a_minor_write(20, 0);
    scenario.scene = scenario.scene.and(replicas("hello", "a", 20));
    scenario.set_waiting_pod("web", "1");
    assert_eq!(scenario.step(20), NoWrite);
    assert_eq!(scenario.step(35), Writes(19));

    scenario.end_pod("web");
    for index in 1..20 {
        scenario.end_pod(&format!("hello-a-{index}"));
    }
    assert_eq!(scenario.step(40), Writes(20));
    scenario.set_cpus(21);
    assert_eq!(scenario.step(50), WaitsUntil(310));
}

#[test]
fn a_ceiling_that_drops_only_pending_replicas_is_written_at_once() {
    let mut scenario = Scenario::after_a_minor_write(20, 2);
    scenario.set_cpus(19);
    assert_eq!(scenario.step(20), WaitsUntil(310));
    let pending = (0..18).map(|index| replica("hello", &format!("pending-{index}")));
    scenario.scene = scenario.scene.and(pending);
    assert_eq!(scenario.step(20), Writes(19));
}

#[test]
fn the_event_of_a_forbidden_patch_does_not_name_the_service_account() {
    let cause = "User 'system:serviceaccount:fission:autofission' cannot patch";
    let event = FunctionEvent::patch_failed(&decode(&function("hello")), cause);
    assert_eq!(event.note, "User Autofission cannot patch");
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
    scenario.settle = Duration::ZERO;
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
        let made_event = scenario.fail(second, failure(None));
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

#[test]
fn a_throttled_patch_waits_as_asked() {
    let mut scenario = Scenario::new(10, 0);
    scenario.set_cpus(50);
    scenario.fail(10, failure(Some(Duration::from_secs(40))));
    assert_eq!(scenario.step(11), WaitsUntil(50));
}

#[test]
fn an_unconfirmed_cut_is_no_failure_and_is_tried_again_with_its_marks() {
    let mut scenario = Scenario::new(10, 10);
    scenario.set_waiting_pod("web", "3");
    assert_eq!(scenario.step(10), NoWrite);
    assert!(!scenario.fail(25, PatchResult::Unconfirmed(Unconfirmed::Contradicted)));
    assert!(!scenario.state.has_failed());
    assert_eq!(scenario.begin(26).unwrap().marks.unwrap().pods.len(), 3);
}

/// For each premise of the cut that comes 15 s after these objects, whether it holds in its answer.
fn premises_hold(objects: &[Value], answers: &[&[Value]]) -> Vec<bool> {
    let mut scenario = Scenario::new(10, 10);
    scenario.scene = scenario.scene.and(objects.to_vec());
    assert_eq!(scenario.step(10), NoWrite);
    let premises = scenario.begin(25).unwrap().premises;
    assert_eq!(premises.len(), answers.len());
    let mut results = Vec::new();
    for (premise, answer) in premises.iter().zip(answers) {
        let live: Vec<_> = answer.iter().map(|object| record(object).1).collect();
        results.push(premise.holds_in(&live));
    }
    results
}

#[test]
fn a_cut_for_a_pod_needs_that_pod_to_be_waiting() {
    let web = [pod("web", "3").unschedulable()];
    assert_eq!(premises_hold(&web, &[&web]), [true]);
    assert_eq!(premises_hold(&web, &[&[]]), [false]);
    for other in [pod("web", "3").on("a"), pod("web", "1"), pod("web", "3").terminating()] {
        assert_eq!(premises_hold(&web, &[&[other]]), [false]);
    }
}

#[test]
fn a_cut_for_a_node_needs_that_node_to_be_as_full() {
    let web = [pod("web", "3").on("a")];
    let replicas: Vec<_> = replicas("hello", "a", 10).into_iter().collect();
    let fuller = [&replicas[..], &web, &[pod("more", "1").on("a")]].concat();
    assert_eq!(premises_hold(&web, &[&[node("a", "10")], &fuller]), [true, true]);
    assert_eq!(premises_hold(&web, &[&[node("a", "20")], &replicas]), [false, false]);
}
