//! Finds the Functions that can have a fill in common.
//!
//! Two like Functions whose demand is met have placed the same replicas. Whichever then wants
//! everything takes the same turns, unless a Function between their names ties with it. So one's
//! fill is the other's, with their two counts exchanged.
//!
//! Functions that each keep their own replicas apart, as by hostname, go round the nodes on their
//! own. They are alike if their replicas are on the same nodes, leaving out those that are full.

use super::{
    fill::Fill,
    participant::Participant,
    participants::{Link, Participants},
};
use crate::model::HashMap;

/// Keeps the search linear where all Functions differ, such as by their quotas.
const MAX_CANDIDATES: usize = 16;

/// By participant, the first whose fill serves for it too.
pub fn representatives(participants: &Participants, common: &Fill) -> Vec<usize> {
    let counts = &common.counts;
    let mut representatives: Vec<_> = (0..counts.len()).collect();
    // By what makes two Functions tie.
    let mut candidates = HashMap::<_, Vec<usize>>::default();
    for (position, own) in participants.all.iter().enumerate() {
        let candidates = candidates.entry((own.group, own.share_per_replica)).or_default();
        candidates.retain(|earlier| own.most_wanted() <= counts[*earlier]);
        let is_linked = participants.links[position] != Link::None
            && !common.open_nodes.contains_key(&position);
        if own.demand != Some(counts[position]) || own.kept > 0 || is_linked {
            continue;
        }
        let is_like = |earlier: &&usize| {
            participants.shape_of[**earlier] == participants.shape_of[position]
                && participants.links[**earlier] == participants.links[position]
                && common.open_nodes.get(*earlier) == common.open_nodes.get(&position)
                && have_same_limits(&participants.all[**earlier], own)
        };
        if let Some(earlier) = candidates.iter().find(is_like) {
            representatives[position] = *earlier;
            continue;
        }
        if candidates.len() == MAX_CANDIDATES {
            candidates.remove(0);
        }
        candidates.push(position);
    }
    representatives
}

fn have_same_limits(a: &Participant, b: &Participant) -> bool {
    a.demand == b.demand
        && a.floor == b.floor
        && a.most_possible() == b.most_possible()
        && a.quota_costs == b.quota_costs
}
