//! Which tier a Pod gets, and whether a drain.
//!
//! The ReplicaSet controller learns of a change at the same moment as the ledger, and can create a
//! Pod before the ledger has it. So a review waits where the ledger cannot explain the creation.

use std::{sync::Arc, time::Duration};

use json_patch::PatchOperation;

use super::{
    base_admissions::{BASE_DELETION_COST, BaseAdmissions},
    ending::Ending,
    patch::{PodPatch, SAFE_TO_EVICT},
    review::PodReview,
};
use crate::{
    drain::{self, DrainFailures},
    ledger::{Kind, Ledger},
    model::{
        DRAIN_CONTAINER, Deployment, Name, OwnerReference, REFUSED, TIER_LABEL, TargetPort, Tier,
        limits::shortened, owner,
    },
    plan::{CannotGiveWay, Plan, Plans},
};

/// Far longer than a watch takes, and well within the webhook's timeout.
const MAX_WAIT: Duration = Duration::from_millis(500);
/// A ReplicaSet tries about ten times in this while.
const TRIAL_WITHOUT_DRAIN: Duration = Duration::from_secs(3);

/// What a review may read, and its memory.
pub struct LedgerView<'a> {
    /// Those of the latest pass, which may be older than the ledger.
    pub plans: &'a Plans,
    pub ledger: &'a Ledger,
    pub admissions: &'a mut BaseAdmissions,
    pub drain_failures: &'a mut DrainFailures,
}

/// Durations since the same fixed moment.
#[derive(Clone, Copy)]
pub struct Patience {
    pub received: Duration,
    pub now: Duration,
}

#[derive(Debug, PartialEq)]
pub enum PodAnswer {
    Admit(Vec<PatchOperation>),
    /// Ask again in a moment.
    WaitForLedger,
}

/// The ledger may be behind.
pub(in crate::admission) struct Unexplained;

/// A Pod of a managed Function's own ReplicaSet.
struct Replica<'a> {
    plan: Arc<Plan>,
    deployment: &'a Deployment,
    set_uid: &'a Name,
}

impl LedgerView<'_> {
    /// That of the Function with this uid, if it is managed and its workload is in the namespace.
    pub(in crate::admission) fn managed_plan(
        &self,
        uid: &Name,
        namespace: &Name,
    ) -> Result<Option<Arc<Plan>>, Unexplained> {
        let (plans, catalog) = (self.plans, self.ledger.catalog());
        let function = catalog.functions.iter().find(|function| function.uid == *uid);
        let function = function.ok_or(Unexplained)?;
        if function.terminating || !plans.settings.opt_in.includes(function) {
            return Ok(None);
        }
        let environment = catalog.environments.get(&function.environment_key());
        let plan = match plans.get(&function.key) {
            Some(plan)
                if plan.function == *function && plan.environment.as_ref() == environment =>
            {
                plan.clone()
            }
            _ => Arc::new(plans.plan(function.clone(), environment.cloned())),
        };
        Ok((plan.is_enforced() && plan.owner.namespace == *namespace).then_some(plan))
    }
}

impl Replica<'_> {
    /// A denial may be for any of our changes. The drain goes first, and if that has not helped, so
    /// do all the others. Beyond the Function's own `MaxScale`, a replica with no tier is worse than none.
    fn denial_to_avoid(&self, view: &mut LedgerView, now: Duration) -> Option<&Name> {
        let denial = self.deployment.denial()?;
        view.drain_failures.observe_deployment(self.deployment, now);
        let without_drain = view.drain_failures.get(&self.plan.owner, now);
        let has_lasted =
            without_drain.is_some_and(|failure| now >= failure.time + TRIAL_WITHOUT_DRAIN);
        let siblings = view.ledger.pods_of_replica_set(self.set_uid).iter();
        let live = siblings.filter(|pod| !pod.terminating).count();
        let is_ours = has_lasted || self.deployment.denial_of_class().is_some();
        (is_ours && live < self.plan.function.own_max_scale() as usize).then_some(denial)
    }

    fn lacks_surplus_class(&self) -> bool {
        let cause = self.plan.tiers.as_ref().and_then(|tiers| tiers.cannot_give_way.as_ref());
        matches!(cause, Some(CannotGiveWay::MissingClass(_)))
    }
}

