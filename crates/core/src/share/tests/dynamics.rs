//! Verdicts fed back through a scheduler and a ReplicaSet that choose at random.

use fastrand::Rng;

use super::{seeds, world::World};
use crate::plan::Sharing;

const MAX_ROUNDS: usize = 100;

/// Each ceiling is written, and each HPA acts, in about half of the rounds.
/// Returns whether anything was left to do.
fn round(world: &mut World, loads: &[u32], sharing: Sharing, rng: &mut Rng) -> bool {
    let mut unsettled = false;
    for (index, ceiling) in world.ceilings(sharing).into_iter().enumerate() {
        let tenant = &mut world.tenants[index];
        let wanted = loads[index].min(ceiling);
        unsettled |= (tenant.max_scale, tenant.replicas) != (ceiling, wanted);
        if rng.bool() {
            tenant.max_scale = ceiling;
        }
        if rng.bool() {
            tenant.replicas = loads[index].min(tenant.max_scale);
        }
        while world.held(index) > world.tenants[index].replicas {
            let node = rng.usize(..world.machines.len());
            world.running[node][index] = world.running[node][index].saturating_sub(1);
        }
    }
    while let Some((index, node)) = rng.choice(bindings(world)) {
        world.running[node][index] += 1;
        unsettled = true;
    }
    unsettled
}

fn bindings(world: &World) -> Vec<(usize, usize)> {
    let waiting = (0..world.tenants.len()).filter(|index| {
        world.held(*index) < world.tenants[*index].replicas
            && world.within_quota(*index, |t| world.held(t))
    });
    let pairs = waiting.flat_map(|index| (0..world.machines.len()).map(move |node| (index, node)));
    pairs.filter(|(index, node)| world.binds(&world.running, *index, *node)).collect()
}

fn assert_comes_to_rest(sharing: Sharing) {
    for (seed, mut rng) in seeds(120) {
        let nodes = rng.usize(1..8);
        let functions = rng.usize(2..6);
        let mut world = World::generate(&mut rng, nodes, functions);
        world.scatter(&mut rng);
        let loads: Vec<_> = world.tenants.iter().map(|tenant| tenant.replicas).collect();
        let rested = (0..MAX_ROUNDS).any(|_| !round(&mut world, &loads, sharing, &mut rng));
        assert!(rested, "seed {seed} oscillates: {world:?}");
        // Below its ceiling, a Function can still be kept from its demand by where the others landed.
        for (index, tenant) in world.tenants.iter().enumerate().filter(|(_, t)| t.is_busy()) {
            let served = world.held(index) == tenant.replicas || tenant.replicas <= tenant.floor();
            assert!(served, "seed {seed}: Function {index} has Pending replicas in {world:?}");
        }
    }
}

#[test]
fn ceilings_come_to_rest_and_leave_no_busy_function_pending() {
    assert_comes_to_rest(Sharing::Fair);
}

#[test]
fn ceilings_come_to_rest_when_namespaces_share() {
    assert_comes_to_rest(Sharing::Namespace);
}
