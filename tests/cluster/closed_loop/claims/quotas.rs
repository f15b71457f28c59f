//! One Function has filled its namespace's quota, on a node with room to spare.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::tenant::{GRACE, Tenant};
use crate::closed_loop::rig::{full, small};
use test_support::{Object, deployment, eventually, object, unmanaged_function};

/// The quota has room for eight Pods of 500m.
fn add_node_and_quota(tenant: &Tenant) {
    tenant.add_node("node", "16", "16Gi");
    let hard = json!({"spec": {"hard": {"requests.cpu": "4"}}});
    let quota = tenant.create(object("ResourceQuota", "cpu").with(hard));
    eventually("the quota's status", || tenant.rig.api.get(&quota)["status"]["used"].is_object());
}

/// With tiers, only the surplus grace is short.
fn deploy_busy(tenant: &Tenant) -> String {
    let function =
        small(&tenant.name("busy")).annotated("surplus-grace-seconds", &GRACE.to_string());
    let own_grace = if tenant.has_tiers { 360 } else { GRACE };
    tenant.deploy(function, json!({"terminationGracePeriodSeconds": own_grace}))
}

fn cold_starts(tenant: &Tenant, function: Value, victims: i64) {
    add_node_and_quota(tenant);
    let busy = &deploy_busy(tenant);
    let cold = &tenant.deploy(function, json!({}));
    tenant.fill(&[busy], 8);

    let request = Instant::now();
    tenant.rig.executor.set_demand(cold, 1);

    let delay = tenant.wait_for_start(("functionName", cold), 1, request);
    assert!(delay <= Duration::from_secs(u64::from(GRACE) + 30), "it waited {delay:?}");
    tenant.rests_at(&[(busy, full(8 - victims))]);
    assert_eq!(i64::try_from(tenant.victims(&[busy], request).len()), Ok(victims));
    assert_eq!(tenant.rig.running(cold).len(), 1);
}

pub fn a_managed_function_cold_starts(tenant: &Tenant) {
    cold_starts(tenant, small(&tenant.name("cold")), 1);
}

pub fn an_unmanaged_function_cold_starts(tenant: &Tenant) {
    let name = tenant.name("cold");
    cold_starts(tenant, unmanaged_function(&name, &name).requesting("990m", "240Mi"), 2);
}

pub fn a_service_scales(tenant: &Tenant) {
    add_node_and_quota(tenant);
    let pod = tenant.pod("500m");
    let template = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    let service = tenant.create(deployment(pod.name(), &template));
    let label = ("app", pod.name());
    eventually("its first Pod", || !tenant.rig.kubelet.history(label.0, label.1).is_empty());
    let busy = &deploy_busy(tenant);
    tenant.fill(&[busy], 7);

    let scaled = Instant::now();
    tenant.rig.api.patch(&service, &json!({"spec": {"replicas": 4}}));

    tenant.wait_for_start(label, 3, scaled);
    tenant.rests_at(&[(busy, full(4))]);
    assert_eq!(tenant.victims(&[busy], scaled).len(), 3);
}
