//! The claims planner in a closed loop with models of Kubernetes' controllers, on seeded scenarios.

mod deployment;
mod hpa;
mod manifests;
mod need;
mod outcome;
mod promise;
mod reconciler;
mod replica_set;
mod run;
mod scheduler;
mod victims;
mod waiting;
mod watch;

use std::collections::BTreeMap;

use self::outcome::Outcome;
use crate::testing::scenario::seeds;

const SEEDS: &str = "AUTOFISSION_TEST_CLAIM_SEEDS";
/// With fewer, a kind of situation may well not occur.
const TELLING_SEEDS: u64 = 200;
const SITUATIONS: [&str; 15] = [
    "Pods preempted",
    "claims of a first replica",
    "cuts across Functions",
    "cuts for anti-affinity",
    "cuts for several Pods",
    "cuts that may be for a share",
    "cuts with several victims",
    "replicas ended: fair-share",
    "replicas ended: pod",
    "replicas ended: quota",
    "replicas ended: rollout",
    "rollouts that nothing could serve",
    "shares judged at rest",
    "waiters that nothing could serve",
    "writes",
];

#[test]
fn surplus_room_serves_every_claim_at_the_least_cost() {
    let seeds = seeds(SEEDS, 0..200);
    let seed_count = seeds.end - seeds.start;
    let mut total = Outcome::default();
    let mut violations = BTreeMap::<_, Vec<_>>::new();
    // In 1093 a Function looks busy while its ceiling is held down for another claim.
    for seed in seeds.chain((seed_count > 1).then_some(1093)) {
        let outcome = run::run(seed, seed_count == 1);
        for (what, count) in &outcome.counts {
            total.add(what, *count);
        }
        if let Some((property, how)) = outcome.violation {
            violations.entry(property).or_default().push(format!("seed {seed}: {how}"));
        }
    }

    println!("{seed_count} seeds");
    for (what, count) in &total.counts {
        println!("{count:>9} {what}");
    }
    for (property, seeds) in &violations {
        println!("{property:?} is broken by {}:", seeds.len());
        for seed in seeds.iter().take(10) {
            println!("  {seed}");
        }
    }
    assert!(violations.is_empty(), "a range of one seed, as in {SEEDS}=7..8, prints each step");
    if seed_count >= TELLING_SEEDS {
        for situation in SITUATIONS {
            let count = total.counts.get(situation).copied().unwrap_or(0);
            assert!(count > 0, "no seed had any {situation}");
        }
    }
}
