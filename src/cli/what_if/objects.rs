//! The manifests that are neither Nodes nor workloads.

use std::{ops::RangeInclusive, sync::Arc};

use serde_json::{Value, json};

use super::{
    draft::Draft,
    notice::{partial_patch, warn},
    workload::{MAX_REPLICAS, Workload},
};
use crate::manifests::{Manifest, Problem};
use autofission_core::{
    decide::Decisions,
    fission::Function,
    ledger::{Kind, Object, Snapshot},
};

pub fn apply(
    draft: &mut Draft,
    current: &Decisions,
    manifest: &Manifest,
    namespace: &str,
) -> Result<(), Problem> {
    let mut json = manifest.json(namespace);
    let Some(kind) = manifest.kind else { return skip(manifest, &json) };
    // An exported quota still has the old limits there, which would beat an edited spec.
    if kind == Kind::Quota
        && json.pointer("/spec/hard").is_some()
        && let Some(enforced) = json.pointer_mut("/status/hard")
    {
        *enforced = json!({});
    }
    let mut object = manifest.decode(kind, &json)?;
    if let Some(field) = field_of_stored_namesake(current.snapshot(), &object)
        && json["spec"][field].is_null()
    {
        return Err(partial_patch(manifest, &format!("spec.{field}")));
    }
    // An update keeps the uid, and so the Function's Pods.
    if let Object::Function(function) = &mut object
        && let Some(stored) = current.plans.catalog.functions.get(&function.key)
    {
        let uid = stored.uid.clone();
        *function = Arc::new(Function { uid, ..Function::clone(function) });
    }
    draft.apply(object);
    Ok(())
}

/// The replicas that an HPA among these manifests allows the workload.
pub fn autoscaler_bounds(
    manifests: &[Manifest],
    workload: &Workload,
    namespace: &str,
) -> Option<RangeInclusive<u32>> {
    for manifest in manifests.iter().rev().filter(|manifest| manifest.kind == Some(Kind::Hpa)) {
        let json = manifest.json(namespace);
        let target = &json["spec"]["scaleTargetRef"];
        if json["metadata"]["namespace"] == *workload.key.namespace
            && target["name"] == *workload.key.name
            && target["kind"] == format!("{:?}", workload.kind)
        {
            let bound = |field: &str| serde_json::from_value::<u32>(json["spec"][field].clone());
            let most = bound("maxReplicas").unwrap_or(MAX_REPLICAS).min(MAX_REPLICAS);
            return Some(bound("minReplicas").unwrap_or(1).min(most)..=most);
        }
    }
    None
}

/// If the object would replace one, a field of `spec` without which it can only be a patch.
fn field_of_stored_namesake(snapshot: &Snapshot, object: &Object) -> Option<&'static str> {
    let key = object.key();
    let catalog = &snapshot.catalog;
    match object {
        Object::Function(_) => catalog.functions.get(&key).and(Some("environment")),
        Object::Environment(_) => catalog.environments.get(&key).and(Some("runtime")),
        Object::LimitRange(_) => catalog.limit_ranges.get(&key).and(Some("limits")),
        Object::Quota(_) => snapshot.quotas.get(&key).and(Some("hard")),
        _ => None,
    }
}

/// Most other kinds take no room. Those that may are named.
fn skip(manifest: &Manifest, json: &Value) -> Result<(), Problem> {
    if manifest.kind_name.is_empty() {
        let is_json_patch = json["op"].is_string() && json["path"].is_string();
        if is_json_patch || json["spec"].is_object() {
            return Err(partial_patch(manifest, "kind"));
        }
        return Ok(());
    }
    let spec = &json["spec"];
    let has_replicas =
        ["replicas", "instances", "workloadRef"].iter().any(|key| !spec[key].is_null());
    let installs_others = matches!(&*manifest.kind_name, "HelmRelease" | "Kustomization");
    if has_replicas || has_containers(spec) || installs_others {
        let message = "not counted: this kind makes Pods, and is not understood. Give its Pods, or \
                       a Deployment with its template";
        warn(manifest, "kind", message);
    }
    Ok(())
}

fn has_containers(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            value["containers"].is_array() || fields.values().any(has_containers)
        }
        Value::Array(items) => items.iter().any(has_containers),
        _ => false,
    }
}
