//! The user edits a Function's policy while a cut for a passing Pod is not yet due.

use std::time::Instant;

use serde_json::json;

use super::tenant::Tenant;
use crate::closed_loop::rig::full;
use crate::proxy::{Fate, Proxy};
use crate::scene::{room_for, run_replicas};
use test_support::{Object, eventually_eq, function, pod};

pub fn an_edit_cuts_only_to_its_own_bound(tenant: &Tenant) {
    let rig = tenant.rig;
    tenant.add_node("node", "10", "8Gi");
    let busy = &tenant.deploy_small("busy");
    tenant.fill(&[busy], 20);
    let set_bound = |bound: &str| {
        rig.api.patch(&rig.function(busy), &json!({}).annotated("max-scale", bound)).max_scale()
    };
    let arrival = Instant::now();
    let passing = tenant.create(tenant.patient_pod("9"));
    eventually_eq("the calculated ceiling", Some(2), || rig.calculated(busy));

    assert_eq!(set_bound("50"), 20);
    tenant.wait_for_a_later_pass();
    assert_eq!(rig.standing(busy), full(20));
    assert!(tenant.ended(&[busy], arrival).is_empty());

    assert_eq!(set_bound("15"), 15);
    tenant.wait_for_replicas(busy, 15);
    rig.api.delete(&passing);
    tenant.rests_at(&[(busy, full(15))]);
    assert_eq!(tenant.victims(&[busy], arrival).len(), 5);
}

/// The last that the webhook has seen of Pods is the passing one, which has since gone.
#[test]
fn an_edit_hastens_no_cut_while_the_watch_is_down() {
    let plane = room_for(20);
    let proxy = Proxy::before(&plane);
    let webhook = proxy.autofission().arg("--yield-seconds=600").webhook(&plane);
    let hello = plane.api.create(&function("hello", "python").with_max_scale(20));
    run_replicas(&plane, &hello, 20);
    let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    let passing = plane.api.create(&pod("passing", "9", "64Mi"));
    plane.api.set_status(&passing, &json!({"conditions": [failed]}));
    eventually_eq("the calculated ceiling", Some(2), || {
        webhook.daemon.metrics().of_function("ceiling", "hello")
    });

    proxy.decide(|request| if request.contains("/pods") { Fate::Refuse(503) } else { Fate::Pass });
    proxy.cut();
    webhook.daemon.wait_for_log("HTTP 503");
    plane.api.delete(&passing);

    for (bound, stored) in [("50", 20), ("15", 15)] {
        let edited = plane.api.patch(&hello, &json!({}).annotated("max-scale", bound));
        assert_eq!(edited.max_scale(), stored);
    }
}
