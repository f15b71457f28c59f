//! The Functions that share, and the cluster without their replicas.

use std::sync::Arc;

use super::{channels::Channels, ring::Order};
use crate::{
    capacity::{
        Evaluator, Limit, Plan, count,
        fit::{Fit, own_residents},
        grid::Need,
        outcome::Outcome,
        quota::{self, QuotaRoom},
    },
    fission::Owners,
    model::{HashMap, HashSet, Key, Name, PodInfo, Shared},
};

/// The nodes that a Function can use, as bits.
#[derive(PartialEq, Eq, Hash)]
pub struct Pool(Vec<u64>);

impl Pool {
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 64).filter(|node| self.0[node / 64] >> (node % 64) & 1 == 1)
    }
}

pub struct Contestant {
    pub key: Key,
    pub info: PodInfo,
    pub need: Need,
    pub pool: Arc<Pool>,
    /// Whether the contest keeps its pool alive.
    pub interned: bool,
    /// Positions among the contest's budgets, each with one replica's cost.
    pub costs: Vec<(usize, i128)>,
    pub weight: u32,
    /// The weighted dominant share of one replica.
    pub step: u128,
    /// `None` is unbounded.
    pub demand: Option<u32>,
    /// Its `MaxScale` now.
    pub stored: u32,
    pub floor: u32,
    /// Its `max-scale`.
    pub most: u32,
    pub alone: u32,
    /// What limits `alone`.
    pub limit: Limit,
    /// Replicas that stay on cordoned or tainted nodes.
    pub kept: u32,
    /// The nodes that they are on.
    pub kept_on: Vec<usize>,
    /// Its bound Pods now, terminating ones too.
    pub held: u32,
}

impl Contestant {
    /// Whether the two can take room from each other.
    pub fn meets(&self, other: &Self) -> bool {
        self.pool.0.iter().zip(&other.pool.0).any(|(ours, theirs)| ours & theirs != 0)
            || self.costs.iter().any(|ours| other.costs.iter().any(|theirs| ours.0 == theirs.0))
    }
}

pub struct Contest {
    /// Sorted by key, which breaks ties.
    pub contestants: Vec<Contestant>,
    pub emptied: Outcome,
    /// What is left of each quota item without the contestants' Pods.
    pub budgets: Vec<i128>,
    pub channels: Channels,
    /// By contestant. Those that are placed alike share one.
    pub rings: Vec<usize>,
    /// By ring.
    pub orders: Vec<Arc<Order>>,
    lifted: Owners,
    items: HashMap<(Key, Name), usize>,
    /// For each resource, the room that there is to share.
    totals: HashMap<Name, i128>,
}

/// One whole share. Large enough that rounding a step never changes the order of two Functions.
const WHOLE: u128 = 1 << 60;

