//! Who places the next replica: the group with the lowest share, and in it the Function with the lowest.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use super::{participant::Participant, participants::Participants};

/// The lowest goes first, so every Function gets its `MinScale` before any gets more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    is_above_floor: bool,
    share: u128,
    /// Breaks ties before the name does, so that like Functions can have a fill in common.
    share_per_replica: u128,
    position: usize,
}

impl Turn {
    /// For the replica that follows `count`.
    pub fn new(participant: &Participant, position: usize, count: u32) -> Self {
        Self {
            is_above_floor: count >= participant.floor,
            share: u128::from(count) * participant.share_per_replica,
            share_per_replica: participant.share_per_replica,
            position,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupTurn {
    is_above_floor: bool,
    share: u128,
    group: usize,
}

pub struct Turns<'a> {
    participants: &'a Participants,
    /// Of the groups that have a turn left.
    of_groups: BinaryHeap<Reverse<GroupTurn>>,
    /// By group, like the next.
    within_groups: Vec<BinaryHeap<Reverse<Turn>>>,
    dominant_fractions: Vec<u128>,
    /// By tally.
    fractions: Vec<u128>,
}

impl<'a> Turns<'a> {
    pub fn new(participants: &'a Participants, first_turns: impl Iterator<Item = Turn>) -> Self {
        let groups = participants.groups.len();
        let mut turns = Self {
            participants,
            of_groups: BinaryHeap::new(),
            within_groups: vec![BinaryHeap::new(); groups],
            dominant_fractions: vec![0; groups],
            fractions: vec![0; participants.tally_count],
        };
        for participant in &participants.all {
            turns.charge_group(participant, participant.kept);
        }
        for turn in first_turns {
            turns.within_groups[participants.all[turn.position].group].push(Reverse(turn));
        }
        for group in 0..groups {
            turns.queue_group(group);
        }
        turns
    }

    /// The position of the participant whose turn it is.
    pub fn current(&self) -> Option<usize> {
        let Reverse(of_group) = self.of_groups.peek()?;
        let Reverse(turn) = self.within_groups[of_group.group].peek()?;
        Some(turn.position)
    }

    /// Whether all but one participant have dropped out.
    pub fn has_one_left(&self) -> bool {
        match self.of_groups.as_slice() {
            [Reverse(only)] => self.within_groups[only.group].len() == 1,
            _ => false,
        }
    }

    /// Ends the current turn. Without a `next` one, the participant drops out.
    pub fn finish(&mut self, participant: &Participant, placed: u32, next: Option<Turn>) {
        if let Some(mut current) = self.within_groups[participant.group].peek_mut() {
            match next {
                Some(next) => *current = Reverse(next),
                None => {
                    PeekMut::pop(current);
                }
            }
        }
        self.charge_group(participant, placed);
        self.of_groups.pop();
        self.queue_group(participant.group);
    }

    fn charge_group(&mut self, participant: &Participant, replicas: u32) {
        let dominant = &mut self.dominant_fractions[participant.group];
        for cost in &participant.group_costs {
            self.fractions[cost.tally] += cost.fraction * u128::from(replicas);
            *dominant = self.fractions[cost.tally].max(*dominant);
        }
    }

    fn queue_group(&mut self, group: usize) {
        let Some(Reverse(turn)) = self.within_groups[group].peek() else { return };
        let weight = u128::from(self.participants.groups[group].weight);
        self.of_groups.push(Reverse(GroupTurn {
            is_above_floor: turn.is_above_floor,
            share: self.dominant_fractions[group] / weight,
            group,
        }));
    }
}
