//! The estimate for large clusters, beside the exact fill.

use fastrand::Rng;

use super::{seeds, world::World};

const NEVER_REACHED: u32 = 5000;

/// From none to half of the 40 Functions are busy.
fn world(rng: &mut Rng, exclusions: bool) -> World {
    let mut world = World::generate(rng, 200, 40);
    let busy = [0, 1, 3, 20][rng.usize(..4)];
    for (index, tenant) in world.tenants.iter_mut().enumerate() {
        tenant.max_scale = if index < busy { NEVER_REACHED } else { 12 };
        tenant.replicas = if index < busy { NEVER_REACHED } else { rng.u32(tenant.min_scale..12) };
        if !exclusions {
            (tenant.shuns, tenant.port) = (None, false);
        }
    }
    world
}

/// The median, the 90th and the 99th percentile of the error, in percent of the exact share.
fn errors(exclusions: bool) -> [u32; 3] {
    let mut errors = Vec::new();
    for (seed, mut rng) in seeds(12) {
        let world = world(&mut rng, exclusions);
        for ((truth, _), (ceiling, exact)) in
            world.ceilings(false).into_iter().zip(world.ceilings(true))
        {
            if exact {
                assert_eq!(ceiling, truth, "seed {seed}");
            } else {
                errors.push(truth.abs_diff(ceiling) * 100 / truth);
            }
        }
    }
    assert!(errors.len() >= 100, "only {} shares were estimated", errors.len());
    errors.sort_unstable();
    let found = [50, 90, 99].map(|percentile| errors[errors.len() * percentile / 100]);
    println!("{} estimates; median, 90th and 99th percentile of error: {found:?}%", errors.len());
    found
}

#[test]
fn the_estimate_stays_near_the_exact_share() {
    let [median, p90, p99] = errors(false);
    assert!(median <= 8 && p90 <= 25 && p99 <= 100, "{median}%, {p90}% and {p99}%");
}

#[test]
fn the_estimate_is_coarser_where_functions_exclude_each_other() {
    let [median, p90, p99] = errors(true);
    assert!(median <= 15 && p90 <= 60 && p99 <= 200, "{median}%, {p90}% and {p99}%");
}

/// Otherwise it would fall back to the estimate after each raise, before the HPA had followed.
#[test]
fn a_ceiling_only_rises_while_a_function_climbs_to_its_share() {
    let mut climbs = 0;
    for (seed, mut rng) in seeds(6) {
        let mut world = world(&mut rng, false);
        let truth = world.ceilings(false);
        let estimated = world.ceilings(true);
        let low = |index: &usize| estimated[*index].0 < truth[*index].0;
        let Some(index) =
            (0..40).filter(low).max_by_key(|index| truth[*index].0 - estimated[*index].0)
        else {
            continue;
        };
        [world.tenants[index].replicas, world.tenants[index].max_scale] = [estimated[index].0; 2];
        assert_eq!(world.ceilings(true)[index], truth[index], "seed {seed}");
        world.tenants[index].max_scale = truth[index].0;
        assert!(world.ceilings(true)[index].0 >= truth[index].0, "seed {seed}");
        climbs += 1;
    }
    assert!(climbs > 0, "no seed had an estimate below the exact share");
}
