//! The room that surplus replicas have borrowed, beside that which nobody uses.

use std::collections::BTreeMap;

use super::{model::Cluster, replicas};
use crate::model::{Amounts, Name, Node};

/// Over the nodes that are Ready and uncordoned.
#[derive(Debug, Default)]
pub struct ClusterRoom {
    pub borrowed: Amounts,
    pub free: Amounts,
    /// `borrowed`, for each namespace that has a managed Function.
    pub by_namespace: BTreeMap<Name, Amounts>,
}

impl Cluster {
    pub fn borrowed_and_free(&self) -> ClusterRoom {
        let is_schedulable = |node: &Node| node.ready && !node.cordoned;
        let mut room = ClusterRoom::default();
        for entry in self.snapshot.nodes.iter().filter(|entry| is_schedulable(&entry.node)) {
            for (resource, allocatable) in entry.node.allocatable.iter() {
                // One node's overcommitment takes nothing from another.
                let free = (allocatable - entry.pods.requested.of(resource)).max(0);
                room.free.set(resource, room.free.of(resource) + free);
            }
        }
        for plan in self.plans.all.iter().filter(|plan| plan.is_enforced()) {
            let of_namespace =
                room.by_namespace.entry(plan.function.key.namespace.clone()).or_default();
            for replica in replicas::surplus(self, plan) {
                if is_schedulable(self.node(replica.node_index)) {
                    room.borrowed.add(replica.pod.amounts());
                    of_namespace.add(replica.pod.amounts());
                }
            }
        }
        room
    }
}
