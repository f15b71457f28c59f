//! How often shares are calculated, and what a review waits for.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::scenarios::{busy, fair, wanting, with_policy};
use crate::{
    decide::{Decisions, Verdict, decide},
    ledger::Object,
    reclaim::ClaimHistory,
    testing::{Edit, Scene, function, node, record},
};

/// Room for 100 replicas, with `a` at a demand of 1 and so many Functions that are asleep.
fn cluster(asleep: usize) -> Scene {
    let machine = node("n", "100").status(json!({"allocatable": {"memory": "64Gi"}}));
    let mut functions = vec![wanting("a", 1)];
    functions.extend((0..asleep).map(|number| wanting(&format!("z{number}"), 0)));
    fair(&[machine], &functions)
}

fn pass(scene: &Scene, second: u64, earlier: Option<&Decisions>) -> (Decisions, u32) {
    let snapshot = scene.ledger.snapshot(None);
    let mut history = ClaimHistory::default();
    history.advance(&snapshot, Duration::from_secs(second));
    let settings = Arc::new(scene.settings.clone());
    let decisions = decide(snapshot, &settings, &history, earlier);
    let ceiling = decisions.reports[0].verdict.sizing().unwrap().ceiling.replicas;
    (decisions, ceiling)
}

#[test]
fn a_small_cluster_calculates_every_share_in_every_pass() {
    let (first, _) = pass(&cluster(5), 0, None);
    let (second, ceiling) = pass(&cluster(5).and(busy("b")), 1, Some(&first));
    assert_eq!((ceiling, second.next_refresh()), (50, None));
}

#[test]
fn a_share_far_above_the_demand_is_refreshed_within_a_minute() {
    let (first, ceiling) = pass(&cluster(60), 0, None);
    assert_eq!((ceiling, first.next_refresh()), (100, None));

    let contested = cluster(60).and(busy("b"));
    let (second, ceiling) = pass(&contested, 1, Some(&first));
    assert_eq!((ceiling, second.next_refresh()), (100, Some(Duration::from_secs(40))));
    assert_eq!(second.reports[1].verdict.sizing().unwrap().ceiling.replicas, 99, "b is busy");

    let (third, ceiling) = pass(&contested, 40, Some(&second));
    assert_eq!((ceiling, third.next_refresh()), (50, None));
}

#[test]
fn a_function_that_nears_its_ceiling_or_is_edited_gets_its_share_at_once() {
    let (first, _) = pass(&cluster(60), 0, None);
    let ceiling_of =
        |own: [Value; 2]| pass(&cluster(60).and(busy("b")).and(own), 1, Some(&first)).1;
    assert_eq!(ceiling_of(wanting("a", 49)), 100);
    assert_eq!(ceiling_of(wanting("a", 50)), 50);
    assert_eq!(ceiling_of(with_policy(wanting("a", 1), "weight", "3")), 75);
}

#[test]
fn a_review_leaves_the_share_to_the_next_pass_only_on_a_large_cluster() {
    let ceilings = |asleep, submitted: Value| {
        let decisions = cluster(asleep).and(busy("b")).decisions();
        let Object::Function(function) = record(&submitted).1 else { panic!("not a Function") };
        let environment = decisions.plans.environment_of(&function);
        let plan = decisions.plans.plan(function, environment);
        let ceiling = |verdict: Verdict| verdict.sizing().unwrap().ceiling.replicas;
        (ceiling(decisions.verdict_for_review(&plan)), ceiling(decisions.verdict(&plan)))
    };
    assert_eq!(ceilings(60, function("new")), (49, 49));
    assert_eq!(ceilings(700, function("new")), (100, 49));
    assert_eq!(ceilings(700, function("b").annotated("weight", "3")), (1, 99));
}