impl PodReview {
    pub fn judge(&self, view: &mut LedgerView, patience: Patience) -> PodAnswer {
        let settings = &view.plans.settings.tiers;
        let catalog = view.ledger.catalog();
        if !settings.are_enabled() {
            return PodAnswer::Admit(Vec::new());
        }
        let mut patch = PodPatch::new(self, settings, catalog);
        if self.is_probe() {
            patch.set_tier_label(Tier::Surplus);
            patch.make_surplus(false);
            let grace = self.spec.grace().min(settings.max_surplus_grace.into());
            patch.set_ending(grace, Ending::Unchanged);
            return PodAnswer::Admit(patch.into_operations());
        }
        view.admissions.expire(patience.now);

        let mut replica = None;
        if let Some(replica_set) = self.replica_set() {
            match self.find_replica(replica_set, view) {
                Ok(found) => replica = found,
                Err(Unexplained) => {
                    if self.keeps_waiting(&replica_set.uid, view.admissions, patience) {
                        return PodAnswer::WaitForLedger;
                    }
                }
            }
        }
        let Some(replica) = replica else {
            patch.leave_runtime_class();
            // A controller's selector may need the label, and would then create Pods for ever.
            if !self.has_controller() {
                patch.remove_tier_label();
            }
            return PodAnswer::Admit(patch.into_operations());
        };

        if let Some(denial) = replica.denial_to_avoid(view, patience.now) {
            patch.annotate(REFUSED, &shortened(denial, 500));
            return PodAnswer::Admit(patch.into_operations());
        }
        let Ok(ending) = self.choose_ending(&replica, view, patience) else {
            return PodAnswer::WaitForLedger;
        };
        let Ok(tier) = self.choose_tier(&replica, view, patience) else {
            return PodAnswer::WaitForLedger;
        };
        if tier == Tier::Surplus && replica.lacks_surplus_class() {
            return PodAnswer::Admit(Vec::new());
        }
        if replica.deployment.selector.find(TIER_LABEL).is_none() {
            patch.set_tier_label(tier);
        }
        let Plan { function, policy, .. } = &*replica.plan;
        match tier {
            Tier::Base => {
                patch.make_base(self.admit_as_base(replica.set_uid, view.admissions, patience.now));
            }
            Tier::Surplus => patch.make_surplus(policy.burst > 0),
        }
        if tier == Tier::Surplus && !policy.min_free.is_zero() {
            patch.prefer_emptiest_node();
        }
        patch.set_ending(settings.grace(self.spec.grace(), tier, function, policy), ending);
        PodAnswer::Admit(patch.into_operations())
    }

