//! Progressive filling: the lowest share places the next replica.

use std::{cmp::Reverse, sync::OnceLock};

use fixedbitset::FixedBitSet;

use super::{
    node_cursor::NodeCursor,
    participant::Participant,
    participants::{Link, Participants},
    turns::{Turn, Turns},
};
use crate::{
    model::{HashMap, Pod},
    scheduling::{
        FreeResources, MAX_PLACED_REPLICAS,
        filter::{Context, Effect, NodeInfo},
        filter_set::PodFilters,
        saturating_count,
    },
};

pub struct Fill {
    /// By participant.
    pub counts: Vec<u32>,
    /// How many times a node was asked.
    pub steps: usize,
    /// By participant with [`Link::OwnOnNode`], in the fill without a greedy one: the nodes of its
    /// replicas that still had room at the turn after its last.
    pub open_nodes: HashMap<usize, Vec<usize>>,
    ranking: OnceLock<Vec<usize>>,
}

impl Fill {
    /// The `greedy` participant wants everything, whatever its demand.
    pub fn new(participants: &Participants, greedy: Option<usize>) -> Self {
        let is_removed = |pod: &Pod| participants.cluster.room().is_removed(pod);
        let context = participants.cluster.context(None, &is_removed);
        let mut placer = Placer::new(context, participants, greedy);
        let first_turns = (0..participants.all.len()).filter_map(|position| placer.turn(position));
        let mut turns = Turns::new(participants, first_turns);
        let mut left = MAX_PLACED_REPLICAS;

        while left > 0
            && let Some(position) = turns.current()
        {
            let participant = &participants.all[position];
            if placer.counts[position] >= placer.most(position) {
                placer.record_open_nodes(position);
                turns.finish(participant, 0, None);
                continue;
            }
            if turns.has_one_left() && placer.can_count_the_rest(position) {
                placer.counts[position] +=
                    placer.count_the_rest(position).min(saturating_count(left));
                break;
            }
            if placer.place(position) {
                left -= 1;
                turns.finish(participant, 1, placer.turn(position));
            } else {
                turns.finish(participant, 0, None);
            }
        }
        Self {
            steps: placer.steps,
            open_nodes: placer.open_nodes,
            ..Self::of_counts(placer.counts)
        }
    }

