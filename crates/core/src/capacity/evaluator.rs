//! One look at the cluster, from which every verdict is made.

use std::sync::{Arc, OnceLock};

use super::{
    Limit, NodeFit, Plan, Plans, Settings, Sharing, Sizing, Unknown, Verdict,
    cluster::Cluster,
    count,
    fair_share::Arena,
    fit::{Fit, Subject},
    outcome::Outcome,
    quota,
    waiting::{self, Outcomes},
};
use crate::{
    fission::{Owner, Owners, Replica},
    ledger::Snapshot,
    model::{HashMap, Hpa, Name, Node, PodInfo},
};

pub struct Evaluator {
    pub plans: Arc<Plans>,
    pub(super) cluster: Cluster,
    pub(super) outcomes: Outcomes,
    pub(super) hpas: HashMap<Owner, Arc<Hpa>>,
    /// `None` when no node is Ready and uncordoned.
    ready_nodes: Option<u32>,
    arena: OnceLock<Arena>,
}

/// A verdict's detail for each node, in the order of the snapshot's hosts.
pub struct FitDetail<'a> {
    pub info: PodInfo,
    pub rooms: Vec<NodeFit>,
    outcome: &'a Outcome,
}

impl FitDetail<'_> {
    /// What neither a bound nor a waiting Pod takes.
    pub fn free(&self, node: usize, resource: &Name) -> i128 {
        self.outcome.grid.free(node, resource)
    }

    /// The number of waiting Pods that were given room.
    pub fn waiting(&self) -> usize {
        self.outcome.guests.residents.len()
    }
}

impl Evaluator {
    pub fn new(snapshot: Snapshot, settings: &Arc<Settings>, earlier: Option<&Arc<Plans>>) -> Self {
        let plans = match earlier {
            Some(plans) if Arc::ptr_eq(&plans.catalog, &snapshot.catalog) => plans.clone(),
            _ => {
                let earlier = earlier.map(|plans| &**plans);
                Arc::new(Plans::new(snapshot.catalog.clone(), settings.clone(), earlier))
            }
        };
        let open = || snapshot.nodes.iter().map(|h| &*h.node).filter(|n| n.ready && !n.cordoned);
        let counted = |node: &&Node| settings.include_tainted || node.taints.is_empty();
        let ready_nodes = open().next().map(|_| count(open().filter(counted).count()));
        let hpas = snapshot.hpas.iter().filter_map(|hpa| {
            Some((
                Owner { namespace: hpa.key.namespace.clone(), uid: hpa.owner.clone()? },
                hpa.clone(),
            ))
        });
        let hpas = hpas.collect();
        let cluster = Cluster::new(snapshot);
        let outcomes = waiting::seat(&cluster, &plans.managed);
        Self { plans, cluster, outcomes, hpas, ready_nodes, arena: OnceLock::new() }
    }

    /// Spares the work for nodes that are as they were. Both must have the same settings.
    pub fn inherit(&mut self, earlier: &Self) {
        let (now, before) = (&mut self.outcomes.all[0], &earlier.outcomes.all[0]);
        let (hosts, old) = (&self.cluster.snapshot.nodes, &earlier.snapshot().nodes);
        if hosts.len() == old.len() && now.grid.has_columns_of(&before.grid) {
            let same = |at: usize| {
                Arc::ptr_eq(&hosts[at].node, &old[at].node)
                    && now.grid.row(at) == before.grid.row(at)
            };
            let changed = (0..hosts.len()).filter(|at| !same(*at)).collect();
            now.bases.inherit(&before.bases, changed);
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.cluster.snapshot
    }

    /// Why no Function has a known capacity.
    pub fn unknown_reason(&self) -> Option<Unknown> {
        let staleness = self.snapshot().staleness.map(Unknown::Staleness);
        staleness.or(self.ready_nodes.is_none().then_some(Unknown::NoReadyNode))
    }

    /// The number of waiting Pods that get no room, however the scheduler seats the others.
    pub fn stranded(&self) -> usize {
        let seated = self.outcomes.all.iter().map(|outcome| outcome.guests.residents.len()).max();
        waiting::pods(&self.cluster, &self.plans.managed).count() - seated.unwrap_or(0)
    }

    /// The one place where a verdict is made.
    pub fn verdict(&self, plan: &Plan) -> Verdict {
        if !plan.refusals.is_empty() {
            return Verdict::Refused(plan.refusals.clone());
        }
        match self.replica(plan) {
            Ok(replica) => Verdict::Sized(Box::new(self.size(plan, replica))),
            Err(unknown) => Verdict::Unknown(unknown),
        }
    }

    pub fn layout(&self, plan: &Plan) -> Option<FitDetail<'_>> {
        let profile = self.profile(plan, self.replica(plan).ok()?);
        let (fit, outcome) = self.lowest_fit(plan, &profile);
        Some(FitDetail { info: profile, rooms: fit.rooms(), outcome })
    }