    fn find_replica<'a>(
        &self,
        replica_set: &'a OwnerReference,
        view: &LedgerView<'a>,
    ) -> Result<Option<Replica<'a>>, Unexplained> {
        let Some(uid) = owner(&self.metadata.labels) else { return Ok(None) };
        let Some(plan) = view.managed_plan(&uid, &self.metadata.namespace)? else {
            return Ok(None);
        };
        let deployment = view.ledger.catalog().deployment_of(&plan.owner).ok_or(Unexplained)?;
        if !deployment.owns_replica_set(&replica_set.name) {
            return Ok(None);
        }
        Ok(Some(Replica { plan, deployment, set_uid: &replica_set.uid }))
    }

    fn choose_ending<'a>(
        &self,
        Replica { plan, deployment, set_uid }: &Replica,
        view: &mut LedgerView<'a>,
        patience: Patience,
    ) -> Result<Ending<'a>, Unexplained> {
        let Some(image) = &view.plans.settings.tiers.drain_image else {
            return Ok(Ending::Unchanged);
        };
        // It is reviewed for the second time.
        if self.slim_spec.has_drain() && !deployment.template.spec.has_drain() {
            return Ok(Ending::Unchanged);
        }
        view.drain_failures.observe_deployment(deployment, patience.now);
        let catalog = view.ledger.catalog();
        // What cannot be read may keep the router from the drain.
        let is_blind = catalog.unreadable.iter().copied().any(Kind::is_for_drains);
        let may_drain = plan.drain == Some(Ok(()))
            && !is_blind
            && view.drain_failures.get(&plan.owner, patience.now).is_none()
            && !self.spec.volumes.iter().any(|volume| volume.name == DRAIN_CONTAINER);
        // An earlier webhook may have changed what the template showed.
        if may_drain && let Ok(runtime) = drain::check_spec(&self.slim_spec) {
            let mut services = catalog.services_of(&plan.owner);
            if services.all(|(_, route)| route.target == TargetPort::Name) {
                return Ok(Ending::Drain { runtime, image });
            }
            // A drain that requests pass by is worse than a sleep. The patch may be on its way.
            if self.keeps_waiting(set_uid, view.admissions, patience) {
                return Err(Unexplained);
            }
        }
        let main = plan.derived.as_ref().map(|derived| &*derived.main);
        let runtime = self.spec.containers.iter().position(|each| Some(&*each.name) == main);
        Ok(runtime.map_or(Ending::Unchanged, |runtime| Ending::Sleep { runtime }))
    }

    fn choose_tier(
        &self,
        replica: &Replica,
        view: &mut LedgerView,
        patience: Patience,
    ) -> Result<Tier, Unexplained> {
        let Replica { plan, deployment, set_uid: replica_set } = replica;
        let mut live = Vec::new();
        for pod in view.ledger.pods_of_replica_set(replica_set) {
            // A list brings Pods that no watch has announced.
            view.admissions.confirm(pod);
            if !pod.terminating && plan.owner.owns(pod) {
                live.push(pod);
            }
        }
        if self.earlier_admission(replica_set, view.admissions).is_some() {
            return Ok(Tier::Base);
        }
        // It is reviewed for the second time, and is in the surplus class already.
        if Tier::from_labels(&self.metadata.labels) == Some(Tier::Surplus)
            && self.annotation(SAFE_TO_EVICT).is_some()
            && deployment.template.labels.find(TIER_LABEL).is_none()
        {
            return Ok(Tier::Surplus);
        }

        let base = plan.base_replicas(live.iter().copied()).len();
        let missing_base = (plan.function.floor() as usize).saturating_sub(base);
        if missing_base > 0 && deployment.refusal.is_some() && !self.dry_run {
            // Its Pods are being refused, so one that does not appear at once never will.
            if let Some(until) = patience.now.checked_sub(MAX_WAIT) {
                view.admissions.forget(replica_set, until);
            }
            if view.admissions.count(replica_set) >= missing_base && !patience.has_run_out() {
                return Err(Unexplained);
            }
        }
        let unconfirmed = view.admissions.count(replica_set);
        if unconfirmed < missing_base {
            return Ok(Tier::Base);
        }
        // Then a Pod has gone, perhaps a base replica, or the Deployment has been scaled up.
        let seems_full = live.len() + unconfirmed >= deployment.replicas as usize;
        if (missing_base > 0 || seems_full)
            && self.keeps_waiting(replica_set, view.admissions, patience)
        {
            return Err(Unexplained);
        }
        Ok(Tier::Surplus)
    }

    /// The `pod-deletion-cost` of a Pod that is reviewed for the second time.
    fn earlier_admission(&self, replica_set: &Name, admissions: &BaseAdmissions) -> Option<i32> {
        self.deletion_cost().filter(|cost| admissions.contains(replica_set, *cost))
    }

    /// Returns the Pod's `pod-deletion-cost`.
    fn admit_as_base(
        &self,
        replica_set: &Name,
        admissions: &mut BaseAdmissions,
        now: Duration,
    ) -> i32 {
        if self.dry_run {
            return self.deletion_cost().unwrap_or(0).max(BASE_DELETION_COST);
        }
        match self.earlier_admission(replica_set, admissions) {
            Some(deletion_cost) => deletion_cost,
            None => admissions.admit(replica_set, now),
        }
    }

    /// After one review has waited in vain, the ReplicaSet's next ones are spared that for a while.
    fn keeps_waiting(
        &self,
        replica_set: &Name,
        admissions: &mut BaseAdmissions,
        patience: Patience,
    ) -> bool {
        if self.dry_run || admissions.has_timed_out(replica_set) {
            return false;
        }
        if patience.has_run_out() {
            admissions.record_timeout(replica_set, patience.now);
            return false;
        }
        true
    }
}

impl Patience {
    pub(in crate::admission) fn has_run_out(self) -> bool {
        self.now >= self.received + MAX_WAIT
    }
}
