//! The managed Functions, and those of their replicas that could be victims.

use std::{cell::OnceCell, cmp::Reverse, ops::Range};

use crate::{
    cluster::{Cluster, dominant_share::dominant_share, namespace_weight, replicas},
    model::{Amounts, HashMap, Name, Pod, Tier},
    plan::{Plan, Sharing},
    scheduling::{BoundPod, ClusterIndex, Room, saturating_count},
};

pub struct Donor<'a> {
    pub plan: &'a Plan,
    /// The replicas that are left to it after the victims so far.
    pub remaining: u32,
    /// It gives no victim that would leave it fewer.
    pub keeps: u32,
    /// Newest first.
    pub candidates: Range<usize>,
    /// The weighted dominant share of one replica.
    share_per_replica: u128,
    /// What one replica requests.
    size: &'a Amounts,
    /// Its position in `namespaces`, if they share.
    namespace: Option<usize>,
}

/// What the remaining replicas of a namespace's donors request together.
struct NamespaceUse {
    requests: Amounts,
    weight: u32,
    /// The weighted dominant share of `requests`.
    share: u128,
}

impl Donor<'_> {
    pub fn spare(&self) -> usize {
        self.remaining.saturating_sub(self.keeps) as usize
    }
}

pub struct Candidate<'a> {
    pub replica: &'a BoundPod,
    pub donor: usize,
    /// Its position in `sizes`.
    pub size: usize,
    /// The Pod's, kept here because ranks are compared often.
    created: u32,
    pub is_victim: bool,
}

/// Of two equally good victims, the one of the higher rank ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// 0 unless namespaces share.
    namespace_share: u128,
    share: u128,
    created: u32,
}

/// A candidate is known everywhere by its position in `candidates`.
pub struct Donors<'a> {
    pub all: Vec<Donor<'a>>,
    pub candidates: Vec<Candidate<'a>>,
    pub by_node: Vec<Vec<usize>>,
    /// One for each run of candidates from one template.
    pub sizes: Vec<&'a Amounts>,
    allocatable: Amounts,
    namespaces: Vec<NamespaceUse>,
    by_address: OnceCell<HashMap<usize, usize>>,
}

impl<'a> Donors<'a> {
    /// Replicas that were removed from `room` are gone already.
    pub fn new(cluster: &'a Cluster, room: &Room) -> Self {
        let mut donors = Self {
            all: Vec::new(),
            candidates: Vec::new(),
            by_node: vec![Vec::new(); cluster.node_count()],
            sizes: Vec::new(),
            allocatable: Amounts::default(),
            namespaces: Vec::new(),
            by_address: OnceCell::new(),
        };
        for entry in &cluster.snapshot.nodes {
            donors.allocatable.add(&entry.node.allocatable);
        }
        for plan in cluster.plans.all.iter().filter(|plan| plan.is_enforced()) {
            // Without a verdict its ceiling would not be written.
            if cluster.replica(plan).is_ok() && !cluster.pods_of(&plan.owner).bound.is_empty() {
                donors.add(cluster, room, plan);
            }
        }
        if cluster.plans.settings.sharing == Sharing::Namespace {
            donors.add_namespaces(cluster);
        }
        donors
    }

    fn add_namespaces(&mut self, cluster: &ClusterIndex) {
        let mut positions = HashMap::<&Name, usize>::default();
        for donor in &mut self.all {
            let name = &donor.plan.function.key.namespace;
            let position = *positions.entry(name).or_insert_with(|| {
                let weight = namespace_weight::weight(cluster, name);
                self.namespaces.push(NamespaceUse {
                    requests: Amounts::default(),
                    weight,
                    share: 0,
                });
                self.namespaces.len() - 1
            });
            donor.namespace = Some(position);
            let requests = &mut self.namespaces[position].requests;
            for (resource, amount) in donor.size.iter() {
                requests
                    .set(resource, requests.of(resource) + amount * i128::from(donor.remaining));
            }
        }
        for namespace in &mut self.namespaces {
            namespace.share =
                dominant_share(&namespace.requests, &self.allocatable, namespace.weight);
        }
    }

