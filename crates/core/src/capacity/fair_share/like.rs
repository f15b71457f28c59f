//! Finds the Functions that can have a fill in common.
//!
//! Two like Functions whose demand is met have placed the same replicas. Whichever then wants
//! everything takes the same turns, unless a Function between their names ties with it. So one's
//! fill is the other's, with their two counts exchanged.

use super::{participant::Participant, participants::Participants};
use crate::model::HashMap;

/// Keeps the search linear where all Functions differ, such as by their quotas.
const MAX_CANDIDATES: usize = 16;

/// By participant, the first whose fill serves for it too. `counts` are those of the common fill.
pub fn representatives(participants: &Participants, counts: &[u32]) -> Vec<usize> {
    let mut representatives: Vec<_> = (0..counts.len()).collect();
    let mut is_linked = vec![false; counts.len()];
    for dependency in &participants.dependencies {
        for position in dependency.of.iter().chain(&dependency.on) {
            is_linked[*position] = true;
        }
    }
    // By what makes two Functions tie.
    let mut candidates = HashMap::<_, Vec<usize>>::default();
    for (position, own) in participants.all.iter().enumerate() {
        let candidates = candidates.entry((own.group, own.share_per_replica)).or_default();
        candidates.retain(|earlier| own.most_wanted() <= counts[*earlier]);
        if own.demand != Some(counts[position]) || own.kept > 0 || is_linked[position] {
            continue;
        }
        let is_like = |earlier: &&usize| {
            participants.cursor_of[**earlier] == participants.cursor_of[position]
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
