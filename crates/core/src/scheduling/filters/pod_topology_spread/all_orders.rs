//! Replicas under several constraints, on few nodes: every order of scheduling is followed.

use super::skew::Skew;
use crate::{model::HashSet, scheduling::filter::Count};

const MAX_STATES: usize = 2000;
const MAX_STATES_TIMES_NODES: usize = 32_768;

/// The end state with the fewest replicas, or `None` if the states are too many.
pub fn lowest(skews: &[Skew], room: &[u32]) -> Option<(Vec<u32>, Count)> {
    let budget = (MAX_STATES_TIMES_NODES / room.len().max(1)).min(MAX_STATES);
    let mut unexplored = vec![(vec![0; room.len()], skews.to_vec())];
    let mut seen = HashSet::default();
    let mut end_states = Vec::new();
    while let Some((placed, skews)) = unexplored.pop() {
        let mut is_end_state = true;
        for node_index in 0..room.len() {
            let is_full = placed[node_index] == room[node_index];
            if is_full || !skews.iter().all(|skew| skew.allows(node_index)) {
                continue;
            }
            is_end_state = false;
            let mut next = placed.clone();
            next[node_index] += 1;
            if !seen.insert(next.clone()) {
                continue;
            }
            if seen.len() > budget {
                return None;
            }
            let mut next_skews = skews.clone();
            for skew in &mut next_skews {
                skew.add(node_index);
            }
            unexplored.push((next, next_skews));
        }
        if is_end_state {
            end_states.push((placed.iter().sum::<u32>(), placed));
        }
    }
    let most = end_states.iter().map(|(total, _)| *total).max()?;
    let (fewest, placed) = end_states.into_iter().min()?;
    Some((placed, if fewest == most { Count::Exact } else { Count::OrderDependent }))
}
