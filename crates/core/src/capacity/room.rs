//! The room that surplus replicas have borrowed, beside that which nobody uses.

use super::{evaluator::Evaluator, plan::Plan};
use crate::{
    model::{Amounts, Node, Tier},
    scheduling::BoundPod,
};

/// Over the nodes that are Ready and uncordoned.
#[derive(Debug, Default)]
pub struct ClusterRoom {
    pub borrowed: Amounts,
    pub free: Amounts,
}

impl Evaluator {
    pub fn room(&self) -> ClusterRoom {
        let is_schedulable = |node: &Node| node.ready && !node.cordoned;
        let mut room = ClusterRoom::default();
        for entry in self.snapshot().nodes.iter().filter(|entry| is_schedulable(&entry.node)) {
            for (resource, allocatable) in entry.node.allocatable.iter() {
                // One node's overcommitment takes nothing from another.
                let free = (allocatable - entry.pods.requested.of(resource)).max(0);
                room.free.set(resource, room.free.of(resource) + free);
            }
        }
        for plan in self.plans.all.iter().filter(|plan| plan.is_enforced()) {
            for replica in self.surplus_replicas(plan) {
                if is_schedulable(self.state.cluster.node(replica.node_index)) {
                    room.borrowed.add(replica.pod.amounts());
                }
            }
        }
        room
    }

    /// The running ones. Of those without a tier, the oldest stand in for missing base replicas.
    fn surplus_replicas(&self, plan: &Plan) -> Vec<&BoundPod> {
        let mut missing_base = plan.function.floor() as usize;
        let mut surplus = Vec::new();
        let mut untiered = Vec::new();
        for replica in &self.state.cluster.pods_of(&plan.owner).bound {
            if replica.pod.terminating {
                continue;
            }
            match plan.tier_of(&replica.pod) {
                Some(Tier::Base) => missing_base = missing_base.saturating_sub(1),
                Some(Tier::Surplus) => surplus.push(replica),
                None => untiered.push(replica),
            }
        }
        untiered.sort_by_key(|replica| replica.pod.created);
        surplus.extend(untiered.into_iter().skip(missing_base));
        surplus
    }
}
