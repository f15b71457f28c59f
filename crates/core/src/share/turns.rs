//! Who places the next replica: the group with the lowest share, and in it the Function with the lowest.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use super::{participant::Participant, participants::Participants};

/// The lowest goes first, so every Function gets its `MinScale` before any gets more.
///
/// From the highest bit: whether it is above its floor, its share, and its place in
/// [`Participants::tie_order`]. Comparing these as three fields was a fifth of a fill.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn(u128);

impl Turn {
    const ABOVE_FLOOR: u128 = 1 << 127;
    const PLACE_BITS: u32 = 32;

    /// For the replica that follows `count`.
    pub fn new(participant: &Participant, count: u32) -> Self {
        // At most 92 bits, since a replica takes no more than the whole share.
        let share = u128::from(count) * participant.share_per_replica;
        let above_floor = if count >= participant.floor { Self::ABOVE_FLOOR } else { 0 };
        Self(above_floor | share << Self::PLACE_BITS | u128::from(participant.tie_place))
    }

    fn is_above_floor(self) -> bool {
        self.0 >= Self::ABOVE_FLOOR
    }

    fn position(self, participants: &Participants) -> usize {
        participants.tie_order[(self.0 % (1 << Self::PLACE_BITS)) as usize]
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
            turns.within_groups[participants.all[turn.position(participants)].group]
                .push(Reverse(turn));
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
        Some(turn.position(self.participants))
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
        // The last group needs no share to keep its turn.
        if self.of_groups.len() == 1 && !self.within_groups[participant.group].is_empty() {
            return;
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
            is_above_floor: turn.is_above_floor(),
            share: self.dominant_fractions[group] / weight,
            group,
        }));
    }
}