    pub fn of_counts(counts: Vec<u32>) -> Self {
        Self { counts, steps: 0, open_nodes: HashMap::default(), ranking: OnceLock::new() }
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
}

struct Placer<'a> {
    context: Context<'a>,
    participants: &'a Participants,
    greedy: Option<usize>,
    free: FreeResources,
    budgets: Vec<i128>,
    cursors: Vec<NodeCursor>,
    /// By shape, the nodes that are known to lack its resources.
    full_nodes: Vec<FixedBitSet>,
    /// By participant, like the next three.
    counts: Vec<u32>,
    pod_filters: Vec<PodFilters>,
    /// The lists of those that depend on its replicas.
    dependents: Vec<Vec<&'a [usize]>>,
    /// The number of the last replica that it was told of, so that it is told of none twice.
    last_announced: Vec<usize>,
    announcements: usize,
    /// By participant, for those whose open nodes are to be recorded.
    used_nodes: Vec<Option<Vec<usize>>>,
    open_nodes: HashMap<usize, Vec<usize>>,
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
        let no_nodes = FixedBitSet::with_capacity(context.cluster.node_count());
        let used_nodes = all.iter().zip(&participants.links).map(|(participant, link)| {
            let is_recorded = greedy.is_none()
                && participant.demand.is_some()
                && matches!(link, Link::OwnOnNode(_));
            is_recorded.then(Vec::new)
        });
        let mut placer = Self {
            context,
            participants,
            greedy,
            counts: all.iter().map(|participant| participant.kept).collect(),
            free: context.room.free.clone(),
            budgets: participants.budgets.clone(),
            full_nodes: vec![no_nodes; participants.shape_count],
            cursors: vec![NodeCursor::default(); participants.node_orders.len()],
            pod_filters: all.iter().map(|participant| participant.pod_filters.clone()).collect(),
            dependents,
            last_announced: vec![0; all.len()],
            announcements: 0,
            used_nodes: used_nodes.collect(),
            open_nodes: HashMap::default(),
            steps: 0,
        };
        for (position, participant) in all.iter().enumerate() {
            for replicas in 0..participant.kept {
                placer.charge_quotas(participant, replicas);
            }
            for (node_index, replicas) in &participant.kept_on {
                for _ in 0..*replicas {
                    placer.announce(position, *node_index);
                }
            }
        }
        placer
    }

    /// The most that the participant wants and could get.
    fn most(&self, position: usize) -> u32 {
        let participant = &self.participants.all[position];
        if self.greedy == Some(position) {
            participant.most_possible()
        } else {
            participant.most_wanted()
        }
    }

    /// `None` if the participant has that many, and needs no turn to record its open nodes.
    fn turn(&self, position: usize) -> Option<Turn> {
        let count = self.counts[position];
        if count >= self.most(position) && self.used_nodes[position].is_none() {
            return None;
        }
        Some(Turn::new(&self.participants.all[position], count))
    }

    /// Returns whether there was room for one more replica.
    fn place(&mut self, position: usize) -> bool {
        let participant = &self.participants.all[position];
        let replicas = self.counts[position];
        let mut costs = participant.next_quota_costs(replicas);
        if costs.any(|cost| self.budgets[cost.budget] < cost.amount) {
            return false;
        }
        let Some(node_index) = self.find_node(position) else { return false };
        self.free.reserve(node_index, &participant.replica.usage.amounts);
        self.charge_quotas(participant, replicas);
        self.counts[position] += 1;
        self.announce(position, node_index);
        if let Some(nodes) = &mut self.used_nodes[position] {
            nodes.push(node_index);
        }
        true
    }

    fn record_open_nodes(&mut self, position: usize) {
        let resource_filters = &self.participants.all[position].resource_filters;
        let mut nodes = self.used_nodes[position].take().unwrap_or_default();
        nodes.retain(|node_index| {
            let node = NodeInfo::new(self.context.cluster, &self.free, *node_index);
            resource_filters.accept(&self.context, &node)
        });
        self.open_nodes.insert(position, nodes);
    }

    /// Whether its further replicas all cost the same, and bear on each other by resources alone.
    fn can_count_the_rest(&self, position: usize) -> bool {
        self.counts[position] >= self.participants.all[position].floor
            && self.pod_filters[position].iter().next().is_none()
    }

    /// How many more replicas it would place, if no other participant placed any.
    fn count_the_rest(&mut self, position: usize) -> u32 {
        let participant = &self.participants.all[position];
        let replicas = self.counts[position];
        let mut wanted = self.most(position) - replicas;
        for cost in participant.next_quota_costs(replicas).filter(|cost| cost.amount > 0) {
            wanted = wanted.min(saturating_count(self.budgets[cost.budget].max(0) / cost.amount));
        }
        let mut room = 0_u32;
        for node_index in participant.usable_nodes.ones() {
            if room >= wanted {
                break;
            }
            self.steps += 1;
            let node = NodeInfo::new(self.context.cluster, &self.free, node_index);
            room = room.saturating_add(participant.resource_filters.max_replicas(&node).count);
        }
        room.min(wanted)
    }

    fn find_node(&mut self, position: usize) -> Option<usize> {
        let context = &self.context;
        let resource_filters = &self.participants.all[position].resource_filters;
        let cursor = self.participants.cursor_of[position];
        let full_nodes = &mut self.full_nodes[self.participants.shape_of[position]];
        self.cursors[cursor].find(&self.participants.node_orders[cursor], |node_index| {
            if full_nodes.contains(node_index) {
                return false;
            }
            self.steps += 1;
            let node = NodeInfo::new(context.cluster, &self.free, node_index);
            if !resource_filters.accept(context, &node) {
                full_nodes.insert(node_index);
                return false;
            }
            self.pod_filters[position].filter(context, &node).is_ok()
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

    /// For the replica that follows this many.
    fn charge_quotas(&mut self, participant: &Participant, replicas: u32) {
        for cost in participant.next_quota_costs(replicas) {
            self.budgets[cost.budget] -= cost.amount;
        }
    }
}