    pub(super) fn replica<'a>(&self, plan: &'a Plan) -> Result<&'a Replica, Unknown> {
        self.unknown_reason().map_or(Ok(()), Err)?;
        if let Some(wanted) = &self.plans.settings.runtime_priority_class {
            let live = self.cluster.family(&plan.owner).pods().filter(|pod| !pod.terminating);
            let mut classes = live.map(|pod| &pod.info.usage.priority_class);
            if let Some(class) = classes.find(|class| *class != wanted) {
                let found = class.non_empty().map_or("no class", |class| class).to_owned();
                return Err(Unknown::PriorityClass { wanted: wanted.clone(), found });
            }
        }
        plan.replica.as_ref().map_err(Clone::clone)
    }

    /// The replica, with what was injected into the newest of its bound Pods.
    pub(super) fn profile(&self, plan: &Plan, replica: &Replica) -> PodInfo {
        let bound = self.cluster.family(&plan.owner).residents.iter().map(|own| &own.pod);
        let newest = bound.max_by_key(|pod| (!pod.terminating, pod.created));
        newest.map_or_else(
            || replica.info.clone(),
            |pod| {
                let settled = plan.deployment.as_ref().is_some_and(|d| d.rolled_out);
                replica.beside(pod, pod.terminating || !settled)
            },
        )
    }

    pub(super) fn subject<'a>(&self, plan: &'a Plan, profile: &'a PodInfo) -> Subject<'a> {
        let include_tainted = self.plans.settings.include_tainted;
        Subject {
            info: profile,
            owner: &plan.owner,
            min_free: plan.policy.min_free,
            include_tainted,
        }
    }

    pub(super) fn rejection(&self, replica: &Replica) -> Option<String> {
        let by_quota = || quota::rejection(&self.cluster, &replica.info, &replica.spec);
        replica.rejection.clone().or_else(by_quota)
    }

    fn lowest_fit(&self, plan: &Plan, profile: &PodInfo) -> (Fit, &Outcome) {
        let (subject, nobody) = (self.subject(plan, profile), Owners::default());
        let fit_in = |outcome| (Fit::new(&self.cluster, outcome, &nobody, &subject), outcome);
        let mut lowest = fit_in(&self.outcomes.all[0]);
        let mut order_dependent = self.outcomes.guessed || lowest.0.order_dependent;
        for other in self.outcomes.all[1..].iter().map(fit_in) {
            order_dependent |= other.0.order_dependent || other.0.total != lowest.0.total;
            lowest = std::cmp::min_by_key(lowest, other, |(fit, _)| fit.total);
        }
        lowest.0.order_dependent = order_dependent;
        lowest
    }

    fn size(&self, plan: &Plan, replica: &Replica) -> Sizing {
        let (policy, profile) = (&plan.policy, self.profile(plan, replica));
        let (fit, outcome) = self.lowest_fit(plan, &profile);
        let quotas =
            quota::rooms(&self.cluster, &profile, || self.cluster.family(&plan.owner).pods());
        let tightest = quotas.iter().map(|room| room.count).min();
        let rejection = self.rejection(replica);
        let (capacity, capacity_limit) =
            if rejection.is_some() { (0, Limit::Rejected) } else { quota::cap(&quotas, &fit) };

        let fair = self.plans.settings.sharing == Sharing::Fair && rejection.is_none();
        let arena = fair.then(|| self.arena.get_or_init(|| Arena::new(self)));
        let share = arena.and_then(|arena| arena.share(self, plan, capacity));
        let (allowed, limit) = match &share {
            Some(share) => (share.count, &share.limit),
            None => (capacity, &capacity_limit),
        };
        // It would take room that is meant to stay free or is owed to a rival, or not be created.
        let held = outcome.yielded
            || !policy.min_free.is_zero()
            || allowed < capacity
            || rejection.is_some();
        let quota_left = tightest.map_or(u32::MAX, |most| most.saturating_sub(allowed));
        let burst = if held { 0 } else { policy.burst.min(quota_left) };
        let wanted = allowed.saturating_add(burst);
        let ceiling = policy.bound(&plan.function, wanted);
        let limited_by = match ceiling.cmp(&wanted) {
            _ if rejection.is_some() => Limit::Rejected,
            std::cmp::Ordering::Less => Limit::MaxScale,
            std::cmp::Ordering::Greater if plan.function.min_scale > wanted => Limit::MinScale,
            _ => limit.clone(),
        };
        Sizing {
            capacity,
            ceiling,
            limited_by,
            capacity_limit,
            order_dependent: fit.order_dependent,
            on_nodes: fit.total,
            quotas,
            share,
            burst,
            rejection,
            unmodelled: self.unmodelled(&profile),
            ready_nodes: self.ready_nodes.unwrap_or(0),
        }
    }

    fn unmodelled(&self, profile: &PodInfo) -> Vec<String> {
        let unreadable =
            self.plans.catalog.unreadable.iter().filter(|kind| kind.affects_verdicts());
        let constraints = profile.placement.unmodelled.iter().map(|name| (*name).to_owned());
        constraints
            .chain(unreadable.map(|kind| format!("{} (forbidden by RBAC)", kind.description())))
            .chain(self.plans.fission.notes.iter().cloned())
            .collect()
    }
}
