//! Anti-affinity along several keys, such as zone and rack, where the order of placing matters.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use crate::{
    model::HashMap,
    scheduling::topology::{DomainSet, Topology},
};

/// Beyond this many connected nodes, a lower bound replaces the search.
const MAX_SEARCHED_NODES: usize = 20;

/// The fewest nodes whose replicas leave no other node free.
#[derive(Default)]
pub struct WorstOrder {
    pub nodes: Vec<usize>,
    pub another_order_places_more: bool,
}

pub fn worst_order(keys: &[Arc<Topology>], nodes: &[usize]) -> WorstOrder {
    let mut worst = WorstOrder::default();
    for component in connected_components(keys, nodes) {
        let first = component[0];
        if keys.iter().any(|key| component.iter().all(|node| key.same_domain(first, *node))) {
            worst.nodes.push(first);
        } else if component.len() > MAX_SEARCHED_NODES {
            worst.nodes.extend(lower_bound(keys, &component));
            worst.another_order_places_more = true;
        } else {
            let extremes = search_all_orders(keys, &component);
            worst.nodes.extend(members(extremes.smallest).map(|position| component[position]));
            worst.another_order_places_more |= extremes.smallest.count_ones() != extremes.largest;
        }
    }
    worst
}

/// Groups of nodes that are linked through shared domains.
fn connected_components(keys: &[Arc<Topology>], nodes: &[usize]) -> Vec<Vec<usize>> {
    let domains_of = |node: usize| {
        let keys = keys.iter().enumerate();
        keys.filter_map(move |(key_index, key)| Some((key_index, key.domain(node)?)))
    };
    let mut unexplored = HashMap::<_, Vec<usize>>::default();
    for (position, node) in nodes.iter().enumerate() {
        for domain in domains_of(*node) {
            unexplored.entry(domain).or_default().push(position);
        }
    }
    let mut visited = FixedBitSet::with_capacity(nodes.len());
    let mut components = Vec::new();
    for start in 0..nodes.len() {
        let mut stack = vec![start];
        let mut component = Vec::new();
        while let Some(position) = stack.pop() {
            if visited.put(position) {
                continue;
            }
            component.push(nodes[position]);
            for domain in domains_of(nodes[position]) {
                stack.extend(unexplored.remove(&domain).unwrap_or_default());
            }
        }
        if !component.is_empty() {
            components.push(component);
        }
    }
    components
}

fn lower_bound(keys: &[Arc<Topology>], component: &[usize]) -> Vec<usize> {
    let mut occupied: Vec<_> = keys.iter().cloned().map(DomainSet::new).collect();
    let mut chosen = Vec::new();
    for node in component {
        if occupied.iter().all(|domains| !domains.contains(*node)) {
            for domains in &mut occupied {
                domains.insert(*node);
            }
            chosen.push(*node);
        }
    }
    // One replica blocks at most one of these along each key, whatever the order.
    chosen.truncate(chosen.len().div_ceil(keys.len()));
    chosen
}

/// Positions in a component, a bit for each. The search makes too many to allocate them.
type NodeSet = u32;

fn members(set: NodeSet) -> impl Iterator<Item = usize> {
    (0..MAX_SEARCHED_NODES).filter(move |position| set & (1 << position) != 0)
}

/// Of all ways to place replicas until no node is free.
struct Extremes {
    smallest: NodeSet,
    /// The size of the largest.
    largest: u32,
}

fn search_all_orders(keys: &[Arc<Topology>], component: &[usize]) -> Extremes {
    let mut conflicts = vec![0; component.len()];
    for (position, node) in component.iter().enumerate() {
        for (other_position, other) in component.iter().enumerate() {
            if keys.iter().any(|key| key.same_domain(*node, *other)) {
                conflicts[position] |= 1 << other_position;
            }
        }
    }
    let all_nodes = (1 << component.len()) - 1;
    search(&conflicts, all_nodes)
}

fn search(conflicts: &[NodeSet], free: NodeSet) -> Extremes {
    let Some(first_free) = members(free).next() else {
        return Extremes { smallest: 0, largest: 0 };
    };
    let mut extremes = Extremes { smallest: NodeSet::MAX, largest: 0 };
    // Either the first free node gets a replica, or one that conflicts with it does.
    for choice in members(conflicts[first_free] & free) {
        let rest = search(conflicts, free & !conflicts[choice]);
        let chosen = rest.smallest | (1 << choice);
        if chosen.count_ones() < extremes.smallest.count_ones() {
            extremes.smallest = chosen;
        }
        extremes.largest = extremes.largest.max(rest.largest + 1);
    }
    extremes
}
