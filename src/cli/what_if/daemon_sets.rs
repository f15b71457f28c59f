//! The Pods that DaemonSets would have on each node.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::{cluster::Cluster, notice::warn, pods};
use crate::manifests::Manifest;
use autofission_core::{
    ledger::{NodeEntry, Snapshot},
    model::{HashSet, Key, Node, NodeRules, OwnerKind, Pod},
};

/// Gives each node the Pod that the DaemonSet wants there. `rules` are those of its template, and
/// `stays` tells the Pods that need no replacing. Returns how many Pods a quota refuses.
pub fn roll_out(
    cluster: &mut Cluster,
    rules: &NodeRules,
    own_pods: &[Arc<Pod>],
    stays: impl Fn(&Pod) -> bool,
    new_pod: &Pod,
) -> usize {
    let mut served = HashSet::default();
    let before = cluster.snapshot();
    for pod in own_pods {
        let node_index = pod.node.as_ref().and_then(|node| before.position(node));
        let node = node_index.map(|node_index| &*before.nodes[node_index].node);
        match node {
            Some(node) if stays(pod) && rules.selects(node) && !pods::is_evicted(rules, node) => {
                served.insert(node.name.clone());
            }
            _ => cluster.delete(&pod.key),
        }
    }
    let mut refused = 0;
    for entry in &cluster.snapshot().nodes {
        let node = &entry.node;
        if served.contains(&node.name) || !wants(rules, node) {
            continue;
        }
        if cluster.quotas_admit(new_pod) {
            cluster.create(pod_for(entry, new_pod));
        } else {
            refused += 1;
        }
    }
    refused
}

/// For DaemonSets that are known only by their Pods, as in a dump that leaves them out. The
/// verdict itself counts the Pods of the others.
pub fn copy_pods_to_new_node(
    cluster: &mut Cluster,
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
        if cluster.quotas_admit(&pod) {
            cluster.create(pod);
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

/// Bound if it plainly fits, and else waiting for that node.
fn pod_for(entry: &NodeEntry, new_pod: &Pod) -> Pod {
    let node = &entry.node.name;
    let key = Key::new(&new_pod.key.namespace, &format!("{}/{node}", new_pod.key.name));
    let pod = Pod { key, movable: false, ..new_pod.clone() };
    let placement = &pod.info.placement;
    let minds_others = !placement.ports.is_empty()
        || !placement.affinity.is_empty()
        || !placement.anti_affinity.is_empty();
    if !minds_others && !pod.is_gated() && pods::room_on(entry, &pod, |_| false) > 0 {
        return pods::bound(&pod, node);
    }
    let field = json!({"key": "metadata.name", "operator": "In", "values": [&**node]});
    let mut rules = NodeRules::clone(&placement.nodes);
    rules.affinity =
        serde_json::from_value(json!({"nodeSelectorTerms": [{"matchFields": [field]}]})).ok();
    pods::with_rules(&pod, rules)
}
