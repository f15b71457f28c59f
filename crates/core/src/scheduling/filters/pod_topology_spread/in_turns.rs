//! Replicas under several constraints, on many nodes: the zones take turns, and so do the nodes of
//! each, much as the scheduler's scores make them.

use std::collections::VecDeque;

use super::skew::Skew;
use crate::scheduling::one_by_one::MAX_PLACED_REPLICAS;

/// The nodes with room in one domain of the widest key.
#[derive(Clone, Default)]
struct Zone {
    /// The next one to ask is in front.
    nodes: VecDeque<usize>,
    /// Whether the other constraints have rejected them all, and no minimum has risen since.
    is_blocked: bool,
}

pub fn place(mut skews: Vec<Skew>, room: &[u32]) -> Vec<u32> {
    let mut placed = vec![0; room.len()];
    skews.sort_by_key(|skew| skew.scope.topology.domain_count());
    let Some((widest, others)) = skews.split_first_mut() else { return placed };
    let mut zones = vec![Zone::default(); widest.scope.topology.domain_count()];
    for node_index in (0..room.len()).filter(|node_index| room[*node_index] > 0) {
        if let Some(domain) = widest.domain(node_index) {
            zones[domain].nodes.push_back(node_index);
        }
    }

    let mut total = 0;
    loop {
        let total_before = total;
        let mut has_minimum_risen = false;
        for zone in &mut zones {
            let Some(node_index) = zone.take_node(widest, others) else { continue };
            placed[node_index] += 1;
            total += 1;
            if placed[node_index] < room[node_index] {
                zone.nodes.push_back(node_index);
            }
            widest.add(node_index);
            for skew in others.iter_mut() {
                has_minimum_risen |= skew.add(node_index);
            }
        }
        if total == total_before || total >= MAX_PLACED_REPLICAS {
            return placed;
        }
        zones.retain(|zone| !zone.nodes.is_empty());
        if has_minimum_risen {
            for zone in &mut zones {
                zone.is_blocked = false;
            }
        }
    }
}

impl Zone {
    fn take_node(&mut self, widest: &Skew, others: &[Skew]) -> Option<usize> {
        if self.is_blocked || !widest.allows(*self.nodes.front()?) {
            return None;
        }
        let is_allowed = |node_index: &usize| others.iter().all(|skew| skew.allows(*node_index));
        let Some(position) = self.nodes.iter().position(is_allowed) else {
            self.is_blocked = true;
            return None;
        };
        self.nodes.rotate_left(position);
        self.nodes.pop_front()
    }
}
