//! How many replicas fit on each node.

use std::sync::Arc;

use super::{
    Limit,
    base::{Base, Shape},
    cluster::Cluster,
    count,
    crowd::Resident,
    grid::Need,
    outcome::{Absent, Outcome},
    rules::Rules,
    siblings,
};
use crate::{
    fission::{MinFree, Owner, Owners},
    model::{Exclusion, Placement, Pod, PodInfo},
};

/// The replicas that one node holds, and why no more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeFit {
    pub count: u32,
    pub bound: FitLimit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FitLimit {
    /// By its position among the replica's amounts.
    Resource(u16),
    /// Replicas exclude each other, by a host port or by anti-affinity.
    Siblings,
    Excluded(Exclusion),
    PortTaken,
    Affinity,
    AntiAffinity,
}

impl NodeFit {
    const ONE: Self = Self { count: 1, bound: FitLimit::Siblings };

    pub fn none(bound: FitLimit) -> Self {
        Self { count: 0, bound }
    }

    /// Whether new replicas may go there, room permitting.
    pub fn is_open(self) -> bool {
        matches!(self.bound, FitLimit::Resource(_) | FitLimit::Siblings)
    }

    /// Whether a new replica can go there, unless a sibling is there first.
    pub(super) fn is_usable(self) -> bool {
        self.is_open() && (self.count > 0 || self.bound == FitLimit::Siblings)
    }

    fn obey(&mut self, rules: &Rules, node: usize) {
        if let Some(bound) = rules.blocks(node).filter(|_| self.is_open()) {
            *self = Self::none(bound);
        }
    }
}

pub struct Subject<'a> {
    pub info: &'a PodInfo,
    pub owner: &'a Owner,
    pub min_free: MinFree,
    pub include_tainted: bool,
}

pub struct Fit {
    pub total: u32,
    pub limit: Limit,
    pub order_dependent: bool,
    base: Arc<Base>,
    /// Rooms that replace the base's, those of all kept replicas among them. No node has two.
    changes: Vec<(usize, NodeFit)>,
}

impl Fit {
    /// `lifted` are the Functions whose Pods are out of the outcome's grid already.
    pub fn new(cluster: &Cluster, outcome: &Outcome, lifted: &Owners, subject: &Subject) -> Self {
        let Subject { info: profile, owner, include_tainted, .. } = *subject;
        let gone = |pod: &Pod| owner.owns(pod) || lifted.owns(pod);
        let mut rules = Rules::new(cluster, outcome, profile, &gone);
        // The usual rules need no look at the nodes that they leave alone.
        let local = rules.are_local();
        let apart = rules.apart.first().filter(|_| local);
        let shape = Shape {
            need: outcome.grid.need(&profile.usage.amounts, &subject.min_free),
            nodes: profile.placement.nodes.clone(),
            ports: profile.placement.ports.clone(),
            apart: apart.map(|topology| topology.key.clone()),
        };
        let exclusion = |at| shape.nodes.exclusion(cluster.node(at), include_tainted);
        let room = |at, exclusion, row: &[i128], gone: Absent| {
            if let Some(exclusion) = exclusion {
                return NodeFit::none(FitLimit::Excluded(exclusion));
            }
            let room = room(cluster, outcome, at, row, &profile.placement, &shape.need, gone);
            let single = room.count > 0 && apart.is_some_and(|key| key.domain(at).is_some());
            if single { NodeFit::ONE } else { room }
        };
        let common = |at, exclusion| room(at, exclusion, outcome.grid.row(at), &|p| lifted.owns(p));
        let all = || {
            let exclusions = cluster.exclusions(&shape.nodes, include_tainted);
            exclusions.iter().enumerate().map(|(at, exclusion)| common(at, *exclusion)).collect()
        };
        let base = outcome.bases.get(&shape, all, |at| common(at, exclusion(at)));

        let (own, mut changes) = (own_residents(cluster, outcome, owner), Vec::new());
        for here in own.chunk_by(|a, b| a.node == b.node) {
            let at = here[0].node;
            let held =
                here.iter().filter(|own| !lifted.owns(&own.pod)).map(|own| own.pod.amounts());
            let mut room = room(at, exclusion(at), &outcome.grid.row_without(at, held), &gone);
            // A drain evicts them soon enough. Lowering the ceiling first would kill others.
            if let FitLimit::Excluded(Exclusion::Cordon | Exclusion::Taint) = room.bound {
                room.count = count(here.iter().filter(|own| own.pod.is_running()).count());
            }
            changes.push((at, room));
        }
        if local {
            changes.extend(rules.barring.iter().map(|node| (*node, base.rooms[*node])));
            changes.sort_by_key(|(node, _)| *node);
            changes.dedup_by_key(|(node, _)| *node);
            for (node, room) in &mut changes {
                room.obey(&rules, *node);
            }
            return Self::of(base, changes, profile);
        }

        for resident in &own {
            rules.follow(resident.node);
        }
        let mut fit = Self::of(base, changes, profile);
        let mut rooms = fit.rooms();
        for (node, room) in rooms.iter_mut().enumerate() {
            room.obey(&rules, node);
        }
        let running: Vec<_> = own.iter().filter(|o| o.pod.is_running()).map(|o| o.node).collect();
        let order_dependent = siblings::settle(&rules, &mut rooms, &running);
        fit.changes.retain(|(_, room)| !room.is_open());
        Self { order_dependent, ..Self::of(Arc::new(Base::new(rooms)), fit.changes, profile) }
    }

