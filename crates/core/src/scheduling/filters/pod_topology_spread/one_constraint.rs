//! Replicas under one constraint, where every order of scheduling ends at the same count.

use super::skew::Skew;
use crate::scheduling::node_fit::saturating_count;

/// `room` and the result are replicas by node, as in this module's siblings.
pub fn place(skew: &Skew, room: &[u32]) -> Vec<u32> {
    let mut room_by_domain = vec![0; skew.scope.topology.domain_count()];
    for (node_index, replicas) in room.iter().enumerate() {
        if let Some(domain) = skew.domain(node_index) {
            room_by_domain[domain] += u64::from(*replicas);
        }
    }
    let mut allowances = skew.allowances(&room_by_domain);
    let mut placed = vec![0; room.len()];
    for (node_index, replicas) in room.iter().enumerate() {
        if let Some(domain) = skew.domain(node_index) {
            placed[node_index] = saturating_count(allowances[domain]).min(*replicas);
            allowances[domain] -= u64::from(placed[node_index]);
        }
    }
    placed
}
