//! One Function's share, and whom it competes with.

use super::{fill::Fill, participant::Participant, participants::Participants};
use crate::{model::Key, plan::Limit};

const MAX_COMPETITORS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub count: u32,
    pub limit: Limit,
    /// What it would get with no other managed Function.
    pub alone: u32,
    /// The largest, if they take room that it could use.
    pub competitors: Vec<Competitor>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Competitor {
    pub key: Key,
    pub weight: u32,
    /// `None` when it is busy, and wants all it can get.
    pub demand: Option<u32>,
    pub share: u32,
}

/// What a fill in which a Function wants everything gives it.
pub struct Outcome {
    pub count: u32,
    alone: u32,
    limit_alone: Limit,
    max_scale: u32,
    is_owed_room: bool,
    competitors: Vec<Competitor>,
}

impl Outcome {
    pub fn new(participants: &Participants, fill: &Fill, position: usize) -> Self {
        let own = &participants.all[position];
        Self {
            count: fill.counts[position],
            alone: own.capacity_alone,
            limit_alone: own.limit_alone.clone(),
            max_scale: own.max_scale,
            is_owed_room: is_owed_room(participants, fill, own),
            competitors: competitors(participants, fill, own),
        }
    }

    /// `capacity` is what the Function has room for beside the others' replicas as they run.
    pub fn share(&self, capacity: u32) -> Share {
        let alone = self.alone;
        let mut count = self.count;
        // The fill stops at `max-scale`. The policy applies that later, and names it as the limit.
        if count >= self.max_scale {
            count = count.max(capacity.min(alone));
        }
        // The real scheduler packs differently. Once nobody has room to give back, more would stay
        // Pending.
        if count > capacity && !self.is_owed_room {
            count = capacity;
        }
        if count >= alone {
            return Share {
                count,
                limit: self.limit_alone.clone(),
                alone,
                competitors: Vec::new(),
            };
        }
        let limit = if count >= self.max_scale { Limit::MaxScale } else { Limit::FairShare };
        Share { count, limit, alone, competitors: self.competitors.clone() }
    }
}

/// Whether a competitor runs more than its own share.
fn is_owed_room(participants: &Participants, fill: &Fill, own: &Participant) -> bool {
    let mut others = participants.all.iter().zip(&fill.counts);
    others.any(|(other, share)| {
        other.bound_pods > other.floor.max(*share) && other.competes_with(own)
    })
}

fn competitors(participants: &Participants, fill: &Fill, own: &Participant) -> Vec<Competitor> {
    let mut competitors = Vec::new();
    for &position in fill.ranking(participants) {
        let other = &participants.all[position];
        if other.competes_with(own) {
            competitors.push(Competitor {
                key: other.key.clone(),
                weight: other.weight,
                demand: other.demand,
                share: fill.counts[position],
            });
        }
        if competitors.len() == MAX_COMPETITORS {
            break;
        }
    }
    competitors
}
