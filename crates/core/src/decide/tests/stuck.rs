//! Waiting Pods that would not use room, and so get none.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{
    decide::{Decisions, decide},
    reclaim::ClaimHistory,
    testing::{Edit, Scene, node, pod},
};

fn capacity(decisions: &Decisions) -> u32 {
    decisions.reports[0].verdict.sizing().unwrap().capacity
}

/// One pass of the controller.
fn capacity_at(scene: &Scene, history: &mut ClaimHistory, second: u64) -> u32 {
    let snapshot = scene.ledger.snapshot(None);
    history.advance(&snapshot, Duration::from_secs(second));
    let decisions = decide(snapshot, &Arc::default(), history, None);
    history.record(&decisions);
    capacity(&decisions)
}

fn of_batch_scheduler(pod: Value, minute: u32) -> Value {
    let created = format!("2026-01-01T00:{minute:02}:00Z");
    pod.spec(json!({"schedulerName": "batch"}))
        .with(json!({"metadata": {"creationTimestamp": created}}))
}

#[test]
fn a_pod_that_was_turned_down_beside_room_takes_none_and_is_no_claim() {
    let scene = Scene::of([node("a", "4"), pod("db", "3").unschedulable()]);
    let decisions = scene.decisions();
    assert_eq!((capacity(&decisions), decisions.stuck(), decisions.stranded()), (4, 1, 0));
    assert_eq!(decisions.claims().count(), 0);
    assert_eq!(capacity_at(&scene, &mut ClaimHistory::default(), 0), 4);
}

#[test]
fn new_room_is_kept_until_the_scheduler_has_had_time_to_retry() {
    let mut history = ClaimHistory::new(Duration::from_secs(15));
    let small = Scene::of([node("a", "2"), pod("db", "3").unschedulable()]);
    assert_eq!(capacity_at(&small, &mut history, 0), 2);

    let grown = small.and([node("b", "4")]);
    assert_eq!(capacity_at(&grown, &mut history, 500), 3);
    assert_eq!(history.next_deadline(), Some(Duration::from_secs(530)));
    assert_eq!([529, 530, 900].map(|second| capacity_at(&grown, &mut history, second)), [3, 6, 6]);
    assert_eq!(history.next_deadline(), None);
}

#[test]
fn a_what_if_that_makes_room_gives_it_to_the_pod_that_lacked_it() {
    let stuck = pod("stuck", "1").unschedulable();
    let before = Scene::of([node("a", "2"), pod("db", "3").unschedulable(), stuck]);
    let after = before.and([node("b", "4")]).ledger.snapshot(None);
    assert_eq!(capacity(&before.decisions().after_change(after)), 3);
    let after = before.and([pod("added", "1").unschedulable()]).ledger.snapshot(None);
    assert_eq!(capacity(&before.decisions().after_change(after)), 1);
}

#[test]
fn room_that_a_preemptors_victim_still_holds_makes_no_pod_stuck() {
    let scene = Scene::of([
        node("a", "4"),
        pod("victim", "4").on("a").terminating(),
        pod("preemptor", "1").status(json!({"nominatedNodeName": "a"})),
        pod("next", "2").unschedulable(),
    ]);
    assert_eq!((scene.capacity(), scene.decisions().stuck()), (1, 0));
}

#[test]
fn another_schedulers_pod_takes_room_while_that_scheduler_seems_to_run() {
    let scene = Scene::of([node("a", "5"), of_batch_scheduler(pod("job", "3"), 10)]);
    assert_eq!((scene.capacity(), scene.decisions().stuck()), (5, 1));
    let working = scene.and([of_batch_scheduler(pod("earlier", "1"), 0).on("a")]);
    assert_eq!(working.capacity(), 1);
    let passed_over = working.and([of_batch_scheduler(pod("later", "0"), 12).on("a")]);
    assert_eq!(passed_over.capacity(), 4);
}
