//! How many replicas of one Function the nodes and the quotas hold.

use super::{
    model::Cluster,
    quota_fit::{QuotaFit, within_quotas},
    replicas,
};
use crate::{
    fission::MinFree,
    model::{PodInfo, Tier},
    plan::{Limit, Plan},
    scheduling::{Accuracy, FitRequest},
};

pub struct Capacity {
    pub replicas: u32,
    pub limit: Limit,
    /// What the nodes would hold without quotas.
    pub on_nodes: u32,
    /// Of `on_nodes`.
    pub accuracy: Accuracy,
    pub quotas: Vec<QuotaFit>,
}

impl Capacity {
    pub fn in_quotas(&self) -> u32 {
        self.quotas.iter().map(|quota| quota.count).min().unwrap_or(u32::MAX)
    }
}

impl Cluster {
    pub fn capacity(&self, plan: &Plan, replica: &PodInfo) -> Capacity {
        let floor = plan.function.floor();
        let request = self.fit_request(plan, replica);
        let fit = self.count(&request);
        let mut on_nodes = fit.total();
        // Base replicas may go on any node.
        if on_nodes < floor && request.surplus_node_selector.is_some() {
            let anywhere = self.count(&FitRequest { surplus_node_selector: None, ..request });
            on_nodes = on_nodes.max(anywhere.total().min(floor));
        }
        let mut quotas = self.quota_fits(plan, replica, self.pods_of(&plan.owner).iter());
        quotas.extend(self.exhausted_object_counts(plan));
        let (replicas, limit) = within_quotas(&quotas, on_nodes, fit.limiting_resource(replica));
        Capacity { replicas, limit, on_nodes, accuracy: fit.accuracy, quotas }
    }

    pub fn fit_request<'a>(&'a self, plan: &'a Plan, replica: &'a PodInfo) -> FitRequest<'a> {
        FitRequest {
            replica,
            owner: &plan.owner,
            deployment: plan.deployment.as_deref(),
            min_free: plan.policy.min_free,
            ignore_taints: self.plans.settings.include_tainted,
            surplus_node_selector: self.plans.surplus_node_selector(plan),
        }
    }

    /// Whether the Function's base replicas fit, at once or when others' surplus has given way.
    pub fn has_room_for_base(&self, plan: &Plan, replica: &PodInfo, capacity: &Capacity) -> bool {
        let floor = plan.function.floor();
        if capacity.replicas >= floor || !plan.is_enforced() {
            return capacity.replicas >= floor;
        }
        let class = plan.tiers.as_ref().map(|tiers| &tiers.base).filter(|class| class.preempts);
        let priority = class.map(|class| class.priority);
        let after =
            self.without_surplus.get_or_compute(&priority, || self.after_giving_way(priority));

        let anywhere = FitRequest {
            min_free: MinFree::default(),
            surplus_node_selector: None,
            ..self.fit_request(plan, replica)
        };
        let nodes_allow = capacity.on_nodes >= floor
            || (class.is_some() && after.count(&anywhere).total() >= floor);
        let freed = |fit: &QuotaFit| self.quotas.used(fit) - after.quotas.used(fit);
        nodes_allow && capacity.quotas.iter().all(|fit| fit.count_with(freed(fit)) >= floor)
    }

    /// A base replica preempts surplus replicas below its `priority`, and claims the quota of any.
    fn after_giving_way(&self, priority: Option<i32>) -> Self {
        let mut trial = self.trial();
        for plan in self.plans.all.iter().filter(|plan| plan.is_enforced()) {
            for replica in replicas::surplus(self, plan) {
                trial.quotas.refund(&replica.pod);
            }
            for replica in &self.pods_of(&plan.owner).bound {
                let info = &replica.pod.info;
                if Some(info.priority) < priority && info.tier != Some(Tier::Base) {
                    trial.remove(replica);
                }
            }
        }
        trial
    }
}