impl Contest {
    pub fn new<'a>(evaluator: &Evaluator, plans: impl Iterator<Item = &'a Plan>) -> Self {
        let cluster = &evaluator.cluster;
        let mut entrants: Vec<_> =
            plans.filter_map(|p| Some((p, profile(evaluator, p)?))).collect();
        entrants.sort_by(|a, b| a.0.function.key.cmp(&b.0.function.key));
        let lifted: Owners = entrants.iter().map(|(plan, _)| plan.owner.clone()).collect();
        let outcome = &evaluator.outcomes.all[0];
        let mut emptied = outcome.clone();
        for own in lifted.iter().flat_map(|owner| own_residents(cluster, outcome, owner)) {
            emptied.grid.give_back(own.node, own.pod.amounts());
        }
        let mut contest = Self {
            contestants: Vec::new(),
            emptied,
            budgets: Vec::new(),
            channels: Channels::default(),
            rings: Vec::new(),
            orders: Vec::new(),
            lifted,
            items: HashMap::default(),
            totals: HashMap::default(),
        };

        let (mut pools, mut quotas) = (HashSet::<Arc<Pool>>::default(), HashMap::default());
        for (plan, profile) in entrants {
            let kind: (Name, Shared<_>) = (profile.namespace.clone(), profile.usage.clone());
            let rooms =
                quotas.entry(kind).or_insert_with(|| contest.quota_rooms(evaluator, &profile));
            for room in rooms.iter() {
                contest.items.entry((room.quota.clone(), room.item.clone())).or_insert_with(|| {
                    contest.budgets.push(room.hard.milli() - room.used_by_others.milli());
                    contest.budgets.len() - 1
                });
            }
            let mut contestant = contest.contestant(evaluator, plan, profile, rooms);
            pools.insert(contestant.pool.clone());
            contestant.pool = pools.get(&contestant.pool).cloned().unwrap_or(contestant.pool);
            contestant.interned = true;
            contest.contestants.push(contestant);
        }
        contest.arrange(evaluator, &pools);
        contest
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.contestants.binary_search_by(|contestant| contestant.key.cmp(key)).ok()
    }

    /// A Function that is not in the contest, or not with this spec.
    pub fn newcomer(&self, evaluator: &Evaluator, plan: &Plan) -> Option<Contestant> {
        let profile = profile(evaluator, plan)?;
        let rooms = self.quota_rooms(evaluator, &profile);
        let mut newcomer = self.contestant(evaluator, plan, profile, &rooms);
        if let Some(peer) = self.contestants.iter().find(|other| other.pool == newcomer.pool) {
            (newcomer.pool, newcomer.interned) = (peer.pool.clone(), true);
        }
        if !self.lifted.contains(&plan.owner) {
            newcomer.kept = newcomer.held;
        }
        newcomer.step = self.step(&newcomer);
        Some(newcomer)
    }

    fn quota_rooms(&self, evaluator: &Evaluator, profile: &PodInfo) -> Vec<QuotaRoom> {
        quota::rooms(&evaluator.cluster, profile, || {
            let neighbours =
                self.lifted.iter().filter(|owner| owner.namespace == profile.namespace);
            neighbours.flat_map(|owner| evaluator.cluster.family(owner).pods())
        })
    }

    fn contestant(
        &self,
        evaluator: &Evaluator,
        plan: &Plan,
        profile: PodInfo,
        quotas: &[QuotaRoom],
    ) -> Contestant {
        let (cluster, function) = (&evaluator.cluster, &plan.function);
        let fit =
            Fit::new(cluster, &self.emptied, &self.lifted, &evaluator.subject(plan, &profile));
        let (pool, kept) = (fit.usable(), fit.kept().map(|(_, replicas)| replicas).sum());
        let kept_on = fit.kept().map(|(node, _)| node).collect();
        let (alone, limit) = quota::cap(quotas, &fit);
        let cost = |room: &QuotaRoom| {
            Some((*self.items.get(&(room.quota.clone(), room.item.clone()))?, room.cost.milli()))
        };
        let wanted = plan.deployment.as_ref().map_or(function.min_scale, |d| d.replicas);
        Contestant {
            key: function.key.clone(),
            need: self.emptied.grid.need(&profile.usage.amounts, &plan.policy.min_free),
            info: profile,
            pool: Arc::new(Pool(pool)),
            interned: false,
            costs: quotas.iter().filter_map(cost).collect(),
            weight: plan.policy.weight,
            step: 1,
            demand: Some(wanted)
                .filter(|wanted| function.max_scale.is_none_or(|max| *wanted < max)),
            stored: function.max_scale.unwrap_or(0),
            floor: function.floor(),
            most: plan.policy.max_scale.unwrap_or(u32::MAX),
            alone,
            limit,
            kept,
            kept_on,
            held: count(cluster.family(&plan.owner).residents.len()),
        }
    }

    /// Sets what depends on all contestants together.
    fn arrange(&mut self, evaluator: &Evaluator, pools: &HashSet<Arc<Pool>>) {
        let mut contention = vec![0; evaluator.cluster.size()];
        for node in pools.iter().flat_map(|pool| pool.nodes()) {
            contention[node] += 1;
        }
        let requests = self.contestants.iter().flat_map(|c| c.info.usage.amounts.iter());
        for (resource, _) in requests {
            self.totals.entry(resource.clone()).or_insert_with(|| {
                let shared = (0..contention.len()).filter(|node| contention[*node] > 0);
                shared.map(|node| self.emptied.grid.free(node, resource).max(0)).sum()
            });
        }
        for at in 0..self.contestants.len() {
            self.contestants[at].step = self.step(&self.contestants[at]);
        }

        self.channels = Channels::new(&evaluator.cluster, &self.contestants);
        let (mut orders, mut rings) = (HashMap::default(), HashMap::default());
        for (at, contestant) in self.contestants.iter().enumerate() {
            let pool = Arc::as_ptr(&contestant.pool);
            let alone = self.channels.binds(at).then_some(at);
            self.rings.push(*rings.entry((pool, &contestant.need, alone)).or_insert_with(|| {
                let new = || Arc::new(Order::new(contestant.pool.nodes(), &contention));
                self.orders.push(orders.entry(pool).or_insert_with(new).clone());
                self.orders.len() - 1
            }));
        }
    }

    fn step(&self, contestant: &Contestant) -> u128 {
        let shares = contestant.info.usage.amounts.iter().map(|(resource, amount)| {
            let total = self.totals.get(resource).copied().unwrap_or_else(|| {
                contestant.pool.nodes().map(|node| self.emptied.grid.free(node, resource)).sum()
            });
            amount.unsigned_abs() * WHOLE / total.max(amount).unsigned_abs()
        });
        (shares.max().unwrap_or(0) / u128::from(contestant.weight)).max(1)
    }
}

/// `None` if the Function cannot have replicas.
fn profile(evaluator: &Evaluator, plan: &Plan) -> Option<PodInfo> {
    let replica = evaluator.replica(plan).ok()?;
    evaluator.rejection(replica).is_none().then(|| evaluator.profile(plan, replica))
}
