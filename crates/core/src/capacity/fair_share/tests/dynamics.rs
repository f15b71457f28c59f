//! Verdicts fed back through a scheduler and a ReplicaSet that choose at random.

use fastrand::Rng;

use super::{seeds, world::World};

const MOST_ROUNDS: usize = 100;

/// Each ceiling is written, and each HPA acts, in about half of the rounds.
/// Returns whether anything was left to do.
fn round(world: &mut World, loads: &[u32], estimating: bool, rng: &mut Rng) -> bool {
    let mut unsettled = false;
    for (at, (ceiling, _)) in world.ceilings(estimating).into_iter().enumerate() {
        let tenant = &mut world.tenants[at];
        let wanted = loads[at].min(ceiling);
        unsettled |= (tenant.max_scale, tenant.replicas) != (ceiling, wanted);
        if rng.bool() {
            tenant.max_scale = ceiling;
        }
        if rng.bool() {
            tenant.replicas = loads[at].min(tenant.max_scale);
        }
        while world.held(at) > world.tenants[at].replicas {
            let node = rng.usize(..world.machines.len());
            world.running[node][at] = world.running[node][at].saturating_sub(1);
        }
    }
    while let Some((at, node)) = rng.choice(bindings(world)) {
        world.running[node][at] += 1;
        unsettled = true;
    }
    unsettled
}

fn bindings(world: &World) -> Vec<(usize, usize)> {
    let waiting = (0..world.tenants.len()).filter(|at| {
        world.held(*at) < world.tenants[*at].replicas && world.within_quota(*at, |t| world.held(t))
    });
    let pairs = waiting.flat_map(|at| (0..world.machines.len()).map(move |node| (at, node)));
    pairs.filter(|(at, node)| world.binds(&world.running, *at, *node)).collect()
}

fn assert_comes_to_rest(estimating: bool) {
    for (seed, mut rng) in seeds(120) {
        let (nodes, functions) = (rng.usize(1..8), rng.usize(2..6));
        let mut world = World::generate(&mut rng, nodes, functions);
        world.scatter(&mut rng, false);
        let loads: Vec<_> = world.tenants.iter().map(|tenant| tenant.replicas).collect();
        let rested = (0..MOST_ROUNDS).any(|_| !round(&mut world, &loads, estimating, &mut rng));
        assert!(rested, "seed {seed} oscillates: {world:?}");
        // Below its ceiling, a Function can still be kept from its demand by where the others landed.
        for (at, tenant) in world.tenants.iter().enumerate().filter(|(_, t)| t.is_busy()) {
            let served = world.held(at) == tenant.replicas || tenant.replicas <= tenant.floor();
            assert!(served, "seed {seed}: Function {at} has Pending replicas in {world:?}");
        }
    }
}

#[test]
fn ceilings_come_to_rest_and_leave_no_busy_function_pending() {
    assert_comes_to_rest(false);
}

#[test]
fn estimated_ceilings_come_to_rest_too() {
    assert_comes_to_rest(true);
}
