//! Shares beside a fill that follows the documented rule in plain numbers, and takes no shortcut.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;

use super::{
    seeds,
    world::{Packing, World, scene},
};
use crate::{plan::Sharing, share::fill::Fill};

const WHOLE: u128 = 1 << 60;

/// For a world in which nothing runs, and Functions bear on each other by resources and quota alone.
struct PlainFill<'a> {
    world: &'a World,
    sharing: Sharing,
    /// By Function.
    usable: Vec<Vec<usize>>,
    fractions: Vec<[u128; 3]>,
    /// By node.
    contention: Vec<usize>,
}

impl<'a> PlainFill<'a> {
    fn new(world: &'a World, sharing: Sharing, usable: Vec<Vec<usize>>) -> Self {
        let mut contention = vec![0; world.machines.len()];
        for node in usable.iter().collect::<BTreeSet<_>>().into_iter().flatten() {
            contention[*node] += 1;
        }
        let total = |resource: usize| {
            let used = world.machines.iter().zip(&contention).filter(|(_, sets)| **sets > 0);
            used.map(|(machine, _)| machine.free[resource]).sum::<i64>()
        };
        let fractions = world.tenants.iter().map(|tenant| {
            std::array::from_fn(|resource| {
                let size = tenant.size[resource];
                u128::from(size.unsigned_abs()) * WHOLE
                    / u128::from(total(resource).max(size).unsigned_abs())
            })
        });
        Self { world, sharing, usable, fractions: fractions.collect(), contention }
    }

    fn namespace_share(&self, counts: &[u32], limited: bool) -> u128 {
        let mut used = [0; 3];
        for (index, tenant) in self.world.tenants.iter().enumerate() {
            for (sum, fraction) in used.iter_mut().zip(self.fractions[index]) {
                *sum +=
                    fraction * u128::from(counts[index]) * u128::from(tenant.limited == limited);
            }
        }
        let weight = if limited { self.world.namespace_weight } else { 1 };
        used.into_iter().max().unwrap() / u128::from(weight)
    }

    fn next(&self, counts: &[u32], active: &[usize]) -> Option<usize> {
        let of_default = self.namespace_share(counts, false);
        let of_limited = self.namespace_share(counts, true);
        active.iter().copied().min_by_key(|&index| {
            let tenant = &self.world.tenants[index];
            let namespace = match (self.sharing, tenant.limited) {
                (Sharing::Namespace, true) => (of_limited, true),
                (Sharing::Namespace, false) => (of_default, false),
                _ => (0, false),
            };
            let replica = self.fractions[index].iter().max().unwrap() / u128::from(tenant.weight);
            let share = replica * u128::from(counts[index]);
            (counts[index] >= tenant.floor(), namespace, share, replica, tenant.limited, index)
        })
    }

    /// The first Function of the same size, headroom and nodes. They go round those together.
    fn first_alike(&self, index: usize) -> usize {
        let shape = |index: usize| {
            let tenant = &self.world.tenants[index];
            (tenant.size, tenant.min_free_cpu, &self.usable[index])
        };
        (0..=index).find(|other| shape(*other) == shape(index)).unwrap()
    }

    fn count_if_greedy(&self, greedy: usize) -> u32 {
        let tenants = &self.world.tenants;
        let mut packing: Packing = self.world.running.clone();
        let mut counts = vec![0; tenants.len()];
        let mut queues: Vec<VecDeque<usize>> =
            self.usable.iter().cloned().map(VecDeque::from).collect();
        let mut active: Vec<_> = (0..tenants.len()).collect();
        while let Some(index) = self.next(&counts, &active) {
            let tenant = &tenants[index];
            let wants_more = index == greedy || tenant.is_busy() || counts[index] < tenant.replicas;
            let may_have_more = counts[index] < tenant.cap.unwrap_or(u32::MAX)
                && self.world.within_quota(index, |other| counts[other]);
            let mut found = None;
            let queue = &mut queues[self.first_alike(index)];
            while wants_more
                && may_have_more
                && found.is_none()
                && let Some(place) =
                    (0..queue.len()).min_by_key(|place| self.contention[queue[*place]])
            {
                found =
                    queue.remove(place).filter(|node| self.world.has_room(&packing, index, *node));
            }
            let Some(node) = found else {
                active.retain(|other| *other != index);
                continue;
            };
            queue.push_back(node);
            packing[node][index] += 1;
            counts[index] += 1;
        }
        counts[greedy]
    }
}

