//! What must hold on any cluster.

use super::{
    seeds,
    world::{World, sizings},
};
use crate::{decide::Sizing, plan::Sharing};

/// What each Function takes of its share. A ceiling is higher only where `MinScale`, 1, or
/// replicas and room that nobody claims lift it.
fn takings(world: &World) -> Vec<u32> {
    let each = world.tenants.iter().zip(world.sizings(Sharing::Fair)).map(|(tenant, sizing)| {
        let share = sizing.share.as_ref().unwrap().count.min(tenant.cap.unwrap_or(u32::MAX));
        let staying = sizing.running - sizing.cuts.iter().map(|cut| cut.count).sum::<u32>();
        let with_idle_room = share.max(sizing.capacity.min(tenant.cap.unwrap_or(u32::MAX)));
        let ceilings = [share, with_idle_room].map(|room| room.max(tenant.floor()).max(staying));
        assert!(ceilings.contains(&sizing.ceiling.replicas), "{sizing:?}");
        share.min(tenant.replicas)
    });
    each.collect()
}

#[test]
fn all_shares_fit_on_the_cluster_together() {
    for (seed, mut rng) in seeds(300) {
        let mut world = World::small(&mut rng);
        world.scatter(&mut rng);
        let takings = takings(&world);
        assert!(world.can_pack(&takings, &[]), "seed {seed}: {takings:?} in {world:?}");
    }
}

#[test]
fn no_room_is_left_that_a_function_could_use_and_wants() {
    for (seed, mut rng) in seeds(300) {
        let world = World::small(&mut rng);
        let takings = takings(&world);
        let wants_more = |index: &usize| {
            let tenant = &world.tenants[*index];
            takings[*index] < tenant.replicas.min(tenant.cap.unwrap_or(u32::MAX))
        };
        let hungry: Vec<_> = (0..takings.len()).filter(wants_more).collect();
        assert!(world.can_pack(&takings, &hungry), "seed {seed}: {takings:?} in {world:?}");
    }
}

/// The first two Functions are busy, and alike but for their weights.
fn twins(rng: &mut fastrand::Rng, weights: [u32; 2]) -> (World, [u32; 2]) {
    let nodes = rng.usize(1..12);
    let functions = rng.usize(2..7);
    let mut world = World::generate(rng, nodes, functions);
    world.tenants[0].replicas = world.tenants[0].max_scale;
    world.tenants[1] = world.tenants[0].clone();
    [world.tenants[0].weight, world.tenants[1].weight] = weights;
    let sizings = world.sizings(Sharing::Fair);
    (world, [sizings[0].ceiling.replicas, sizings[1].ceiling.replicas])
}

#[test]
fn equal_functions_differ_by_at_most_one_replica() {
    for (seed, mut rng) in seeds(200) {
        let (world, [first, second]) = twins(&mut rng, [2, 2]);
        assert!(first.abs_diff(second) <= 1, "seed {seed}: {first} and {second} in {world:?}");
    }
}

#[test]
fn functions_that_differ_only_in_weight_share_in_its_ratio() {
    for (seed, mut rng) in seeds(200) {
        let weight = rng.u32(2..6);
        let (world, [light, heavy]) = twins(&mut rng, [1, weight]);
        let tenant = &world.tenants[0];
        // Neither could give a replica to the other and still be ahead of it.
        let light_is_fair =
            (light - 1) * weight <= heavy || light == tenant.floor() || Some(heavy) == tenant.cap;
        let heavy_is_fair = heavy - 1 <= light * weight;
        assert!(light_is_fair && heavy_is_fair, "seed {seed}: {light} and {heavy} in {world:?}");
    }
}

#[test]
fn the_order_of_input_does_not_matter() {
    for (seed, mut rng) in seeds(100) {
        let mut world = World::generate(&mut rng, 8, 6);
        world.scatter(&mut rng);
        let mut objects = world.objects();
        rng.shuffle(&mut objects);
        assert_eq!(sizings(objects, Sharing::Fair), world.sizings(Sharing::Fair), "seed {seed}");
    }
}

#[test]
fn a_lone_function_gets_what_independent_gives_it() {
    for (seed, mut rng) in seeds(300) {
        // With rivals that want nothing, and with none.
        let nodes = rng.usize(1..8);
        let functions = rng.usize(1..4);
        let mut world = World::generate(&mut rng, nodes, functions);
        for rival in &mut world.tenants[1..] {
            rival.replicas = 0;
        }
        world.scatter(&mut rng);
        let [fair, independent] = [Sharing::Fair, Sharing::Independent]
            .map(|sharing| Sizing { share: None, ..world.sizings(sharing).remove(0) });
        assert_eq!(fair, independent, "seed {seed}: {world:?}");
    }
}

/// Otherwise reaching the ceiling would move it.
#[test]
fn a_share_does_not_depend_on_the_functions_own_demand() {
    for (seed, mut rng) in seeds(100) {
        let mut world = World::generate(&mut rng, 6, 5);
        let [idle, busy] = [0, 50].map(|replicas| {
            world.tenants[0].replicas = replicas;
            world.sizings(Sharing::Fair)[0].ceiling.replicas
        });
        assert_eq!(idle, busy, "seed {seed}: {world:?}");
    }
}
