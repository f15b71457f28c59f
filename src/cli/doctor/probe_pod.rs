//! The Pod that `doctor` creates in a dry run, made to pass the admission that follows the webhook.

use serde_json::{Map, Value, json};

use crate::server::PROBE;
use autofission_core::{
    fission::EXECUTOR,
    model::{CPU, Key, MEMORY, Name, Quantity, Resources},
    plan::Plans,
};

/// It meets the Pod Security Standard `restricted`.
pub fn probe_pod(plans: &Plans, namespace: &Name) -> Value {
    let mut amounts = Map::new();
    for (resource, quantity) in least_resources(plans, namespace).iter() {
        amounts.insert(resource.to_string(), quantity.to_string().into());
    }
    // It is never pulled, but a policy on registries is likeliest to allow Fission's own.
    let executor =
        plans.catalog.executors.get(&Key::new(&plans.settings.fission_namespace, EXECUTOR));
    let image = executor.map_or(PROBE, |executor| &executor.image);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": PROBE, "labels": {"executorType": "newdeploy"}},
        "spec": {
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "probe",
                "image": image,
                "resources": {"requests": amounts, "limits": amounts},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    })
}

/// A stated zero passes even a full quota, and keeps a LimitRange's defaults out.
fn least_resources(plans: &Plans, namespace: &Name) -> Resources {
    let mut stated = Resources::default();
    let mut least = Resources::default();
    stated.set(&CPU, Quantity::ZERO);
    stated.set(&MEMORY, Quantity::ZERO);
    for range in plans.catalog.limit_ranges.within(namespace) {
        for (resource, _) in range.defaults.requests.iter() {
            stated.set(resource, Quantity::ZERO);
        }
        for bounds in range.container.iter().chain(&range.pod) {
            least.raise(&bounds.min);
            for (resource, _) in bounds.max.iter() {
                stated.set(resource, Quantity::ZERO);
            }
            // Zero has no ratio.
            for (resource, _) in bounds.max_limit_request_ratio.iter() {
                if !least.get(resource).is_some_and(Quantity::is_positive) {
                    least.set(resource, Quantity::from_amount(resource, 1));
                }
            }
        }
    }
    stated.overlay(&least);
    stated
}
