//! A Function's next replica, as this cluster would admit it.

use std::sync::Arc;

use super::{devices, model::Cluster, quota_fit, quotas::unstated_request};
use crate::{
    fission::{Replica, Sibling},
    model::{Placement, PodInfo, Shared, Tier},
    plan::{Plan, Unknown},
};

impl Cluster {
    /// Why no Function has a known capacity.
    pub fn unknown_reason(&self) -> Option<Unknown> {
        if let Some(staleness) = self.snapshot.staleness {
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
        self.plans.check_class(plan, self.pods_of(&plan.owner))?;
        devices::check(self, plan)?;
        plan.replica.as_ref().map_err(Unknown::clone)
    }

    /// The replica, with what admission adds to its Pods.
    pub fn replica_info(&self, plan: &Plan, replica: &Replica) -> PodInfo {
        let pods = self.pods_of(&plan.owner).iter().map(Arc::as_ref);
        let sibling = Sibling::best(plan.deployment.as_deref(), pods);
        let mut info = replica.admitted(sibling, self.namespace(&plan.owner.namespace));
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

    /// Why the API server would not accept the replica.
    pub fn rejection(&self, plan: &Plan, replica: &Replica) -> Option<String> {
        if replica.rejection.is_some() {
            return replica.rejection.clone();
        }
        let pods = self.pods_of(&plan.owner).iter().map(Arc::as_ref);
        if let Some(namespace) = self.namespace(&plan.owner.namespace)
            && let Some(cause) = replica.rejection_by(namespace, plan.deployment.as_deref(), pods)
        {
            return Some(cause);
        }
        let quotas = quota_fit::covering(&self.snapshot, plan, &replica.info);
        let of_base = quotas.iter().filter(|covering| covering.only != Some(Tier::Surplus));
        let (_, demand) = unstated_request(of_base.map(|covering| covering.quota), &replica.spec)?;
        Some(format!("a ResourceQuota {demand}"))
    }
}
