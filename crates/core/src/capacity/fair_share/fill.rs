//! Progressive filling: the lowest share places the next replica.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    sync::OnceLock,
};

use super::{node_cursor::NodeCursor, participant::Participant, participants::Participants};
use crate::{
    capacity::state::ClusterState,
    model::Pod,
    scheduling::{
        FreeResources, MAX_PLACED_REPLICAS,
        filter::{Context, Effect, NodeInfo},
        filter_set::PodFilters,
    },
};

const MAX_STAGES: usize = 16;

pub struct Fill {
    pub last: Stage,
    /// Evenly spaced from the start. Only the common fill keeps them.
    pub stages: Vec<Stage>,
    /// How many times a node was asked.
    pub steps: usize,
}

/// A fill at one moment.
#[derive(Clone)]
pub struct Stage {
    /// The share that the last replica's Function had reached.
    pub level: u128,
    /// By participant.
    pub counts: Vec<u32>,
    free: FreeResources,
    budgets: Vec<i128>,
    ranking: OnceLock<Vec<usize>>,
}

/// The lowest goes first, so every Function gets its `MinScale` before any gets more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_above_floor: bool,
    share: u128,
    position: usize,
}

impl Fill {
    /// The `greedy` participant wants everything, whatever its demand.
    pub fn new(state: &ClusterState, participants: &Participants, greedy: Option<usize>) -> Self {
        let context = Context {
            is_excluded: &|pod: &Pod| participants.owners.owns(pod),
            ..Context::new(&state.cluster, &participants.simulation)
        };
        let mut placer = Placer::new(context, participants, greedy);
        let first_turns = (0..participants.all.len()).filter_map(|position| placer.turn(position));
        let mut turns: BinaryHeap<_> = first_turns.map(Reverse).collect();
        let mut stages = Vec::new();
        let mut replicas_per_stage = 64;
        let mut placed = 0;

        while placed < MAX_PLACED_REPLICAS
            && let Some(mut lowest) = turns.peek_mut()
        {
            if greedy.is_none() && placed == stages.len() * replicas_per_stage {
                stages.push(placer.stage.clone());
                if stages.len() > MAX_STAGES {
                    stages = stages.into_iter().step_by(2).collect();
                    replicas_per_stage *= 2;
                }
            }
            let Reverse(turn) = *lowest;
            let mut next_turn = None;
            if placer.place(turn) {
                placed += 1;
                next_turn = placer.turn(turn.position);
            }
            match next_turn {
                Some(turn) => *lowest = Reverse(turn),
                None => {
                    PeekMut::pop(lowest);
                }
            }
        }
        Self { last: placer.stage, stages, steps: placer.steps }
    }
}

struct Placer<'a> {
    context: Context<'a>,
    participants: &'a Participants,
    greedy: Option<usize>,
    stage: Stage,
    cursors: Vec<NodeCursor>,
    /// By participant, like the next two.
    pod_filters: Vec<PodFilters>,
    /// The lists of those that depend on its replicas.
    dependents: Vec<Vec<&'a [usize]>>,
    /// The number of the last replica that it was told of, so that it is told of none twice.
    last_announced: Vec<usize>,
    announcements: usize,
    steps: usize,
}

impl<'a> Placer<'a> {
    fn new(context: Context<'a>, participants: &'a Participants, greedy: Option<usize>) -> Self {
        let all = &participants.all;
        let mut dependents = vec![Vec::new(); all.len()];
        for dependency in &participants.dependencies {
            for position in &dependency.on {
                dependents[*position].push(dependency.of.as_slice());
            }
        }
        let mut placer = Self {
            context,
            participants,
            greedy,
            stage: Stage {
                level: 0,
                counts: all.iter().map(|participant| participant.kept).collect(),
                free: participants.simulation.free.clone(),
                budgets: participants.budgets.clone(),
                ranking: OnceLock::new(),
            },
            cursors: vec![NodeCursor::default(); participants.node_orders.len()],
            pod_filters: all.iter().map(|participant| participant.pod_filters.clone()).collect(),
            dependents,
            last_announced: vec![0; all.len()],
            announcements: 0,
            steps: 0,
        };
        for (position, participant) in all.iter().enumerate() {
            for replicas in 0..participant.kept {
                placer.stage.charge_quotas(participant, replicas);
            }
            for (node_index, replicas) in &participant.kept_on {
                for _ in 0..*replicas {
                    placer.announce(position, *node_index);
                }
            }
        }
        placer
    }

