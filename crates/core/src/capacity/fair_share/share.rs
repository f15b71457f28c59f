//! One Function's share, and whom it competes with.

use super::{fill::Stage, participant::Participant, participants::Participants};
use crate::{capacity::limit::Limit, model::Key};

const MAX_COMPETITORS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub count: u32,
    pub limit: Limit,
    /// What it would get with no other managed Function.
    pub alone: u32,
    pub exact: bool,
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Exact,
    Estimated,
}

impl Share {
    /// `count` is what the Function has at this stage of a fill, and `capacity` what it has room for
    /// beside the others' replicas as they run.
    pub(super) fn new(
        participants: &Participants,
        stage: &Stage,
        own: &Participant,
        mut count: u32,
        capacity: u32,
        precision: Precision,
    ) -> Self {
        let exact = precision == Precision::Exact;
        // The fill stops at `max-scale`. The policy applies that later, and names it as the limit.
        if count >= own.max_scale {
            count = count.max(capacity.min(own.capacity_alone));
        }
        // The real scheduler packs differently. Once nobody has room to give back, more would stay
        // Pending. An estimate cannot tell who would, and a wrong guess would make the ceiling swing.
        if exact && count > capacity && !is_owed_room(participants, stage, own) {
            count = capacity;
        }
        let alone = own.capacity_alone;
        if count >= alone {
            return Self {
                count,
                limit: own.limit_alone.clone(),
                alone,
                exact,
                competitors: Vec::new(),
            };
        }
        let limit = if count >= own.max_scale { Limit::MaxScale } else { Limit::FairShare };
        Self { count, limit, alone, exact, competitors: competitors(participants, stage, own) }
    }
}

/// Whether a competitor runs more than its own share.
fn is_owed_room(participants: &Participants, stage: &Stage, own: &Participant) -> bool {
    let mut others = participants.all.iter().zip(&stage.counts);
    others.any(|(other, share)| {
        other.bound_pods > other.floor.max(*share) && other.competes_with(own)
    })
}

fn competitors(participants: &Participants, stage: &Stage, own: &Participant) -> Vec<Competitor> {
    let mut competitors = Vec::new();
    for &position in stage.ranking(participants) {
        let other = &participants.all[position];
        if other.competes_with(own) {
            competitors.push(Competitor {
                key: other.key.clone(),
                weight: other.weight,
                demand: other.demand,
                share: stage.counts[position],
            });
        }
        if competitors.len() == MAX_COMPETITORS {
            break;
        }
    }
    competitors
}
