//! The cluster at one moment, with its waiting Pods placed. Every verdict starts from it.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use super::{
    claims::{self, ClaimHistory, ClaimId, Claims, Overcommit},
    coverage::{self, Gap},
    daemon_pods, devices,
    plan::{Plan, Plans},
    quota::{self, QuotaFit, QuotaUsage},
    replicas, resized, storage_quota,
    unknown::Unknown,
};
use crate::{
    fission::{MinFree, Owner, Replica, Sibling},
    ledger::Snapshot,
    model::{Placement, Pod, PodInfo, Shared, Tier},
    scheduling::{
        Accuracy, ClusterIndex, Fit, FitCache, FitRequest, Simulation,
        memo::Memo,
        pending::{self, Simulations},
        saturating_count,
    },
};

pub struct ClusterState {
    pub plans: Arc<Plans>,
    pub cluster: ClusterIndex,
    pub history: ClaimHistory,
    /// Those of Pods and Deployments. The simulations have them served.
    pub claims: Claims,
    pub simulations: Simulations,
    /// One for each simulation.
    caches: Vec<FitCache>,
    /// `None` when no node is Ready and uncordoned.
    pub ready_nodes: Option<u32>,
    quota_usage: OnceLock<QuotaUsage>,
    /// By surplus replicas.
    borrowed_quota: OnceLock<QuotaUsage>,
    overcommit: OnceLock<Overcommit>,
    gaps_of_waiting: OnceLock<BTreeSet<Gap>>,
    /// By the priority of the Pod that preempts.
    after_preemption: Memo<i32, (Simulation, FitCache)>,
}

impl ClusterState {
    pub fn new(cluster: ClusterIndex, plans: Arc<Plans>, history: ClaimHistory) -> Self {
        let ready_nodes = count_ready_nodes(&cluster.snapshot, plans.settings.include_tainted);
        // A Pod whose cut was undone would not start in the room that is kept for it.
        let is_suspended = |pod: &Pod| {
            pod.is_unschedulable() && history.is_suspended(&ClaimId::Pod(pod.key.clone()), pod)
        };
        let waiting =
            pending::waiting_pods(&cluster, &plans.managed).filter(|pod| !is_suspended(pod));
        let awaits_retry = |pod: &Pod| history.awaits_retry(pod);
        let mut start = Simulation::new(&cluster);
        daemon_pods::assume_missing(&cluster, &plans, &mut start);
        let mut simulations =
            pending::simulate(&cluster, &plans.managed, start, waiting, awaits_retry);
        let claims = claims::plan_pods(&cluster, &plans, &history, &mut simulations);
        let caches = FitCache::for_simulations(simulations.all.len());
        Self {
            plans,
            cluster,
            history,
            claims,
            simulations,
            caches,
            ready_nodes,
            quota_usage: OnceLock::new(),
            borrowed_quota: OnceLock::new(),
            overcommit: OnceLock::new(),
            gaps_of_waiting: OnceLock::new(),
            after_preemption: Memo::default(),
        }
    }

    pub fn inherit(&mut self, earlier: &Self) {
        let simulation = &self.simulations.all[0];
        if let Some(changed_nodes) =
            self.changed_nodes(simulation, earlier, &earlier.simulations.all[0])
        {
            self.caches[0].inherit(&earlier.caches[0], changed_nodes);
        }
    }

    /// `None` if nodes or resources are not at the same positions in both.
    pub fn changed_nodes(
        &self,
        simulation: &Simulation,
        earlier: &Self,
        earlier_simulation: &Simulation,
    ) -> Option<Vec<usize>> {
        let nodes = &self.cluster.snapshot.nodes;
        let earlier_nodes = &earlier.cluster.snapshot.nodes;
        let free = &simulation.free;
        let earlier_free = &earlier_simulation.free;
        if nodes.len() != earlier_nodes.len() || !free.has_same_columns(earlier_free) {
            return None;
        }
        let changed_nodes = (0..nodes.len()).filter(|&node_index| {
            !Arc::ptr_eq(&nodes[node_index].node, &earlier_nodes[node_index].node)
                || free.row(node_index) != earlier_free.row(node_index)
        });
        Some(changed_nodes.collect())
    }

    pub fn unknown_reason(&self) -> Option<Unknown> {
        if let Some(staleness) = self.cluster.snapshot.staleness {
            return Some(Unknown::Staleness(staleness));
        }
        if self.ready_nodes.is_none() {
            return Some(Unknown::NoReadyNode);
        }
        None
    }

