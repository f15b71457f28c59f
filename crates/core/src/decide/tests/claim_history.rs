//! Claims over time: the wait, the cut that stands, and the cut that is undone.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    claims::{patient, refused_by_quota, service},
    quota::quota,
};
use crate::{
    decide::decide,
    ledger::Kind,
    model::{DELETION_COST, Key},
    plan::Sharing,
    reclaim::{ClaimHistory, UndoneCut},
    testing::{Edit, HOSTNAME, Scene, deployment, function, node, pod, replica, replicas},
};

struct Passes {
    scene: Scene,
    history: ClaimHistory,
    undone: Vec<UndoneCut>,
}

impl Passes {
    /// `hello` has two replicas on each of the nodes `a` and `b`, which they fill. Claims wait 15 s.
    fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let hello = function("hello").strategy(json!({"MaxScale": 4}));
        let scene = Scene::of([node("a", "2"), node("b", "2"), hello]);
        let scene =
            scene.and(replicas("hello", "a", 2)).and(replicas("hello", "b", 2)).and(objects);
        Self { scene, history: ClaimHistory::new(Duration::from_secs(15)), undone: Vec::new() }
    }

    /// With the cut for a Pod that needs `hello-a-1`'s room decided at 15 s.
    fn decided() -> Self {
        let mut passes =
            Self::new([patient("web", "1").spec(json!({"nodeSelector": {HOSTNAME: "a"}}))]);
        assert_eq!((passes.ceiling_at(0), passes.ceiling_at(15)), (4, 3));
        passes
    }

    /// What is written for `hello`.
    fn ceiling_at(&mut self, second: u64) -> u32 {
        let snapshot = self.scene.ledger.snapshot(None);
        self.undone.extend(self.history.advance(&snapshot, Duration::from_secs(second)));
        let settings = Arc::new(self.scene.settings.clone());
        let decisions = decide(snapshot, &settings, &self.history, None);
        let reports = decisions.reports.to_vec();
        self.history.record(&decisions);
        let hello = reports.iter().find(|report| *report.plan.function.key.name == *"hello");
        hello.unwrap().verdict.sizing().unwrap().due.replicas
    }

    fn apply(&mut self, object: Value) {
        self.scene = self.scene.and([object]);
    }

    fn delete_pod(&mut self, name: &str) {
        assert!(self.scene.ledger.remove(Kind::Pod, Key::new("default", name)));
    }
}

fn marked(pod: Value) -> Value {
    pod.with(json!({"metadata": {"annotations": {DELETION_COST: "-1"}}}))
}

#[test]
fn each_claim_must_last_on_its_own() {
    let mut passes = Passes::new([patient("long", "1")]);
    assert_eq!(passes.ceiling_at(0), 4);
    assert_eq!(passes.history.next_deadline(), Some(Duration::from_secs(15)));
    passes.apply(patient("short", "1"));
    assert_eq!([10, 15, 25].map(|second| passes.ceiling_at(second)), [4, 3, 2]);
    assert_eq!(passes.history.longest_wait(), Duration::from_secs(25));
}

#[test]
fn a_first_replica_does_not_wait() {
    let first =
        replica("unmanaged", "first").priority(0).spec(json!({"preemptionPolicy": "Never"}));
    assert_eq!(Passes::new([first.unschedulable()]).ceiling_at(0), 3);
}

#[test]
fn the_wait_starts_again_after_a_pause() {
    let mut passes = Passes::new([patient("web", "1")]);
    passes.ceiling_at(0);
    passes.history.pause();
    assert_eq!([20, 34, 35].map(|second| passes.ceiling_at(second)), [4, 4, 3]);
}

#[test]
fn the_cut_stands_until_the_pod_has_started_although_there_is_room_elsewhere() {
    let mut passes = Passes::decided();
    passes.apply(replica("hello", "hello-a-1").on("a").terminating());
    passes.apply(node("c", "8"));
    assert_eq!(passes.ceiling_at(16), 3);
    passes.delete_pod("hello-a-1");
    assert_eq!(passes.ceiling_at(20), 3);
    passes.apply(pod("web", "1").on("a"));
    assert_eq!((passes.ceiling_at(60), passes.undone.len()), (11, 0));
    assert_eq!(passes.history.longest_wait(), Duration::ZERO);
}

#[test]
fn a_cut_that_did_not_help_is_undone_and_not_tried_again_for_ten_minutes() {
    let mut passes = Passes::decided();
    passes.apply(replica("hello", "hello-a-1").on("a").terminating());
    assert_eq!([16, 100].map(|second| passes.ceiling_at(second)), [3, 3]);
    passes.delete_pod("hello-a-1");
    assert_eq!([100, 129, 130].map(|second| passes.ceiling_at(second)), [3, 3, 4]);
    assert_eq!(passes.undone[0].functions, [Key::new("default", "hello")]);
    passes.apply(replica("hello", "again").on("a"));
    assert_eq!([131, 729, 730].map(|second| passes.ceiling_at(second)), [4, 4, 3]);
    assert_eq!(passes.undone.len(), 1);
}

#[test]
fn a_change_to_the_pod_or_the_nodes_ends_a_suspension() {
    for change in [patient("web", "900m"), node("b", "2").labelled("new", "label")] {
        let mut passes = Passes::decided();
        passes.delete_pod("hello-a-1");
        assert_eq!([20, 50].map(|second| passes.ceiling_at(second)), [3, 4]);
        passes.apply(replica("hello", "again").on("a"));
        passes.apply(change);
        assert_eq!(passes.ceiling_at(51), 3);
    }
}

