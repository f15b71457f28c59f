//! Eight replicas run, and then the API server would reject a new one.

use std::time::Instant;

use serde_json::{Value, json};

use super::tenant::Tenant;
use crate::closed_loop::rig::{full, small};
use test_support::{Object, eventually, eventually_eq, object, priority_class};

/// `cause` is a word that the warning must have.
fn eight_stay(tenant: &Tenant, podspec: Value, cause: &str, reject: impl FnOnce()) {
    tenant.add_node("node", "4", "8Gi");
    let busy = &tenant.deploy(small(&tenant.name("busy")), podspec);
    tenant.fill(&[busy], 8);

    let change = Instant::now();
    reject();

    let rig = tenant.rig;
    eventually_eq("the limit", "rejected".to_owned(), || {
        rig.function(busy).annotation("limited-by").to_owned()
    });
    tenant.rests_at(&[(busy, full(8))]);
    assert!(tenant.ended(&[busy], change).is_empty());
    let function = rig.function(busy);
    eventually("a warning with the cause", || {
        let events = rig.api.events(&function, "Rejected");
        events.iter().any(|event| event["type"] == "Warning" && event.text("/note").contains(cause))
    });
}

pub fn by_a_quota_on_limits(tenant: &Tenant) {
    let hard = json!({"spec": {"hard": {"limits.memory": "100Gi"}}});
    eight_stay(tenant, json!({}), "demands a memory limit", || {
        tenant.create(object("ResourceQuota", "memory").with(hard));
    });
}

pub fn by_a_limit_range(tenant: &Tenant) {
    let limits = json!({"spec": {"limits": [{"type": "Container", "min": {"cpu": "100m"}}]}});
    eight_stay(tenant, json!({}), "LimitRange", || {
        tenant.create(object("LimitRange", "minimum").with(limits));
    });
}

pub fn for_a_deleted_priority_class(tenant: &Tenant) {
    let class = tenant.rig.api.create(&priority_class(&tenant.name("own"), -5));
    eight_stay(tenant, json!({"priorityClassName": class.name()}), class.name(), || {
        tenant.rig.api.delete(&class);
    });
}
