//! The room that the chart keeps free on each node.

use std::{collections::BTreeSet, time::Instant};

use serde_json::{Value, json};

use super::{hello, service};
use crate::closed_loop::{
    install::Chart,
    rig::{Rig, Standing, full},
};
use test_support::{Object, eventually_eq, node, pod};

fn at_the_default(nodes: &[Value]) -> Rig {
    let values =
        json!({"controller": {"minFreeCpu": null, "minFreeMemory": null, "yieldSeconds": 1}});
    Rig::with_chart(nodes, &Chart { values, ..Chart::default() })
}

#[test]
fn small_services_keep_their_spread_and_end_no_replica() {
    // Spread by their number, replicas would fill the smallest node to the brim.
    let rig =
        at_the_default(&[node("a", "8", "16Gi"), node("b", "4", "8Gi"), node("c", "4", "8Gi")]);
    rig.api.create(&pod("database", "2", "1Gi").on_node("c"));
    rig.deploy(&hello());
    rig.fill("hello", 25);
    eventually_eq("the replicas on each node", [15, 7, 3], || {
        let pods = rig.pods("hello");
        ["a", "b", "c"]
            .map(|node| pods.iter().filter(|pod| pod["spec"]["nodeName"] == node).count())
    });
    rig.settles(&[("hello", full(25))]);

    let arrival = Instant::now();
    for name in ["one", "two", "three"] {
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": name}}});
        let apart = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]});
        let spec =
            json!({"spec": {"template": {"spec": {"affinity": {"podAntiAffinity": apart}}}}});
        rig.api.create(&service(name, "100m", 3).with(spec));
        rig.app_runs(name, 3);
        let nodes: BTreeSet<_> =
            rig.kubelet.history("app", name).into_iter().map(|pod| pod.node).collect();
        assert_eq!(nodes.len(), 3, "{name}");
        assert!(rig.ended_since("hello", arrival).iter().all(|pod| !pod.preempted));
    }
}

#[test]
fn a_tiny_cluster_still_borrows_and_a_burst_still_waits_for_a_node() {
    let rig = at_the_default(&[node("a", "2", "4Gi")]);
    rig.deploy(&hello());
    rig.fill("hello", 3);
    rig.api.patch(
        &rig.function("hello"),
        &json!({}).annotated("burst", "2").annotated("max-scale", "30"),
    );
    rig.reaches(&[("hello", Standing { ceiling: 6, running: 4, pending: 2 })]);
}
