//! Something that needs room which surplus replicas hold, and what it is given.

use std::sync::Arc;

use super::overcommit::Overcommit;
use crate::{
    cluster::Cluster,
    fission::Owner,
    ledger::Kind,
    model::{HashMap, Key, Name, Pod},
};

/// Whom a cut serves.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ClaimId {
    /// An Unschedulable Pod.
    Pod(Key),
    /// A workload whose Pods a quota refuses, or would.
    Quota(Kind, Key),
    /// A Function whose rollout has no room to surge.
    Rollout(Key),
    /// A Function that is owed its fair share.
    FairShare(Key),
    /// A node that is overcommitted, short of `min-free` or gone.
    Node(Name),
    /// The Function's `max-scale` annotation, or its own `MaxScale` while it cannot give way.
    Policy,
}

impl ClaimId {
    pub const KINDS: [&'static str; 6] =
        ["pod", "quota", "rollout", "fair-share", "node", "policy"];

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Pod(_) => "pod",
            Self::Quota(..) => "quota",
            Self::Rollout(_) => "rollout",
            Self::FairShare(_) => "fair-share",
            Self::Node(_) => "node",
            Self::Policy => "policy",
        }
    }

    /// To follow "for". A `reader` in one namespace is told of no object in another.
    pub fn describe(&self, reader: Option<&Name>) -> String {
        let object = |kind: &str, key: &Key| {
            if reader.is_none_or(|namespace| *namespace == key.namespace) {
                format!("{kind} {key}")
            } else {
                format!("a {kind} in another namespace")
            }
        };
        match self {
            Self::Pod(key) => object("Pod", key),
            Self::Quota(kind, key) => format!("the quota that {} needs", object(kind.name(), key)),
            Self::Rollout(_) => "its own rollout".to_owned(),
            Self::FairShare(key) => format!("the fair share of {}", object("Function", key)),
            Self::Node(name) => format!("room that is gone on node {name}"),
            Self::Policy => "its max-scale".to_owned(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClaimState {
    /// It has victims, or room.
    Served,
    /// The scheduler will take the room itself.
    Preempting,
    /// No choice of victims would let it start.
    Unservable,
    /// A cut did not let it start, and was undone.
    Suspended,
    /// It waits for the next pass.
    Deferred,
}

impl ClaimState {
    pub const ALL: [Self; 5] =
        [Self::Served, Self::Preempting, Self::Unservable, Self::Suspended, Self::Deferred];

    pub fn name(self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Preempting => "preempting",
            Self::Unservable => "unservable",
            Self::Suspended => "suspended",
            Self::Deferred => "deferred",
        }
    }
}

#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is set by another step of planning")]
pub struct Claim {
    pub id: ClaimId,
    pub first_replica: bool,
    /// The node that was chosen, or the last of them if the claim has several Pods.
    pub node: Option<Name>,
    pub state: ClaimState,
    /// Whether it could have preempted its victims, had they been in the surplus class.
    pub evicts: bool,
    /// The Pod, or one like those that are still to be created.
    pub(super) pod: Arc<Pod>,
    /// How many of its Pods exist. A cut that raises this has served it.
    pub(super) progress: u32,
    /// Whether `--yield-seconds` must pass before its cut is written.
    pub(super) waits: bool,
    /// Whether replicas have ended for it already. A further cut waits anew, since the scheduler
    /// may yet give it their room.
    pub(super) follows_a_cut: bool,
    pub(super) donations: Vec<Donation>,
    /// Whether it is given the room of replicas that end without a cut or a hold of its own.
    pub(super) awaits_ending_replicas: bool,
}

impl Claim {
    pub(super) fn new(id: ClaimId, pod: Arc<Pod>) -> Self {
        Self {
            id,
            first_replica: false,
            node: None,
            state: ClaimState::Unservable,
            evicts: false,
            pod,
            progress: 0,
            waits: true,
            follows_a_cut: false,
            donations: Vec::new(),
            awaits_ending_replicas: false,
        }
    }

    /// The replicas that are still running, and are to end for it.
    pub fn victims(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.donations.iter().flat_map(|donation| &donation.victims)
    }

    /// Whether it might take the room that this replica leaves, before a base replica could.
    pub fn competes_for(&self, cluster: &Cluster, replica: &Pod) -> bool {
        let Some(node) = &replica.node else { return false };
        match &self.id {
            ClaimId::FairShare(_) => false,
            ClaimId::Quota(_, workload) if workload.namespace == replica.key.namespace => true,
            _ => cluster.fits_if_empty(&self.pod.info, cluster.snapshot.position(node)),
        }
    }

    /// Whether it counts on room that other Functions' replicas hold, or held until its cut.
    pub(super) fn takes_room(&self) -> bool {
        self.awaits_ending_replicas || !self.donations.is_empty()
    }

    /// Whether it needs a cut that has not begun.
    pub(super) fn has_new_victims(&self) -> bool {
        self.donations.iter().any(|donation| donation.held_at.is_none())
    }
}

/// What one Function gives to one claim.
#[derive(Debug, Clone)]
pub struct Donation {
    pub owner: Owner,
    pub victims: Vec<Arc<Pod>>,
    /// Once its replicas have begun to end, the level at which the Function stays until the claim
    /// has started. Otherwise it would take the room back.
    pub held_at: Option<u32>,
}

/// A part of the way from a Function's running replicas down to its ceiling.
#[derive(Debug, Clone, PartialEq)]
pub struct Cut {
    pub claim: ClaimId,
    pub count: u32,
    /// Empty where the ReplicaSet may choose.
    pub victims: Vec<Arc<Pod>>,
    /// Whether the claim has lasted long enough.
    pub due: bool,
}

/// The outcome of planning.
#[derive(Default)]
pub struct Claims {
    all: Vec<Claim>,
    /// The positions of a claim and of its donation.
    by_donor: HashMap<Owner, Vec<(usize, usize)>>,
    /// The most replicas of a Function whose fair share no choice of victims completes.
    pub reachable: HashMap<Key, u32>,
    /// Whether any Function that is below its share can grow, into free room or that of victims.
    pub is_room_owed: bool,
    pub overcommit: Overcommit,
}

impl Claims {
    pub(super) fn push(&mut self, claim: Claim) {
        for (position, donation) in claim.donations.iter().enumerate() {
            let of_donor = self.by_donor.entry(donation.owner.clone()).or_default();
            of_donor.push((self.all.len(), position));
        }
        self.all.push(claim);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter()
    }

    pub fn donations_of(&self, owner: &Owner) -> impl Iterator<Item = (&Claim, &Donation)> {
        let positions = self.by_donor.get(owner).into_iter().flatten();
        positions
            .map(|(claim, donation)| (&self.all[*claim], &self.all[*claim].donations[*donation]))
    }
}
