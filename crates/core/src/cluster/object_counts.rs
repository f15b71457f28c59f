//! The quotas that stop Fission from making a Function's Deployment, Service or HPA.

use super::{model::Cluster, quota_fit::QuotaFit};
use crate::{model::Quantity, plan::Plan};

impl Cluster {
    /// A fit of 0 for each count that is used up, unless the Function has its objects already.
    pub fn exhausted_object_counts(&self, plan: &Plan) -> Vec<QuotaFit> {
        let mut fits = Vec::new();
        // A dump may have the Pods and leave out their Deployment.
        let has_pods = || self.pods_of(&plan.owner).iter().any(|pod| !pod.terminating);
        if plan.deployment.is_some() || has_pods() {
            return fits;
        }
        let cost = Quantity::from_units(1);
        for quota in self.snapshot.quotas.within(&plan.owner.namespace) {
            for item in quota.object_counts.iter().filter(|item| item.used + cost > item.hard) {
                fits.push(QuotaFit {
                    quota: quota.key.clone(),
                    item: item.name.clone(),
                    hard: item.hard,
                    used_by_others: item.used,
                    cost,
                    count: 0,
                    only: None,
                    exempt: 0,
                });
            }
        }
        fits
    }
}
