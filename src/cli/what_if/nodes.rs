//! Nodes that go, join or change.

use std::sync::Arc;

use serde_json::Value;

use super::{cluster::Cluster, daemon_sets, pods};
use crate::{
    cli::error::{Error, did_you_mean},
    manifests::{Manifest, Problem},
};
use autofission_core::{
    capacity::Evaluator,
    ledger::{Kind, Object},
    model::{Labels, Node, PODS, Pod},
};

/// The kubelet's default.
const MAX_PODS: i128 = 110;

pub fn remove(cluster: &mut Cluster, current: &Evaluator, name: &str) -> Result<(), Error> {
    let nodes = &current.snapshot().nodes;
    let node_index = current.snapshot().position(name).ok_or_else(|| {
        let hint = did_you_mean(name, nodes.iter().map(|entry| &*entry.node.name));
        Error::Usage(format!("--without-node: there is no node {name}{hint}"))
    })?;
    cluster.remove_node(name);
    for pod in nodes[node_index].pods.iter() {
        evict(cluster, current, pod);
    }
    Ok(())
}

pub fn apply(
    cluster: &mut Cluster,
    current: &Evaluator,
    manifest: &Manifest,
) -> Result<(), Problem> {
    let json = manifest.json("");
    let Object::Node(node) = manifest.decode(Kind::Node, &json)? else { return Ok(()) };
    let mut node = Arc::unwrap_or_clone(node);
    let snapshot = cluster.snapshot();
    let stored = snapshot.position(&node.name).map(|node_index| &snapshot.nodes[node_index]);
    if node.allocatable.is_empty() {
        let Some(stored) = stored else {
            return Err(manifest.problem("status", "it has no room: give it status.allocatable"));
        };
        node = edited(&stored.node, node, &json);
    } else {
        add_kubelet_defaults(&mut node, &json);
    }
    match stored {
        None => daemon_sets::copy_pods_to_new_node(cluster, current.snapshot(), &node, manifest),
        Some(stored) => {
            for pod in stored.pods.iter() {
                let rules = &pod.info.placement.nodes;
                if pods::is_evicted(rules, &node) && !pods::is_evicted(rules, &stored.node) {
                    evict(cluster, current, pod);
                }
            }
        }
    }
    cluster.apply(Object::Node(Arc::new(node)));
    Ok(())
}

/// A manifest without a status leaves what it does not mention.
fn edited(stored: &Node, applied: Node, json: &Value) -> Node {
    let mut node = stored.clone();
    node.labels = stored.labels.overlaid(&applied.labels);
    if json.pointer("/spec/taints").is_some() {
        node.taints = applied.taints;
    }
    if json.pointer("/spec/unschedulable").is_some() {
        node.cordoned = applied.cordoned;
    }
    node
}

fn add_kubelet_defaults(node: &mut Node, json: &Value) {
    node.ready |= json.pointer("/status/conditions/0").is_none();
    let defaults = Labels::from_iter([
        ("kubernetes.io/hostname".into(), node.name.clone()),
        ("kubernetes.io/os".into(), "linux".into()),
    ]);
    node.labels = defaults.overlaid(&node.labels);
    if node.allocatable.get(&PODS).is_none() {
        node.allocatable.set(&PODS, MAX_PODS);
    }
}

fn evict(cluster: &mut Cluster, current: &Evaluator, pod: &Pod) {
    if pod.movable && !pod.terminating {
        cluster.create(pods::waiting(pod, current));
    } else {
        cluster.delete(&pod.key);
    }
}
