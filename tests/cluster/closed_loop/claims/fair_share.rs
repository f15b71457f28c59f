//! A CPU-heavy and a memory-heavy Function are due eight replicas each, on two nodes.

use std::time::Instant;

use serde_json::{Value, json};

use super::tenant::{Tenant, nodes_of};
use crate::closed_loop::rig::{full, sized};

/// With the fetcher, 1500m and 512Mi.
fn cpu_heavy(tenant: &Tenant) -> Value {
    sized(&tenant.name("cpu"), "1490m", "496Mi")
}

/// With the fetcher, 500m and 1536Mi.
fn memory_heavy(tenant: &Tenant) -> Value {
    sized(&tenant.name("memory"), "490m", "1520Mi")
}

/// Eight of the second fit only if one replica of the first leaves each node. The ReplicaSet would
/// end its two newest, which share the node that came last, and only five would fit.
fn each_gets_eight(tenant: &Tenant, first: Value, second: Value) {
    let a = &tenant.add_node("a", "8", "8Gi");
    let first = &tenant.deploy(first, json!({}));
    tenant.fill(&[first], 5);
    let b = &tenant.add_node("b", "8", "8Gi");
    tenant.fill(&[first], 10);

    let second = &tenant.deploy(second, json!({}));
    let arrival = Instant::now();
    tenant.rig.set_busy(second, true);

    tenant.wait_for_start(("functionName", second), 8, arrival);
    tenant.rests_at(&[(first, full(8)), (second, full(8))]);
    assert_eq!(nodes_of(&tenant.victims(&[first], arrival)), [a, b]);
    assert!(tenant.rig.ended_since(second, arrival).is_empty());
}

pub fn the_cpu_heavy_function_comes_first(tenant: &Tenant) {
    each_gets_eight(tenant, cpu_heavy(tenant), memory_heavy(tenant));
}

pub fn the_memory_heavy_function_comes_first(tenant: &Tenant) {
    each_gets_eight(tenant, memory_heavy(tenant), cpu_heavy(tenant));
}
