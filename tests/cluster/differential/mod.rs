//! Capacity against the real scheduler, on seeded random clusters.

mod bench;
mod busy;
mod deployments;
mod dice;
mod orders;
mod quantities;
mod rules;
mod seeds;
mod trial;
mod volumes;
mod workload;
mod world;

use bench::Bench;
pub use seeds::seeds;
use seeds::tally;
use trial::Outcome;

use test_support::Object;

fn summarize(outcomes: &[Outcome]) {
    let all = || outcomes.iter();
    let kind = |outcome: &Outcome| match (outcome.agrees(), outcome.order_dependent()) {
        (false, _) => "wrong",
        (true, false) => "exact",
        (true, true) if outcome.capacity() == outcome.placed => "order-dependent and equal",
        (true, true) if outcome.capacity() < outcome.placed => "order-dependent and lower",
        (true, true) => "estimated and higher",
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
    let seeds = seeds("AUTOFISSION_TEST_SEEDS", 0..40);
    let mut bench = Bench::start();
    let outcomes: Vec<_> = seeds.map(|seed| trial::run(&mut bench, seed)).collect();
    summarize(&outcomes);

    let wrong = outcomes.iter().filter(|outcome| !outcome.agrees());
    let wrong: Vec<_> = wrong.map(|o| (o.seed, o.capacity(), o.placed)).collect();
    assert!(wrong.is_empty(), "(seed, capacity, placed): {wrong:?}");
    let telling = outcomes.iter().filter(|o| o.placed > 0 && o.capacity() == o.placed).count();
    assert!(outcomes.len() < 20 || 2 * telling > outcomes.len(), "only {telling} prove much");
}