#[test]
fn if_the_replica_set_ends_another_replica_the_cut_is_undone_and_not_deepened() {
    let mut passes = Passes::decided();
    passes.delete_pod("hello-b-0");
    assert_eq!([20, 49, 50].map(|second| passes.ceiling_at(second)), [3, 3, 4]);
    assert_eq!(passes.undone.len(), 1);
}

#[test]
fn if_another_pod_takes_the_room_the_claim_gets_new_victims() {
    let mut passes = Passes::decided();
    passes.delete_pod("hello-a-1");
    passes.apply(pod("quicker", "1").on("a"));
    assert_eq!([20, 34, 35].map(|second| passes.ceiling_at(second)), [3, 3, 2]);
}

#[test]
fn a_claim_that_another_pod_has_barred_is_served_as_soon_as_that_pod_is_gone() {
    let mut passes = Passes::decided();
    passes.delete_pod("hello-a-1");
    passes.delete_pod("hello-a-0");
    passes.apply(pod("urgent", "2").on("a"));
    assert_eq!([20, 50].map(|second| passes.ceiling_at(second)), [2, 2]);
    assert_eq!(passes.undone.len(), 1);
    passes.delete_pod("urgent");
    passes.scene = passes.scene.and(replicas("hello", "a", 2));
    assert_eq!([60, 75].map(|second| passes.ceiling_at(second)), [4, 3]);
}

#[test]
fn a_marked_victim_that_outlives_a_preempted_replica_is_asked_for_again() {
    let mut passes = Passes::decided();
    passes.apply(marked(replica("hello", "hello-a-1").on("a")));
    passes.delete_pod("hello-b-0");
    passes.apply(pod("urgent", "1").on("b"));
    assert_eq!([20, 35, 60].map(|second| passes.ceiling_at(second)), [3, 2, 2]);
    assert_eq!(passes.undone, []);
}

#[test]
fn a_cut_that_is_written_is_taken_back_if_only_a_younger_claim_needs_it() {
    let mut passes = Passes::decided();
    passes.apply(function("hello").strategy(json!({"MaxScale": 3})));
    passes.delete_pod("web");
    passes.apply(patient("younger", "1"));
    assert_eq!([16, 31].map(|second| passes.ceiling_at(second)), [4, 3]);
}

#[test]
fn two_claims_on_one_function_are_not_counted_twice_when_one_has_begun() {
    let on = |node| json!({"nodeSelector": {HOSTNAME: node}});
    let mut passes = Passes::new([
        node("a", "4"),
        function("other"),
        patient("first", "1").spec(on("b")),
        patient("second", "3").spec(on("a")),
    ]);
    passes.apply(replica("other", "other-0").on("c"));
    passes.apply(replica("other", "other-1").on("a"));
    passes.apply(replica("other", "other-2").on("a"));
    passes.apply(node("c", "1"));
    assert_eq!([0, 15].map(|second| passes.ceiling_at(second)), [4, 1]);
    passes.delete_pod("other-2");
    assert_eq!(passes.ceiling_at(16), 1);
    passes.delete_pod("first");
    assert_eq!(passes.ceiling_at(17), 2);
}

#[test]
fn a_fair_share_outlasts_the_replica_sets_pause() {
    let owed = [function("owed"), refused_by_quota(deployment("owed", 1))];
    let mut passes = Passes::new([quota("pods", "4", "4"), deployment("hello", 4)]);
    passes.scene = passes.scene.and(owed).and([replica("owed", "first").on("c"), node("c", "1")]);
    passes.scene = passes.scene.and([quota("pods", "5", "5"), node("c", "2")]);
    passes.scene.settings.sharing = Sharing::Fair;
    assert_eq!([0, 200].map(|second| passes.ceiling_at(second)), [4, 3]);
    passes.delete_pod("hello-b-1");
    passes.apply(quota("pods", "5", "4"));
    assert_eq!([200, 429].map(|second| passes.ceiling_at(second)), [3, 3]);
    assert_eq!(passes.undone, []);
}

#[test]
fn a_quota_claim_outlasts_the_replica_sets_pause() {
    let refused = refused_by_quota(service(1, "1"));
    let mut passes = Passes::new([quota("pods", "4", "4"), refused]);
    assert_eq!([0, 15].map(|second| passes.ceiling_at(second)), [4, 3]);
    // The quota's status has yet to follow.
    passes.delete_pod("hello-b-1");
    assert_eq!([80, 189].map(|second| passes.ceiling_at(second)), [3, 3]);
    passes.apply(quota("pods", "4", "3"));
    assert_eq!((passes.ceiling_at(190), passes.undone.len()), (4, 1));
}

#[test]
fn the_policy_cuts_at_once_and_by_name_while_a_deeper_cut_waits() {
    let capped = function("hello").strategy(json!({"MaxScale": 4})).annotated("max-scale", "3");
    let passes = Passes::new([capped, patient("web", "2")]);
    let snapshot = passes.scene.ledger.snapshot(None);
    let reports = decide(snapshot, &Arc::default(), &passes.history, None).reports.to_vec();
    let sizing = reports[0].verdict.sizing().unwrap();
    let due = sizing.cuts.iter().filter(|cut| cut.due).map(|cut| (cut.claim.kind(), cut.count));
    assert_eq!((sizing.due.replicas, due.collect::<Vec<_>>()), (3, vec![("policy", 1)]));
}

#[test]
fn a_ceiling_is_not_raised_for_replicas_that_the_replica_set_is_ending() {
    let stored = function("hello").strategy(json!({"MaxScale": 2}));
    let mut passes = Passes::new([stored, quota("pods", "2", "4"), deployment("hello", 4)]);
    assert_eq!(passes.ceiling_at(0), 4);
    passes.apply(deployment("hello", 2));
    assert_eq!(passes.ceiling_at(1), 2);
}
