//! Capacity against the real scheduler, on larger clusters where many Pods wait and some are stuck.

mod cluster;
mod comparison;
mod trial;

use std::time::Instant;

use super::bench::Bench;
use super::seeds::{seeds, tally};
pub use comparison::Tolerance;

#[test]
fn capacity_is_near_what_the_scheduler_places() {
    let bench = Bench::start();
    bench.plane.api.load(&cluster::fixtures());
    let started = Instant::now();
    let seeds = seeds("AUTOFISSION_TEST_BUSY_SEEDS", 0..5);
    let all: Vec<_> = seeds.map(|seed| trial::run(&bench, seed)).collect();
    let (estimates, others): (Vec<_>, Vec<_>) = all.iter().partition(|each| each.is_estimate());

    println!("{} clusters in {:.0?}", all.len(), started.elapsed());
    println!("by accuracy: {:?}", tally(all.iter().map(|each| &each.accuracy)));
    println!("estimate less placed: {:?}", tally(estimates.iter().map(|each| each.error())));
    for tolerance in [Tolerance::Close, Tolerance::Acceptable] {
        let within = estimates.iter().filter(|each| each.is(tolerance)).count();
        println!("{tolerance:?}: {within}");
    }
    println!("by tens placed: {:?}", tally(all.iter().map(|each| each.placed / 10 * 10)));
    println!("by feature: {:?}", tally(all.iter().flat_map(|each| &each.features)));

    let wrong: Vec<_> = others.iter().filter(|each| !each.keeps_its_promise()).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
    let far: Vec<_> = estimates.iter().filter(|each| !each.is(Tolerance::Acceptable)).collect();
    assert!(far.is_empty(), "off by more than two replicas and 20%: {far:?}");
    let off: Vec<_> = estimates.iter().filter(|each| !each.is(Tolerance::Close)).collect();
    let allowed = estimates.len().div_ceil(20);
    assert!(off.len() <= allowed, "off by more than one replica and 5%: {off:?}");
    assert!(all.len() < 5 || !estimates.is_empty(), "no verdict was an estimate");
}
