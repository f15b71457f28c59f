//! The Pods of one node, and their running total.

use std::sync::Arc;

use crate::model::{Amounts, Name, OwnerKind, Pod};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodePods {
    pub requested: Amounts,
    /// The CPU and memory that scores add for containers without a request.
    pub unstated: [i64; 2],
    /// Most passes look at no others.
    pub of_functions: Vec<Arc<Pod>>,
    /// Other Pods with host ports, volumes or anti-affinity.
    with_rules: Vec<Arc<Pod>>,
    /// All the others.
    plain: Vec<Arc<Pod>>,
    /// For each Pod of a DaemonSet, the DaemonSet's namespace and name. Sorted.
    daemon_sets: Vec<(Name, Name)>,
}

impl NodePods {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.indexed().chain(&self.plain)
    }

    /// Those that matter beyond their size.
    pub fn indexed(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.of_functions.iter().chain(&self.with_rules)
    }

    /// Whether a Pod here names this DaemonSet as its controller. It reads no Pod, so it is quick.
    pub fn has_pod_of_daemon_set(&self, namespace_and_name: &(Name, Name)) -> bool {
        self.daemon_sets.contains(namespace_and_name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(super) fn add(&mut self, pod: &Arc<Pod>) {
        self.requested.add(pod.amounts());
        for (total, amount) in self.unstated.iter_mut().zip(pod.info.usage.unstated) {
            *total += amount;
        }
        if let Some(daemon_set) = daemon_set_of(pod) {
            let position = self.daemon_sets.partition_point(|other| *other < daemon_set);
            self.daemon_sets.insert(position, daemon_set);
        }
        let list = self.list_for(pod);
        // Sorted, so that nothing depends on the order of events.
        list.insert(list.partition_point(|other| other.key < pod.key), pod.clone());
    }

    pub(super) fn remove(&mut self, pod: &Arc<Pod>) {
        self.requested.subtract(pod.amounts());
        for (total, amount) in self.unstated.iter_mut().zip(pod.info.usage.unstated) {
            *total -= amount;
        }
        if let Some(daemon_set) = daemon_set_of(pod)
            && let Ok(position) = self.daemon_sets.binary_search(&daemon_set)
        {
            self.daemon_sets.remove(position);
        }
        self.list_for(pod).retain(|other| !Arc::ptr_eq(other, pod));
    }

    fn list_for(&mut self, pod: &Pod) -> &mut Vec<Arc<Pod>> {
        if pod.owner.is_some() {
            return &mut self.of_functions;
        }
        let placement = &pod.info.placement;
        let plain = placement.ports.is_empty()
            && placement.volumes.is_empty()
            && placement.anti_affinity.is_empty();
        if plain { &mut self.plain } else { &mut self.with_rules }
    }
}

fn daemon_set_of(pod: &Pod) -> Option<(Name, Name)> {
    let workload = pod.info.workload.as_ref()?;
    let is_daemon = workload.kind == OwnerKind::DaemonSet;
    is_daemon.then(|| (pod.key.namespace.clone(), workload.name.clone()))
}
