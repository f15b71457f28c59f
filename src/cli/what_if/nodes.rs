//! Nodes that go, join or change.

use std::sync::Arc;

use serde_json::Value;

use super::{daemon_sets, draft::Draft, pods};
use crate::{
    cli::error::{Error, did_you_mean},
    manifests::{Manifest, Problem},
};
use autofission_core::{
    decide::Decisions,
    ledger::{Kind, Object},
    model::{Labels, Node, PODS, Pod},
};

/// The kubelet's default.
const MAX_PODS: i128 = 110;

pub fn remove(draft: &mut Draft, current: &Decisions, name: &str) -> Result<(), Error> {
    let nodes = &current.snapshot().nodes;
    let node_index = current.snapshot().position(name).ok_or_else(|| {
        let hint = did_you_mean(name, nodes.iter().map(|entry| &*entry.node.name));
        Error::Usage(format!("--without-node: there is no node {name}{hint}"))
    })?;
    draft.remove_node(name);
    for pod in nodes[node_index].pods.iter() {
        evict(draft, current, pod);
    }
    Ok(())
}

pub fn apply(draft: &mut Draft, current: &Decisions, manifest: &Manifest) -> Result<(), Problem> {
    let json = manifest.json("");
    let Object::Node(node) = manifest.decode(Kind::Node, &json)? else { return Ok(()) };
    let mut node = Arc::unwrap_or_clone(node);
    let snapshot = draft.snapshot();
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
        None => daemon_sets::copy_pods_to_new_node(draft, current.snapshot(), &node, manifest),
        Some(stored) => {
            for pod in stored.pods.iter() {
                let rules = &pod.info.placement.nodes;
                if pods::is_evicted(rules, &node) && !pods::is_evicted(rules, &stored.node) {
                    evict(draft, current, pod);
                }
            }
        }
    }
    draft.apply(Object::Node(Arc::new(node)));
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

fn evict(draft: &mut Draft, current: &Decisions, pod: &Pod) {
    if pod.movable && !pod.terminating {
        draft.create(pods::waiting(pod, current));
    } else {
        draft.delete(&pod.key);
    }
}
