//! The Pods of one node, and their running total.

use std::sync::Arc;

use crate::model::{Amounts, Pod};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodePods {
    pub requested: Amounts,
    /// Those that matter beyond their size: Functions' Pods, and Pods with host ports or
    /// anti-affinity. Most passes look at no others.
    pub indexed: Vec<Arc<Pod>>,
    /// All the others.
    plain: Vec<Arc<Pod>>,
}

impl NodePods {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.indexed.iter().chain(&self.plain)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.indexed.is_empty() && self.plain.is_empty()
    }

    pub(super) fn add(&mut self, pod: &Arc<Pod>) {
        self.requested.add(pod.amounts());
        let list = self.list_for(pod);
        // Sorted, so that nothing depends on the order of events.
        list.insert(list.partition_point(|other| other.key < pod.key), pod.clone());
    }

    pub(super) fn remove(&mut self, pod: &Arc<Pod>) {
        self.requested.subtract(pod.amounts());
        self.list_for(pod).retain(|other| !Arc::ptr_eq(other, pod));
    }

    fn list_for(&mut self, pod: &Pod) -> &mut Vec<Arc<Pod>> {
        let placement = &pod.info.placement;
        let plain =
            pod.owner.is_none() && placement.ports.is_empty() && placement.anti_affinity.is_empty();
        if plain { &mut self.plain } else { &mut self.indexed }
    }
}
