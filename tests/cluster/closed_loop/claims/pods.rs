//! A Pod needs room on nodes that replicas have filled.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::tenant::{Tenant, functions_of, nodes_of};
use crate::closed_loop::rig::{full, small};
use test_support::{Object, eventually, priority_class};

/// Creates the Pod and waits until it runs. Returns when it arrived.
#[track_caller]
fn start(tenant: &Tenant, pod: Value) -> Instant {
    let arrival = Instant::now();
    let pod = tenant.create(pod);
    tenant.wait_for_start(("app", pod.name()), 1, arrival);
    arrival
}

pub fn three_functions_give_one_replica_each(tenant: &Tenant) {
    tenant.add_node("node", "6", "8Gi");
    let [a, b, c] = &["a", "b", "c"].map(|suffix| tenant.deploy_small(suffix));
    tenant.fill(&[a, b, c], 4);

    let arrival = start(tenant, tenant.patient_pod("1500m"));

    tenant.rests_at(&[(a, full(3)), (b, full(3)), (c, full(3))]);
    assert_eq!(functions_of(&tenant.victims(&[a, b, c], arrival)), [a, b, c]);
}

/// Long enough that a cut would be due and written while the preemptor waits for its victims.
fn slow_to_end() -> Value {
    json!({"terminationGracePeriodSeconds": 6})
}

/// A Pod of 2 CPUs that may preempt any replica.
fn preemptor(tenant: &Tenant) -> Value {
    tenant.pod("2").with(json!({"spec": {"priorityClassName": "urgent"}}))
}

/// The class of `b` is below the surplus class. So the scheduler takes all four of its replicas.
pub fn a_nominated_pod_is_charged_once(tenant: &Tenant) {
    tenant.add_node("node", "4", "8Gi");
    let lowest = tenant.name("lowest");
    tenant.rig.api.create(&priority_class(&lowest, -20));
    let a = &tenant.deploy_small("a");
    let podspec = slow_to_end().with(json!({"priorityClassName": lowest}));
    let b = &tenant.deploy(small(&tenant.name("b")), podspec);
    tenant.fill(&[a, b], 4);

    let arrival = start(tenant, preemptor(tenant));

    // The first replica of `b` is owed room, whatever its priority.
    tenant.rests_at(&[(a, full(3)), (b, full(1))]);
    let ended = tenant.ended(&[a, b], arrival);
    assert_eq!(functions_of(&ended), [a, b, b, b, b]);
    assert_eq!(ended.iter().filter(|pod| pod.preempted).count(), 4, "ended: {ended:#?}");
}

/// Between equals the scheduler takes the newest replicas. With tiers it spares the base replica
/// of `b`. Without them it takes all four, and `a` gives one for the first replica of `b`.
pub fn a_preempted_function_keeps_one_replica(tenant: &Tenant) {
    tenant.add_node("node", "4", "8Gi");
    let a = &tenant.deploy(small(&tenant.name("a")), slow_to_end());
    let b = &tenant.deploy(small(&tenant.name("b")), slow_to_end());
    tenant.rig.executor.set_demand(a, 4);
    tenant.wait_for_replicas(a, 4);
    let started = Instant::now();
    eventually("a later startTime, which is in whole seconds", || {
        started.elapsed() > Duration::from_secs(1)
    });
    tenant.fill(&[a, b], 4);

    let arrival = start(tenant, preemptor(tenant));

    tenant.rests_at(&[(a, full(3)), (b, full(1))]);
    let victims = tenant.victims(&[a, b], arrival);
    let expected = if tenant.has_tiers { vec![a, b, b, b] } else { vec![a, b, b, b, b] };
    assert_eq!(functions_of(&victims), expected);
    assert_eq!(victims.iter().filter(|pod| pod.preempted).count(), 4);
}

/// Left to itself, a ReplicaSet ends replicas on the node that has the most.
pub fn replicas_end_on_the_node_that_the_pod_needs(tenant: &Tenant) {
    tenant.add_node("large", "6", "8Gi");
    let small_node = &tenant.add_node("small", "2", "8Gi");
    let busy = &tenant.deploy_small("busy");
    tenant.fill(&[busy], 16);

    let pinned = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": small_node}}});
    let arrival = start(tenant, tenant.patient_pod("1500m").with(pinned));

    tenant.rests_at(&[(busy, full(13))]);
    assert_eq!(nodes_of(&tenant.victims(&[busy], arrival)), [small_node; 3]);
}

/// A Pod of 1m that shares no zone with a replica of the Function.
fn avoiding(tenant: &Tenant, function: &str) -> Value {
    let term = json!({
        "labelSelector": {"matchLabels": {"functionName": function}},
        "topologyKey": "topology.kubernetes.io/zone",
    });
    let rule = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    tenant.patient_pod("1m").with(json!({"spec": {"affinity": {"podAntiAffinity": rule}}}))
}

pub fn none_ends_where_the_last_replica_would_still_bar_the_pod(tenant: &Tenant) {
    tenant.add_node("a", "7600m", "8Gi");
    tenant.add_node("b", "7600m", "8Gi");
    let busy = &tenant.deploy_small("busy");
    tenant.fill(&[busy], 30);

    let arrival = Instant::now();
    let pod = tenant.create(avoiding(tenant, busy));
    tenant.wait_until_unschedulable(&pod);

    tenant.rests_at(&[(busy, full(30))]);
    assert!(tenant.ended(&[busy], arrival).is_empty());
    assert_eq!(tenant.rig.api.get(&pod).text("/spec/nodeName"), "");
}

pub fn the_zone_with_the_fewest_replicas_is_cleared(tenant: &Tenant) {
    tenant.add_node_in_zone("a", "2100m", "8Gi", "one");
    let busy = &tenant.deploy_small("busy");
    tenant.fill(&[busy], 4);
    let b = &tenant.add_node_in_zone("b", "600m", "8Gi", "two");
    let c = &tenant.add_node_in_zone("c", "600m", "8Gi", "two");
    tenant.fill(&[busy], 6);

    let arrival = start(tenant, avoiding(tenant, busy));

    tenant.rests_at(&[(busy, full(4))]);
    assert_eq!(nodes_of(&tenant.victims(&[busy], arrival)), [b, c]);
}
