//! The affinity and anti-affinity that replicas have toward each other.
//!
//! Where the scheduler's order decides the count, the rooms are those of its lowest.

use super::{FitLimit, NodeFit, rules::Rules, topology::Marks};
use crate::model::HashMap;

/// Beyond this many entangled nodes, a lower bound replaces the search.
const MOST_SEARCHED: usize = 20;

/// `running` are the nodes of the replicas that run already. Returns whether order matters.
pub fn settle(rules: &Rules, rooms: &mut [NodeFit], running: &[usize]) -> bool {
    if rules.apart.is_empty() && !rules.pioneer {
        return false;
    }
    let mut taken: Vec<_> = rules.apart.iter().cloned().map(Marks::new).collect();
    let usable = |node: &usize| rooms[*node].count > 0 && rooms[*node].is_open();
    let mut nodes: Vec<usize> = (0..rooms.len()).filter(usable).collect();
    if !rules.pioneer {
        return separate(&mut taken, rooms, &nodes, running);
    }

    nodes.sort_by(|a, b| rules.neighbourhood(*a).cmp(rules.neighbourhood(*b)));
    let groups = || nodes.chunk_by(|a, b| rules.neighbourhood(*a).eq(rules.neighbourhood(*b)));
    let (mut order_dependent, mut sizes) = (false, Vec::new());
    for group in groups() {
        order_dependent |= separate(&mut taken, rooms, group, &[]);
        sizes.push(group.iter().map(|node| u64::from(rooms[*node].count)).sum::<u64>());
        for node in group {
            mark(&mut taken, *node, false);
        }
    }
    let smallest = (0..sizes.len()).min_by_key(|group| sizes[*group]);
    for (_, group) in groups().enumerate().filter(|(at, _)| Some(*at) != smallest) {
        for node in group {
            rooms[*node] = NodeFit::none(FitLimit::Affinity);
        }
    }
    order_dependent || sizes.windows(2).any(|pair| pair[0] != pair[1])
}

fn mark(taken: &mut [Marks], node: usize, value: bool) {
    for marks in taken {
        marks.set(node, value);
    }
}

/// Leaves at most one replica in each domain. A node in no domain keeps all its room.
fn separate(
    taken: &mut [Marks],
    rooms: &mut [NodeFit],
    nodes: &[usize],
    running: &[usize],
) -> bool {
    let labelled = |node: &usize| taken.iter().any(|marks| marks.topology.domain(*node).is_some());
    let mut nodes: Vec<usize> = nodes.iter().copied().filter(labelled).collect();
    for node in &nodes {
        rooms[*node] = NodeFit::none(FitLimit::Siblings);
    }
    // Replicas that stay on a cordoned node keep their domains from the others.
    for node in running.iter().filter(|node| !rooms[**node].is_open() && rooms[**node].count > 0) {
        mark(taken, *node, true);
    }
    let is_free = |taken: &[Marks], node: usize| !taken.iter().any(|marks| marks.has(node));
    let mut pick = |taken: &mut [Marks], node: usize| {
        if is_free(taken, node) {
            rooms[node].count = 1;
            mark(taken, node, true);
        }
    };
    for node in running.iter().filter(|node| nodes.binary_search(node).is_ok()) {
        pick(taken, *node);
    }
    let mut order_dependent = false;
    if taken.len() > 1 {
        nodes.retain(|node| is_free(taken, *node));
        let tangles = tangles(taken, &nodes);
        nodes.clear();
        for tangle in tangles {
            order_dependent |= fewest(taken, &tangle, &mut nodes);
        }
    }
    for node in nodes {
        pick(taken, node);
    }
    order_dependent
}

fn clash(keys: &[Marks], a: usize, b: usize) -> bool {
    keys.iter().any(|key| key.topology.domain(a).is_some_and(|d| key.topology.domain(b) == Some(d)))
}

/// Groups of nodes that are linked through shared domains.
fn tangles(keys: &[Marks], nodes: &[usize]) -> Vec<Vec<usize>> {
    let domains = |node| {
        let each = keys.iter().enumerate();
        each.filter_map(move |(key, marks)| Some((key, marks.topology.domain(node)?)))
    };
    let mut members = HashMap::<_, Vec<usize>>::default();
    for (at, node) in nodes.iter().enumerate() {
        domains(*node).for_each(|domain| members.entry(domain).or_default().push(at));
    }
    let (mut seen, mut tangles) = (vec![false; nodes.len()], Vec::new());
    for first in 0..nodes.len() {
        let (mut open, mut tangle) = (vec![first], Vec::new());
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut seen[at], true) {
                tangle.push(nodes[at]);
                open.extend(domains(nodes[at]).filter_map(|d| members.remove(&d)).flatten());
            }
        }
        tangles.extend((!tangle.is_empty()).then_some(tangle));
    }
    tangles
}

/// Adds the fewest nodes that leave no other free, and returns whether another order places more.
fn fewest(keys: &[Marks], tangle: &[usize], picks: &mut Vec<usize>) -> bool {
    let one_domain = |key: &[Marks]| tangle.iter().all(|node| clash(key, tangle[0], *node));
    if keys.chunks(1).any(one_domain) {
        picks.push(tangle[0]);
        return false;
    }
    if tangle.len() > MOST_SEARCHED {
        let mut taken: Vec<_> = keys.iter().map(|key| Marks::new(key.topology.clone())).collect();
        let mut greedy = Vec::new();
        for node in tangle {
            if !taken.iter().any(|marks| marks.has(*node)) {
                mark(&mut taken, *node, true);
                greedy.push(*node);
            }
        }
        // One replica blocks at most one of these along each key, whatever the order.
        picks.extend(&greedy[..greedy.len().div_ceil(keys.len())]);
        return true;
    }
    let mask = |a: &usize| {
        let clashing = tangle.iter().enumerate().filter(|(_, b)| clash(keys, *a, **b));
        clashing.fold(0_u32, |mask, (bit, _)| mask | 1 << bit)
    };
    let (least, most) =
        search(&tangle.iter().map(mask).collect::<Vec<_>>(), (1 << tangle.len()) - 1);
    picks
        .extend(tangle.iter().enumerate().filter(|(bit, _)| least >> bit & 1 == 1).map(|(_, n)| n));
    least.count_ones() != most
}

/// The smallest way to use up the `free` nodes, and the size of the largest.
fn search(clashes: &[u32], free: u32) -> (u32, u32) {
    if free == 0 {
        return (0, 0);
    }
    // Either the first free node gets a replica, or one that clashes with it does.
    let choices = clashes[free.trailing_zeros() as usize] & free;
    let (mut least, mut most) = (u32::MAX, 0);
    for bit in (0..clashes.len()).filter(|bit| choices >> bit & 1 == 1) {
        let (rest, largest) = search(clashes, free & !clashes[bit]);
        least = std::cmp::min_by_key(least, rest | 1 << bit, |set| set.count_ones());
        most = most.max(largest + 1);
    }
    (least, most)
}