/// Many of its Functions are copies of a few.
fn world(rng: &mut Rng, nodes: usize, functions: usize) -> World {
    let mut world = World::generate(rng, nodes, functions);
    world.namespace_weight = rng.u32(1..4);
    for tenant in &mut world.tenants {
        tenant.shuns = None;
        tenant.port = false;
        if rng.u8(..3) > 0 {
            tenant.replicas = rng.u32(tenant.min_scale..4);
        }
    }
    for index in 1..functions {
        if rng.u8(..3) > 0 {
            world.tenants[index] = world.tenants[rng.usize(..index)].clone();
            if rng.u8(..4) == 0 {
                world.tenants[index].replicas = world.tenants[index].max_scale;
            }
        }
    }
    world
}

/// Returns how many Functions had another's fill.
fn assert_exact(seed: u64, world: &World, sharing: Sharing, checked: usize) -> usize {
    let decisions = scene(world.objects(), sharing).decisions();
    let shares = decisions.shares.as_ref().unwrap();
    let mut by_name: Vec<_> = shares.participants.all.iter().enumerate().collect();
    by_name.sort_by_key(|(_, participant)| participant.key.name.to_string());
    let usable = by_name.iter().map(|(_, participant)| participant.usable_nodes.ones().collect());
    let plain = PlainFill::new(world, sharing, usable.collect());

    let mut in_common = 0;
    for (index, (position, participant)) in by_name.iter().enumerate().rev().take(checked) {
        let plan = decisions.plans.get(&participant.key).unwrap();
        let ceiling = decisions.verdict(plan).sizing().unwrap().ceiling.replicas;
        let expected = plain.count_if_greedy(index).max(world.tenants[index].floor());
        assert_eq!(ceiling, expected, "seed {seed}, {sharing:?}: Function {index} of {world:?}");
        in_common += usize::from(shares.representative(*position) != *position);
    }
    in_common
}

#[test]
fn every_ceiling_is_that_of_the_plain_fill() {
    let mut in_common = 0;
    for (seed, mut rng) in seeds(100) {
        let nodes = rng.usize(1..12);
        let functions = rng.usize(2..12);
        let world = world(&mut rng, nodes, functions);
        for sharing in [Sharing::Fair, Sharing::Namespace] {
            in_common += assert_exact(seed, &world, sharing, functions);
        }
    }
    assert!(in_common >= 50, "only {in_common} Functions had another's fill");
}

#[test]
fn functions_that_keep_their_replicas_apart_have_a_fill_in_common_too() {
    let mut in_common = 0;
    for (seed, mut rng) in seeds(100) {
        let nodes = rng.usize(1..16);
        let functions = rng.usize(2..14);
        let mut world = world(&mut rng, nodes, functions);
        for (team, tenant) in (0..).zip(&mut world.tenants) {
            tenant.team = team;
            tenant.shuns = (rng.u8(..6) > 0).then_some((team, false));
        }
        for sharing in [Sharing::Fair, Sharing::Namespace] {
            let decisions = scene(world.objects(), sharing).decisions();
            let shares = decisions.shares.as_ref().unwrap();
            let fill = |greedy| Fill::new(&shares.participants, Some(greedy));
            for position in 0..shares.participants.all.len() {
                let representative = shares.representative(position);
                if representative != position {
                    let mut counts = fill(representative).counts;
                    counts.swap(representative, position);
                    assert_eq!(counts, fill(position).counts, "seed {seed}, {sharing:?}");
                    in_common += 1;
                }
            }
        }
    }
    assert!(in_common >= 30, "only {in_common} Functions had another's fill");
}

#[test]
fn size_changes_nothing() {
    let mut world = world(&mut Rng::with_seed(1), 300, 1000);
    for (index, tenant) in world.tenants.iter_mut().enumerate().filter(|(index, _)| index % 100 > 0)
    {
        tenant.min_scale = 0;
        tenant.replicas = u32::from(index % 10 == 0);
    }
    assert_exact(1, &world, Sharing::Fair, 1);
    assert_exact(1, &world, Sharing::Namespace, 1);
}
