//! Which Pods are a workload's. A selector does not say, since selectors may overlap.

use std::sync::Arc;

use super::{
    stored::Stored,
    workload::{Workload, WorkloadKind},
};
use autofission_core::{
    ledger::Snapshot,
    model::{LabelSelector, OwnerKind, Pod, WorkloadRef},
};

/// Without those that are terminating.
pub fn pods_of(snapshot: &Snapshot, stored: &Stored, workload: &Workload) -> Vec<Arc<Pod>> {
    let mut owned = Vec::new();
    let mut selected = Vec::new();
    for pod in snapshot.pods() {
        if pod.key.namespace != workload.key.namespace || pod.terminating {
            continue;
        }
        let named_owner = pod.info.workload.as_ref().filter(|owner| !owner.name.is_empty());
        match named_owner {
            Some(owner) if is_named_by(workload, owner) => owned.push(pod.clone()),
            None if selects(workload, pod) => selected.push(pod.clone()),
            _ => {}
        }
    }
    // A handwritten dump may leave the owners out. One that has them has them all.
    if owned.is_empty() {
        selected.retain(|pod| is_likely_owner(stored, workload, pod));
        return selected;
    }
    owned
}

/// What its Pods name as their controller.
pub fn reference(workload: &Workload) -> Option<WorkloadRef> {
    let name = &workload.key.name;
    let kind = owner_kind(workload.kind)?;
    if workload.kind == WorkloadKind::Deployment {
        return Some(WorkloadRef { kind, name: format!("{name}-new").as_str().into() });
    }
    Some(WorkloadRef { kind, name: (**name).into() })
}

fn owner_kind(kind: WorkloadKind) -> Option<OwnerKind> {
    match kind {
        WorkloadKind::Pod => None,
        WorkloadKind::Deployment | WorkloadKind::ReplicaSet => Some(OwnerKind::ReplicaSet),
        WorkloadKind::StatefulSet => Some(OwnerKind::StatefulSet),
        WorkloadKind::DaemonSet => Some(OwnerKind::DaemonSet),
        WorkloadKind::ReplicationController => Some(OwnerKind::ReplicationController),
        WorkloadKind::Job => Some(OwnerKind::Job),
    }
}

fn is_named_by(workload: &Workload, owner: &WorkloadRef) -> bool {
    let mut name = &*owner.name;
    // A Deployment names each of its ReplicaSets `NAME-HASH`.
    if workload.kind == WorkloadKind::Deployment {
        name = name.rsplit_once('-').map_or(name, |(deployment, _)| deployment);
    }
    owner_kind(workload.kind) == Some(owner.kind) && *name == *workload.key.name
}

fn selects(workload: &Workload, pod: &Pod) -> bool {
    workload.selector != LabelSelector::default() && workload.selector.matches(&pod.info.labels)
}

/// For a Pod that the workload selects, and that names no owner.
fn is_likely_owner(stored: &Stored, workload: &Workload, pod: &Pod) -> bool {
    let namesake = stored.namesake(workload);
    let likeness = |candidate: &Workload| {
        let is_prefix = pod.key.name.starts_with(&format!("{}-", candidate.key.name));
        let prefix_length = if is_prefix { candidate.key.name.len() } else { 0 };
        let labels = &candidate.template.labels;
        let shared_labels =
            if pod.info.labels.includes(labels) { labels.iter().count() } else { 0 };
        (prefix_length, shared_labels)
    };
    let own_likeness = likeness(namesake.unwrap_or(workload));
    let is_new_and_unrelated = namesake.is_none() && own_likeness.0 == 0;
    if is_new_and_unrelated && pod.info.workload.is_none() {
        return false;
    }
    !stored.neighbours(workload).any(|other| selects(other, pod) && likeness(other) > own_likeness)
}
