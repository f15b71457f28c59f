//! A share read off the stages of the common fill, for clusters too large to fill once per Function.
//!
//! It is used only while the Function's demand is met, so an error does not last once it matters.
//! At too low a ceiling the Function becomes busy, and at too high a one its demand goes unmet.

use std::sync::{Arc, OnceLock};

use super::{
    fill::{Fill, Stage},
    participant::Participant,
    participants::Participants,
    share::{Precision, Share},
};
use crate::{
    capacity::state::ClusterState,
    scheduling::{memo::Memo, saturating_count, signature::Signature},
};

/// By stage, the replicas that the nodes have room for. Few of them are ever asked for.
type RoomByStage = Vec<OnceLock<u64>>;

#[derive(Default)]
pub struct Estimator {
    /// By node set, and the signatures of the resource filters.
    room: Memo<(usize, Vec<Signature>), RoomByStage>,
}

impl Estimator {
    pub fn share(
        &self,
        state: &ClusterState,
        participants: &Participants,
        common: &Fill,
        own: &Participant,
        capacity: u32,
    ) -> Share {
        let position = participants.position(&own.key);
        let stages: Vec<_> = common.stages.iter().chain([&common.last]).collect();
        let curves = Curves { state, own, position, room: self.room_of(own, stages.len()), stages };
        let (mut count, stage) = curves.crossing();

        if let Some(position) = position
            && let Some(demand) = own.demand
            && common.last.counts[position] == demand
        {
            // The stored value may be an exact share that the HPA has yet to reach.
            if demand.saturating_mul(2) > count {
                count = count.max(own.stored_max_scale);
            }
            count = count.max(demand + 1);
        }
        let count = count.min(own.capacity_alone);
        Share::new(participants, stage, own, count, capacity, Precision::Estimated)
    }

    fn room_of(&self, own: &Participant, stages: usize) -> Arc<RoomByStage> {
        let empty = || vec![OnceLock::new(); stages];
        match own.node_set.zip(own.resource_filters.signatures()) {
            Some(key) => self.room.get_or_compute(&key, empty),
            None => Arc::new(empty()),
        }
    }
}

/// At each stage the Function is due a count by the level of the fill, and could have the room that
/// the others have left. The first rises and the second falls, and its share is where they meet.
struct Curves<'a> {
    state: &'a ClusterState,
    own: &'a Participant,
    position: Option<usize>,
    stages: Vec<&'a Stage>,
    room: Arc<RoomByStage>,
}

impl<'a> Curves<'a> {
    fn due(&self, index: usize) -> i128 {
        saturating_count(self.stages[index].level / self.own.share_per_replica).into()
    }

    fn available(&self, index: usize) -> i128 {
        let stage = self.stages[index];
        let on_nodes = *self.room[index].get_or_init(|| stage.room_on_nodes(self.state, self.own));
        let room = stage.room_in_quotas(self.own).min(on_nodes.into());
        let placed = self.position.map_or(self.own.kept, |position| stage.counts[position]);
        (room + i128::from(placed)).min(self.own.capacity_alone.into())
    }

    fn crossing(&self) -> (u32, &'a Stage) {
        let last = self.stages.len() - 1;
        let indexes: Vec<_> = (0..=last).collect();
        let after = indexes.partition_point(|index| self.due(*index) < self.available(*index));
        let count = if after == 0 {
            self.available(0)
        } else if after > last {
            self.available(last)
        } else {
            let before = after - 1;
            let gap_before = self.available(before) - self.due(before);
            let gap_after = self.due(after) - self.available(after);
            let fall = self.available(before) - self.available(after);
            self.available(before) - fall * gap_before / (gap_before + gap_after)
        };
        (saturating_count(count), self.stages[after.min(last)])
    }
}