    pub fn replica<'a>(&self, plan: &'a Plan) -> Result<&'a Replica, Unknown> {
        if let Some(reason) = self.unknown_reason() {
            return Err(reason);
        }
        self.plans.check_class(plan, self.cluster.pods_of(&plan.owner))?;
        devices::check(&self.cluster, plan)?;
        plan.replica.as_ref().map_err(Unknown::clone)
    }

    /// The replica, with what admission adds to its Pods.
    pub fn replica_info(&self, plan: &Plan, replica: &Replica) -> PodInfo {
        let pods = self.cluster.pods_of(&plan.owner).iter().map(Arc::as_ref);
        let sibling = Sibling::best(plan.deployment.as_deref(), pods);
        let mut info = replica.admitted(sibling, self.cluster.namespace(&plan.owner.namespace));
        if sibling.is_some_and(|sibling| sibling.pod.info.tier == Some(Tier::Surplus))
            && self.plans.surplus_node_selector(plan).is_some()
        {
            // That Pod's node affinity is the Pod webhook's doing, and base replicas lack it.
            let mut nodes = (*info.placement.nodes).clone();
            nodes.affinity.clone_from(&replica.info.placement.nodes.affinity);
            let nodes = Shared::new(nodes);
            info.placement = Shared::new(Placement { nodes, ..(*info.placement).clone() });
        }
        info
    }

    /// What is not known of the volumes and devices of the waiting Pods.
    pub fn gaps_of_waiting(&self) -> &BTreeSet<Gap> {
        self.gaps_of_waiting.get_or_init(|| {
            let waiting = pending::waiting_pods(&self.cluster, &self.plans.managed);
            waiting.flat_map(|pod| coverage::gaps(&self.cluster, &pod.info)).collect()
        })
    }

    pub fn overcommit(&self) -> &Overcommit {
        self.overcommit
            .get_or_init(|| Overcommit::new(&self.cluster, &self.plans, &self.simulations.all[0]))
    }

    /// Why the API server would not accept the replica.
    pub fn rejection(&self, plan: &Plan, replica: &Replica) -> Option<String> {
        if replica.rejection.is_some() {
            return replica.rejection.clone();
        }
        let pods = self.cluster.pods_of(&plan.owner).iter().map(Arc::as_ref);
        if let Some(namespace) = self.cluster.namespace(&plan.owner.namespace)
            && let Some(cause) = replica.rejection_by(namespace, plan.deployment.as_deref(), pods)
        {
            return Some(cause);
        }
        quota::rejection(&self.cluster.snapshot, plan, &replica.info, &replica.spec)
    }

    /// With the use of the `excluded` Pods given back.
    pub fn quota_fits<'a>(
        &self,
        plan: &Plan,
        replica: &PodInfo,
        excluded: impl Iterator<Item = &'a Arc<Pod>>,
    ) -> Vec<QuotaFit> {
        let snapshot = &self.cluster.snapshot;
        let quotas = quota::covering(snapshot, plan, replica);
        if quotas.is_empty() && replica.placement.volumes.is_empty() {
            return Vec::new();
        }
        let usage = self.quota_usage.get_or_init(|| {
            QuotaUsage::new(snapshot, snapshot.pods().filter(|pod| !pod.terminating))
        });
        let excluded: Vec<_> =
            excluded.map(|pod| resized::as_given_back(pod, plan, replica)).collect();
        let excluded: Vec<&Arc<Pod>> = excluded.iter().map(AsRef::as_ref).collect();
        let reserved = self.claims.reserved.get(&replica.namespace).into_iter().flatten();
        let reserved: Vec<_> = reserved.filter(|pod| !plan.owner.owns(pod)).collect();
        let by_owner = excluded.chunk_by(|a, b| a.owner == b.owner);
        let being_created: Vec<_> = by_owner.filter_map(|pods| self.being_created(pods)).collect();
        let fits = |quota| usage.fits(quota, replica, &excluded, &being_created, &reserved);
        quotas
            .iter()
            .flat_map(fits)
            .chain(storage_quota::fits(snapshot, replica, &excluded))
            .collect()
    }

    /// The newest of one Function's Pods, and how many more its Deployment is creating. Admission
    /// charges a quota before the Pod exists, and that must not pass for another's use.
    fn being_created<'a>(&self, pods: &[&'a Arc<Pod>]) -> Option<(&'a Pod, u32)> {
        let newest = pods.iter().max_by_key(|pod| pod.created)?;
        let owner = Owner { namespace: newest.key.namespace.clone(), uid: newest.owner.clone()? };
        let deployment = self.plans.managed_plan(&owner)?.deployment.as_ref()?;
        if deployment.exceeded_quota {
            return None;
        }
        let existing = saturating_count(pods.iter().filter(|pod| !pod.terminating).count());
        Some((newest, deployment.replicas.saturating_sub(existing)))
    }

    /// How many replicas the quotas allow once surplus replicas have given way.
    pub fn count_after_quota_claims(&self, fits: &[QuotaFit]) -> u32 {
        let snapshot = &self.cluster.snapshot;
        let borrowed = self.borrowed_quota.get_or_init(|| {
            let managed = self.plans.all.iter().filter(|plan| plan.is_enforced());
            let surplus = managed.flat_map(|plan| replicas::surplus(&self.cluster, plan));
            QuotaUsage::new(snapshot, surplus.map(|replica| &replica.pod))
        });
        fits.iter().map(|fit| borrowed.count_without(snapshot, fit)).min().unwrap_or(u32::MAX)
    }

    pub fn fit_request<'a>(&'a self, plan: &'a Plan, replica: &'a PodInfo) -> FitRequest<'a> {
        FitRequest {
            replica,
            owner: &plan.owner,
            deployment: plan.deployment.as_deref(),
            is_released: &|_| false,
            min_free: plan.policy.min_free,
            ignore_taints: self.plans.settings.include_tainted,
            surplus_node_selector: self.plans.surplus_node_selector(plan),
        }
    }

    /// How many base replicas the nodes hold once they have preempted others' surplus.
    pub fn fit_by_preemption(&self, plan: &Plan, replica: &PodInfo) -> u32 {
        let Some(class) = plan.tiers.as_ref().map(|tiers| &tiers.base) else { return 0 };
        if !class.preempts {
            return 0;
        }
        let gives_way = |pod: &Pod| {
            pod.node.is_some()
                && pod.info.priority < class.priority
                && pod.info.tier != Some(Tier::Base)
                && self.plans.managed.owns(pod)
        };
        let after_preemption = self.after_preemption.get_or_compute(&class.priority, || {
            let mut simulation = self.simulations.all[0].clone();
            for owner in self.plans.managed.iter() {
                let replicas = self.cluster.pods_of(owner).bound.iter();
                for replica in replicas.filter(|replica| gives_way(&replica.pod)) {
                    simulation.release(replica);
                }
            }
            (simulation, FitCache::default())
        });
        let (simulation, cache) = &*after_preemption;
        let request = FitRequest {
            min_free: MinFree::default(),
            surplus_node_selector: None,
            ..self.fit_request(plan, replica)
        };
        Fit::new(&self.cluster, simulation, cache, &request).total()
    }

    /// The lowest fit of any simulation, and that simulation.
    pub fn lowest_fit(&self, request: &FitRequest) -> (Fit, &Simulation) {
        let simulations = &self.simulations.all;
        let fit_in =
            |index| Fit::new(&self.cluster, &simulations[index], &self.caches[index], request);

        let mut lowest = fit_in(0);
        let mut lowest_index = 0;
        let mut accuracy =
            if self.simulations.estimated { Accuracy::Estimated } else { lowest.accuracy };
        for index in 1..simulations.len() {
            let fit = fit_in(index);
            accuracy = accuracy.max(fit.accuracy);
            if fit.total() != lowest.total() {
                accuracy = accuracy.max(Accuracy::LowestPossible);
            }
            if fit.total() < lowest.total() {
                lowest = fit;
                lowest_index = index;
            }
        }
        lowest.accuracy = accuracy;
        (lowest, &simulations[lowest_index])
    }
}

fn count_ready_nodes(snapshot: &Snapshot, include_tainted: bool) -> Option<u32> {
    let nodes = snapshot.nodes.iter().map(|entry| &entry.node);
    let mut schedulable = nodes.filter(|node| node.ready && !node.cordoned).peekable();
    schedulable.peek()?;
    let counted = schedulable.filter(|node| include_tainted || node.taints.is_empty());
    Some(saturating_count(counted.count()))
}