    fn add(&mut self, cluster: &'a Cluster, room: &Room, plan: &'a Plan) {
        let bound = &cluster.pods_of(&plan.owner).bound;
        let running = bound.iter().filter(|replica| !replica.pod.terminating);
        let (released, mut staying): (Vec<_>, Vec<_>) =
            running.partition(|replica| room.is_removed(&replica.pod));
        staying.retain(|replica| plan.tier_of(&replica.pod) != Some(Tier::Base));
        staying.reverse();
        staying.sort_by_key(|replica| Reverse(replica.pod.created));

        let first = self.candidates.len();
        for alike in staying.chunk_by(|a, b| a.pod.info == b.pod.info) {
            for &replica in alike {
                self.by_node[replica.node_index].push(self.candidates.len());
                self.candidates.push(Candidate {
                    replica,
                    donor: self.all.len(),
                    size: self.sizes.len(),
                    created: replica.pod.created,
                    is_victim: false,
                });
            }
            self.sizes.push(alike[0].pod.amounts());
        }
        let size = bound[0].pod.amounts();
        let running = replicas::running(cluster, plan);
        self.all.push(Donor {
            plan,
            remaining: running.saturating_sub(saturating_count(released.len())),
            keeps: plan.function.floor(),
            candidates: first..self.candidates.len(),
            share_per_replica: dominant_share(size, &self.allocatable, plan.policy.weight),
            size,
            namespace: None,
        });
    }

    pub fn pod(&self, candidate: usize) -> &'a Pod {
        &self.candidates[candidate].replica.pod
    }

    pub fn candidate_of(&self, pod: &Pod) -> Option<usize> {
        let by_address = self.by_address.get_or_init(|| {
            (0..self.candidates.len()).map(|index| (self.pod(index).address(), index)).collect()
        });
        by_address.get(&pod.address()).copied()
    }

    /// Whether it is still running, and its Function can spare a replica.
    pub fn is_available(&self, candidate: usize) -> bool {
        let candidate = &self.candidates[candidate];
        !candidate.is_victim && self.all[candidate.donor].spare() > 0
    }

    pub fn rank(&self, candidate: usize) -> Rank {
        let candidate = &self.candidates[candidate];
        let donor = &self.all[candidate.donor];
        Rank {
            namespace_share: donor.namespace.map_or(0, |position| self.namespaces[position].share),
            share: u128::from(donor.remaining) * donor.share_per_replica,
            created: candidate.created,
        }
    }

    pub fn top_rank(&self, node_index: usize) -> Option<Rank> {
        let available = self.by_node[node_index].iter().filter(|each| self.is_available(**each));
        available.map(|candidate| self.rank(*candidate)).max()
    }

    /// Once each of these donors has given so many more.
    pub fn rank_after(&self, candidate: usize, given: &HashMap<usize, usize>) -> Rank {
        let mut rank = self.rank(candidate);
        let position = self.candidates[candidate].donor;
        let donor = &self.all[position];
        let own = given.get(&position).copied().unwrap_or(0) as u128;
        rank.share = rank.share.saturating_sub(own * donor.share_per_replica);
        if let Some(namespace) = donor.namespace {
            let NamespaceUse { requests, weight, .. } = &self.namespaces[namespace];
            let mut requests = requests.clone();
            for (other, count) in
                given.iter().filter(|(other, _)| self.all[**other].namespace == donor.namespace)
            {
                for _ in 0..*count {
                    requests.subtract(self.all[*other].size);
                }
            }
            rank.namespace_share = dominant_share(&requests, &self.allocatable, *weight);
        }
        rank
    }

    pub fn take(&mut self, victims: &[usize]) {
        for victim in victims {
            let candidate = &mut self.candidates[*victim];
            candidate.is_victim = true;
            let donor = &mut self.all[candidate.donor];
            donor.remaining = donor.remaining.saturating_sub(1);
            if let Some(position) = donor.namespace {
                let namespace = &mut self.namespaces[position];
                namespace.requests.subtract(donor.size);
                namespace.share =
                    dominant_share(&namespace.requests, &self.allocatable, namespace.weight);
            }
        }
    }
}
