//! Capacity against the real scheduler, on seeded random clusters.

mod bench;
mod dice;
mod orders;
mod quantities;
mod rules;
mod trial;
mod workload;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use bench::Bench;
use trial::Outcome;

use test_support::Object;

const SEEDS: &str = "AUTOFISSION_TEST_SEEDS";

fn seeds() -> Range<u64> {
    let text = std::env::var(SEEDS).ok().filter(|text| !text.is_empty());
    let parse = |text: &str| {
        let (first, end) = text.split_once("..")?;
        let seeds: Range<u64> = first.parse().ok()?..end.parse().ok()?;
        if seeds.is_empty() { None } else { Some(seeds) }
    };
    parse(text.as_deref().unwrap_or("0..60"))
        .unwrap_or_else(|| panic!("{SEEDS} must be a range such as 0..1000"))
}

fn tally<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

fn summarize(outcomes: &[Outcome]) {
    let all = || outcomes.iter();
    let kind = |outcome: &Outcome| match (outcome.agrees(), outcome.order_dependent()) {
        (false, _) => "wrong",
        (true, false) => "exact",
        (true, true) if outcome.capacity() == outcome.placed => "order-dependent and equal",
        (true, true) => "order-dependent and lower",
    };
    let limit = |outcome: &Outcome| outcome.verdict.text("/limitedBy").to_owned();
    println!("{} clusters: {:?}", outcomes.len(), tally(all().map(kind)));
    let asked_again = all().filter(|outcome| outcome.capacity_when_full.is_some()).count();
    let bounded =
        all().filter(|outcome| outcome.order_dependent() && outcome.lower_bound > 0).count();
    println!(
        "order-dependent: {asked_again} asked again when full, {bounded} with a bound above 0"
    );
    println!("by replicas placed: {:?}", tally(all().map(|outcome| outcome.placed)));
    println!("by limit: {:?}", tally(all().map(limit)));
    println!("by feature: {:?}", tally(all().flat_map(|outcome| &outcome.features)));
}

#[test]
fn capacity_is_what_the_scheduler_places() {
    let seeds = seeds();
    let mut bench = Bench::start();
    let outcomes: Vec<_> = seeds.map(|seed| trial::run(&mut bench, seed)).collect();
    summarize(&outcomes);

    let wrong = outcomes.iter().filter(|outcome| !outcome.agrees());
    let wrong: Vec<_> = wrong.map(|o| (o.seed, o.capacity(), o.placed)).collect();
    assert!(wrong.is_empty(), "(seed, capacity, placed): {wrong:?}");
    let telling = outcomes.iter().filter(|o| o.placed > 0 && !o.order_dependent()).count();
    assert!(outcomes.len() < 50 || 2 * telling > outcomes.len(), "only {telling} prove much");
}
