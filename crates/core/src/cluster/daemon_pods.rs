//! The Pods that DaemonSets are about to create, as on a node that has just joined.

use std::sync::Arc;

use super::model::Cluster;
use crate::{
    fission::{Origins, Replica},
    ledger::{NodeEntry, Snapshot},
    model::{DaemonSet, HashSet, Key, Name, NodeRules, Pod, PodInfo, PodUsage, Shared, Side},
    plan::Plans,
};

impl Cluster {
    /// Gives each its room, if that is free. Room that replicas hold is taken only by a Pod that
    /// exists: something that is not modelled may keep this one from ever being created.
    pub fn place_missing_daemon_pods(&mut self) {
        let plans = self.plans.clone();
        for daemon_set in plans.catalog.daemon_sets.iter().filter(|each| !each.terminating) {
            let mut nodes = nodes_without_pod(&self.snapshot, daemon_set);
            if nodes.is_empty() {
                continue;
            }
            let Some(info) = next_pod(&self.snapshot, &plans, daemon_set) else { continue };
            nodes.truncate(self.quotas.room_for(&info) as usize);
            let pod = Pod::to_be_created(Key::default(), None, info);
            for node_index in self.nodes_that_fit(&pod.info, &nodes) {
                let Key { namespace, name } = &daemon_set.key;
                let key = Key::new(namespace, &format!("{name}/{}", self.node(node_index).name));
                self.place(&Arc::new(Pod { key, ..pod.clone() }), node_index);
            }
        }
    }
}

/// The Ready nodes on which the controller wants a Pod, and has made none.
pub fn nodes_without_pod(snapshot: &Snapshot, daemon_set: &DaemonSet) -> Vec<usize> {
    // The controller goes by the template, before admission has added to it.
    let rules = NodeRules::new(&daemon_set.template.spec);
    let identity = identity(daemon_set);
    let mut nodes = Vec::new();
    for (node_index, NodeEntry { node, pods }) in snapshot.nodes.iter().enumerate() {
        if node.ready
            && !pods.has_pod_of_daemon_set(&identity)
            && rules.selects(node)
            && rules.tolerates_taints_of(node)
            && !pods.iter().any(|pod| daemon_set.owns(pod))
        {
            nodes.push(node_index);
        }
    }
    if !nodes.is_empty() {
        let unbound = snapshot.unbound.within(&daemon_set.key.namespace);
        let own = unbound.filter(|pod| daemon_set.owns(pod));
        let awaited: HashSet<_> = own.filter_map(|pod| target_node(pod)).collect();
        nodes.retain(|node_index| !awaited.contains(&snapshot.nodes[*node_index].node.name));
    }
    nodes
}

fn identity(daemon_set: &DaemonSet) -> (Name, Name) {
    (daemon_set.key.namespace.clone(), Name::from(&*daemon_set.key.name))
}

fn target_node(pod: &Pod) -> Option<&Name> {
    pod.info.placement.nodes.affinity.as_ref()?.only_node()
}

/// As large as a running sibling, which shows what admission injects. `None` if it would be
/// rejected, or would wait at a gate.
pub fn next_pod(snapshot: &Snapshot, plans: &Plans, daemon_set: &DaemonSet) -> Option<PodInfo> {
    let namespace = &daemon_set.key.namespace;
    let template = daemon_set.template.clone();
    let Replica { spec, mut info, rejection, .. } =
        Replica::new(namespace.clone(), template, Origins::default(), &plans.defaults(namespace));
    if rejection.is_some() || !spec.scheduling_gates.is_empty() {
        return None;
    }
    let identity = identity(daemon_set);
    if daemon_set.rolled_out
        && let Some(host) =
            snapshot.nodes.iter().find(|each| each.pods.has_pod_of_daemon_set(&identity))
        && let Some(sibling) = host.pods.iter().find(|pod| daemon_set.owns(pod))
    {
        let mut effective = info.usage.effective.clone();
        for side in Side::BOTH {
            effective.side_mut(side).raise(sibling.info.usage.effective.side(side));
        }
        info.usage = Shared::new(PodUsage::new(&spec, effective));
    }
    Some(info)
}