    pub fn rooms(&self) -> Vec<NodeFit> {
        let mut rooms = self.base.rooms.clone();
        for (node, room) in &self.changes {
            rooms[*node] = *room;
        }
        rooms
    }

    /// The nodes that new replicas can use, as bits.
    pub fn usable(&self) -> Vec<u64> {
        let mut bits = self.base.usable().to_vec();
        for (node, room) in &self.changes {
            let (word, bit) = (&mut bits[node / 64], node % 64);
            *word = *word & !(1 << bit) | u64::from(room.is_usable()) << bit;
        }
        bits
    }

    /// The cordoned or tainted nodes on which replicas stay, each with their number.
    pub fn kept(&self) -> impl Iterator<Item = (usize, u32)> {
        let kept = self.changes.iter().filter(|(_, room)| !room.is_open() && room.count > 0);
        kept.map(|(node, room)| (*node, room.count))
    }

    fn of(base: Arc<Base>, changes: Vec<(usize, NodeFit)>, profile: &PodInfo) -> Self {
        let mut tally = base.tally.clone();
        for (node, room) in &changes {
            tally.replace(base.rooms[*node], *room);
        }
        let (total, limit) = (count(tally.total), tally.limit(profile));
        Self { total, limit, order_dependent: false, base, changes }
    }
}

/// The Pods of an unmanaged Function wait like any others, so some of its own may be guests.
pub fn own_residents<'a>(
    cluster: &'a Cluster,
    outcome: &'a Outcome,
    owner: &Owner,
) -> Vec<&'a Resident> {
    let family = cluster.family(owner);
    let mut own: Vec<_> = family.residents.iter().collect();
    if !family.homeless.is_empty() {
        own.extend(outcome.guests.residents.iter().filter(|guest| owner.owns(&guest.pod)));
        own.sort_by_key(|resident| resident.node);
    }
    own
}

/// The room on a node that the replica may use.
fn room(
    cluster: &Cluster,
    outcome: &Outcome,
    at: usize,
    row: &[i128],
    placement: &Placement,
    need: &Need,
    gone: Absent,
) -> NodeFit {
    if outcome.port_taken(cluster, at, placement, gone) {
        return NodeFit::none(FitLimit::PortTaken);
    }
    match need.times(row, cluster.node(at)) {
        (1.., _) if !placement.ports.is_empty() => NodeFit::ONE,
        (count, at) => {
            NodeFit { count, bound: FitLimit::Resource(at.try_into().unwrap_or(u16::MAX)) }
        }
    }
}
