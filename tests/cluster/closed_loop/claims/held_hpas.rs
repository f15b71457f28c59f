//! What `--write-to=hpa` does when Fission or the user changes things.

use std::time::Instant;

use serde_json::json;

use super::tenant::Tenant;
use crate::{
    closed_loop::rig::{full, small},
    scene::assert_mentions,
};
use test_support::{Object, eventually, eventually_eq, object};

pub fn a_reset_is_undone_and_the_function_is_never_written(tenant: &Tenant) {
    let rig = tenant.rig;
    tenant.add_node("node", "4", "8Gi");
    let name = &tenant.deploy_small("hello");
    let created = rig.function(name);
    assert_eq!((created.max_scale(), created.annotation("calculated-maxscale")), (500, ""));
    tenant.fill(&[name], 8);
    let began = Instant::now();
    assert_eq!(rig.hpa(name).annotation("limited-by"), "cpu");

    // As the executor does when it restarts.
    let reset = json!({"metadata": {"annotations": null}, "spec": {"maxReplicas": 500}});
    rig.api.patch(&rig.hpa(name), &reset);
    let reset_at = Instant::now();
    eventually_eq("the ceiling", 8, || rig.ceiling(name));
    println!("the ceiling was back after {:.2?}", reset_at.elapsed());
    comes_back_to(tenant, name, 8);
    assert_eq!(rig.function(name).version(), created.version());
    let events = rig.api.events(&created, "MaxScaleChanged");
    assert_mentions(events[0].text("/note"), &["HPA's maximum from 500 to 8"]);

    rig.api.patch(&created, &json!({}).with_max_scale(40));
    eventually("Fission to copy the edit", || rig.executor.function(name).max_scale() == 40);
    comes_back_to(tenant, name, 8);
    assert!(tenant.ended(&[name], began).is_empty());

    rig.api.patch(&created, &json!({}).with_max_scale(5));
    tenant.rests_at(&[(name, full(5))]);
    eventually_eq("the limit", "max-scale".to_owned(), || {
        rig.hpa(name).annotation("limited-by").to_owned()
    });
}

/// While the maximum was higher, the load may have asked for Pods that are not yet created.
fn comes_back_to(tenant: &Tenant, name: &str, replicas: i64) {
    let rig = tenant.rig;
    let hpa = rig.hpa(name);
    let deployment = object("Deployment", hpa.text("/spec/scaleTargetRef/name"))
        .in_namespace(hpa.text("/metadata/namespace"));
    eventually_eq("the ceiling", replicas, || rig.ceiling(name));
    eventually_eq("the Deployment's replicas", json!(replicas), || {
        rig.api.get(&deployment)["spec"]["replicas"].take()
    });
    tenant.rests_at(&[(name, full(replicas))]);
}

pub fn a_soft_gate_and_opting_out_put_max_scale_back(tenant: &Tenant) {
    let rig = tenant.rig;
    tenant.add_node("node", "4", "8Gi");
    let name = &tenant.deploy_small("hello");
    let annotate =
        |key, value| rig.api.patch(&rig.function(name), &json!({}).annotated(key, value));
    let has = |maximum: i64, calculated: &str| {
        eventually_eq("the HPA", (maximum, calculated.to_owned()), || {
            (rig.ceiling(name), rig.hpa(name).annotation("calculated-maxscale").to_owned())
        });
    };
    has(8, "8");
    annotate("capacity-gate", "soft");
    has(500, "8");
    annotate("capacity-gate", "hard");
    has(8, "8");
    annotate("cluster-capacity", "false");
    has(500, "");
    assert_eq!(rig.hpa(name).annotation("held-for"), "");
}

pub fn the_minimum_and_other_hpas_are_left_alone(tenant: &Tenant) {
    let rig = tenant.rig;
    tenant.add_node("node", "4", "8Gi");
    let name = &tenant.deploy(small(&tenant.name("hello")), json!({}));
    let own = rig.hpa(name);
    let mut others = Vec::new();
    for (suffix, version) in [("v2", json!("2")), ("copy", json!(null))] {
        let other = format!("{}-{suffix}", own.name());
        let labels = own["metadata"]["labels"].clone();
        let labels = labels.with(json!({"fission.io/function-version": version}));
        let spec = own["spec"]
            .clone()
            .with(json!({"maxReplicas": 500, "scaleTargetRef": {"name": other}}));
        let hpa = object("HorizontalPodAutoscaler", &other);
        others.push(tenant.create(hpa.with(json!({"metadata": {"labels": labels}, "spec": spec}))));
    }

    rig.api.patch(&own, &json!({"spec": {"minReplicas": 10, "maxReplicas": 500}}));
    eventually_eq("the HPA's maximum", 10, || rig.ceiling(name));
    for other in &others {
        assert_eq!(rig.api.get(other)["spec"]["maxReplicas"], 500);
    }
}
