//! The Pods that DaemonSets would have on each node.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::{draft::Draft, notice::warn, pods};
use crate::manifests::Manifest;
use autofission_core::{
    ledger::{NodeEntry, Snapshot},
    model::{HashSet, Key, Name, Node, NodeRules, OwnerKind, Pod},
    plan::Plans,
};

/// Gives each node the Pod that the DaemonSet wants there. `rules` are those of its template, and
/// `stays` tells the Pods that need no replacing. Returns how many Pods a quota refuses.
pub fn roll_out(
    draft: &mut Draft,
    plans: &Arc<Plans>,
    rules: &NodeRules,
    own_pods: &[Arc<Pod>],
    stays: impl Fn(&Pod) -> bool,
    new_pod: &Pod,
) -> usize {
    let mut served = HashSet::default();
    let before = draft.snapshot();
    for pod in own_pods {
        let node_index = pod.node.as_ref().and_then(|node| before.position(node));
        let node = node_index.map(|node_index| &*before.nodes[node_index].node);
        match node {
            Some(node) if stays(pod) && rules.selects(node) && !pods::is_evicted(rules, node) => {
                served.insert(node.name.clone());
            }
            _ => draft.delete(&pod.key),
        }
    }
    let cluster = draft.cluster(plans);
    let all: Vec<_> = (0..cluster.node_count()).collect();
    let fitting: HashSet<_> = cluster.nodes_that_fit(&new_pod.info, &all).into_iter().collect();
    let mut refused = 0;
    for (node_index, NodeEntry { node, .. }) in cluster.snapshot.nodes.iter().enumerate() {
        if served.contains(&node.name) || !wants(rules, node) {
            continue;
        }
        if draft.quotas_admit(new_pod) {
            draft.create(pod_for(&node.name, new_pod, fitting.contains(&node_index)));
        } else {
            refused += 1;
        }
    }
    refused
}

/// For DaemonSets that are known only by their Pods, as in a dump that leaves them out. The
/// verdict itself counts the Pods of the others.
pub fn copy_pods_to_new_node(
    draft: &mut Draft,
    before: &Snapshot,
    node: &Node,
    manifest: &Manifest,
) {
    let mut by_daemon_set = BTreeMap::<_, Vec<_>>::new();
    for pod in before.pods().filter(|pod| pod.is_running()) {
        if let Some(owner) = &pod.info.workload
            && owner.kind == OwnerKind::DaemonSet
        {
            let name = if owner.name.is_empty() { &*pod.key.name } else { &*owner.name };
            by_daemon_set.entry(Key::new(&pod.key.namespace, name)).or_default().push(pod);
        }
    }
    by_daemon_set.retain(|key, _| before.catalog.daemon_sets.get(key).is_none());
    for (key, siblings) in by_daemon_set {
        // The controller has replaced the template's node affinity with the name of one node.
        let mut rules = NodeRules::clone(&siblings[0].info.placement.nodes);
        rules.affinity = None;
        if !wants(&rules, node) {
            continue;
        }
        if !is_like_its_hosts(before, &rules, &siblings, node) {
            let message = format!(
                "it is given no Pod of DaemonSet {key}, which runs on some nodes only. Add \
                 daemonsets to the dump, or the right to list them"
            );
            warn(manifest, "metadata", &message);
            continue;
        }
        let key = Key::new(&key.namespace, &format!("{}/{}", key.name, node.name));
        let pod = Pod { key, node: Some(node.name.clone()), ..Pod::clone(siblings[0]) };
        if draft.quotas_admit(&pod) {
            draft.create(pod);
        }
    }
}

/// Whether the node has a label that sets the nodes with these Pods apart from the others that
/// `rules` allow, if there are others.
fn is_like_its_hosts(
    snapshot: &Snapshot,
    rules: &NodeRules,
    pods: &[&Arc<Pod>],
    node: &Node,
) -> bool {
    let host_names: HashSet<_> = pods.iter().filter_map(|pod| pod.node.as_ref()).collect();
    let nodes = snapshot.nodes.iter().map(|entry| &*entry.node);
    let allowed = nodes.filter(|node| node.ready && wants(rules, node));
    let (hosts, others): (Vec<_>, Vec<_>) =
        allowed.partition(|node| host_names.contains(&node.name));
    if others.is_empty() {
        return true;
    }
    node.labels.iter().any(|(key, value)| {
        let has_label = |other: &&Node| other.labels.get(key) == Some(value);
        hosts.iter().any(has_label) && !others.iter().any(has_label)
    })
}

fn wants(rules: &NodeRules, node: &Node) -> bool {
    rules.selects(node) && rules.tolerates_taints_of(node)
}

/// Bound if it fits, and else waiting for that node.
fn pod_for(node: &Name, new_pod: &Pod, fits: bool) -> Pod {
    let key = Key::new(&new_pod.key.namespace, &format!("{}/{node}", new_pod.key.name));
    let pod = Pod { key, movable: false, ..new_pod.clone() };
    if fits && !pod.is_gated() {
        return pods::bound(&pod, node);
    }
    let field = json!({"key": "metadata.name", "operator": "In", "values": [&**node]});
    let mut rules = NodeRules::clone(&pod.info.placement.nodes);
    rules.affinity =
        serde_json::from_value(json!({"nodeSelectorTerms": [{"matchFields": [field]}]})).ok();
    pods::with_rules(&pod, rules)
}