    /// `None` if the participant has all that it wants or could get.
    fn turn(&self, position: usize) -> Option<Turn> {
        let participant = &self.participants.all[position];
        let count = self.stage.counts[position];
        let demand = if self.greedy == Some(position) { None } else { participant.demand };
        let most = participant.max_scale.min(participant.capacity_alone);
        if count >= demand.unwrap_or(u32::MAX).min(most) {
            return None;
        }
        let share = u128::from(count) * participant.share_per_replica;
        Some(Turn { is_above_floor: count >= participant.floor, share, position })
    }

    /// Returns whether there was room for one more replica.
    fn place(&mut self, turn: Turn) -> bool {
        let participant = &self.participants.all[turn.position];
        let replicas = self.stage.counts[turn.position];
        let mut costs = participant.next_quota_costs(replicas);
        if costs.any(|cost| self.stage.budgets[cost.budget] < cost.amount) {
            return false;
        }
        let Some(node_index) = self.find_node(turn.position) else { return false };
        self.stage.free.reserve(node_index, &participant.replica.usage.amounts);
        self.stage.charge_quotas(participant, replicas);
        self.stage.counts[turn.position] += 1;
        if turn.is_above_floor {
            self.stage.level = turn.share;
        }
        self.announce(turn.position, node_index);
        true
    }

    fn find_node(&mut self, position: usize) -> Option<usize> {
        let context = &self.context;
        let resource_filters = &self.participants.all[position].resource_filters;
        let cursor = self.participants.cursor_of[position];
        self.cursors[cursor].find(&self.participants.node_orders[cursor], |node_index| {
            self.steps += 1;
            let node = NodeInfo::new(context.cluster, &self.stage.free, node_index);
            resource_filters.accept(context, &node)
                && self.pod_filters[position].filter(context, &node).is_ok()
        })
    }

    fn announce(&mut self, position: usize, node_index: usize) {
        let replica = &self.participants.all[position].replica;
        self.announcements += 1;
        for &dependent in self.dependents[position].iter().copied().flatten() {
            if self.last_announced[dependent] == self.announcements {
                continue;
            }
            self.last_announced[dependent] = self.announcements;
            let filters = &mut self.pod_filters[dependent];
            if filters.add_pod(self.context.cluster, replica, node_index) == Effect::MayAccept {
                self.cursors[self.participants.cursor_of[dependent]] = NodeCursor::default();
            }
        }
    }
}

impl Stage {
    /// How many more replicas the nodes would take, other Pods' rules aside.
    pub fn room_on_nodes(&self, state: &ClusterState, participant: &Participant) -> u64 {
        let mut room = 0;
        for node_index in participant.usable_nodes.ones() {
            let node = NodeInfo::new(&state.cluster, &self.free, node_index);
            room += u64::from(participant.resource_filters.max_replicas(&node).count);
        }
        room
    }

    pub fn room_in_quotas(&self, participant: &Participant) -> i128 {
        let costs = participant.quota_costs.iter();
        costs.map(|cost| self.budgets[cost.budget].max(0) / cost.amount).min().unwrap_or(i128::MAX)
    }

    /// The participants that have replicas, largest dominant share first.
    pub fn ranking(&self, participants: &Participants) -> &[usize] {
        self.ranking.get_or_init(|| {
            let mut ranking: Vec<_> =
                (0..self.counts.len()).filter(|position| self.counts[*position] > 0).collect();
            ranking.sort_by_cached_key(|position| {
                let participant = &participants.all[*position];
                let weighted = u128::from(self.counts[*position]) * participant.share_per_replica;
                Reverse(weighted * u128::from(participant.weight))
            });
            ranking
        })
    }

    /// For the replica that follows this many.
    fn charge_quotas(&mut self, participant: &Participant, replicas: u32) {
        for cost in participant.next_quota_costs(replicas) {
            self.budgets[cost.budget] -= cost.amount;
        }
    }
}
