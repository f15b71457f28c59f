//! Which nodes give room, and how much.

use serde_json::{Value, json};

use crate::{
    plan::Limit,
    scheduling::{
        FitLimit,
        filters::{
            node_affinity::{FAILS_AFFINITY, FAILS_SELECTOR},
            node_ports::PORT_TAKEN,
            node_ready::NOT_READY,
            node_unschedulable::CORDONED,
            taint_toleration::TAINTED,
        },
    },
    testing::{Edit, Scene, container, environment, node, pod},
};

fn needing(podspec: Value, nodes: impl IntoIterator<Item = Value>) -> Scene {
    Scene::of(nodes).and([environment().podspec(podspec)])
}

fn counts(scene: &Scene) -> Vec<u32> {
    scene.fits().iter().map(|fit| fit.count).collect()
}

fn tainted(name: &str, effect: &str) -> Value {
    node(name, "2").spec(json!({"taints": [{"key": "k", "value": "v", "effect": effect}]}))
}

#[test]
fn room_is_counted_node_by_node() {
    let scene = Scene::of([node("a", "1900m"), node("b", "2900m"), node("c", "1")]);
    let scene = scene.and([pod("overcommitting", "5").on("c")]);
    assert_eq!((counts(&scene), scene.capacity()), (vec![1, 2, 0], 3));
}

#[test]
fn every_requested_resource_counts_and_the_scarcest_is_named() {
    let extras = json!({"a.test/gpu": "1", "ephemeral-storage": "1G", "hugepages-2Mi": "2Mi"});
    let plenty = json!({"a.test/gpu": "9", "ephemeral-storage": "9G", "hugepages-2Mi": "1Gi"});
    for (resource, scarce) in [
        ("cpu", "2"),
        ("memory", "767Mi"),
        ("pods", "2"),
        ("a.test/gpu", "2"),
        ("ephemeral-storage", "2Gi"),
        ("hugepages-2Mi", "4Mi"),
    ] {
        let node = node("a", "9").status(json!({"allocatable": plenty}));
        let sizing = Scene::of([
            node.status(json!({"allocatable": {resource: scarce}})),
            environment().spec(json!({"resources": {"limits": extras}})),
        ])
        .sizing();
        assert_eq!(
            (sizing.capacity, sizing.ceiling.limited_by),
            (2, Limit::Resource(resource.into()))
        );
    }
}

#[test]
fn each_excluded_node_has_its_cause() {
    let required = json!({"nodeSelectorTerms": [
        {"matchExpressions": [{"key": "old", "operator": "DoesNotExist"}]},
    ]});
    let podspec = json!({
        "nodeSelector": {"pool": "fn"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
    });
    let nodes = [
        node("a", "2").status(json!({"conditions": [{"type": "Ready", "status": "Unknown"}]})),
        node("b", "2").labelled("old", "yes"),
        node("c", "2").spec(json!({"unschedulable": true})),
        tainted("d", "NoExecute"),
    ];
    let scene = needing(podspec, nodes.map(|n| n.labelled("pool", "fn"))).and([node("e", "2")]);
    let causes = [&NOT_READY, &FAILS_AFFINITY, &CORDONED, &TAINTED, &FAILS_SELECTOR];
    let bounds: Vec<_> = scene.fits().iter().map(|fit| fit.limit).collect();
    assert_eq!(bounds, causes.map(FitLimit::Rejected));
    assert_eq!((scene.capacity(), scene.sizing().ceiling.limited_by), (0, Limit::Placement));
}

#[test]
fn a_toleration_must_match_key_value_and_effect() {
    let nodes =
        [tainted("a", "NoSchedule"), tainted("b", "NoExecute"), tainted("c", "PreferNoSchedule")];
    for (toleration, expected) in [
        (json!({"key": "k", "value": "w"}), [0, 0, 2]),
        (json!({"key": "k", "value": "v", "effect": "NoSchedule"}), [2, 0, 2]),
        (json!({"operator": "Exists"}), [2, 2, 2]),
    ] {
        assert_eq!(counts(&needing(json!({"tolerations": [toleration]}), nodes.clone())), expected);
    }
}

#[test]
fn a_flag_counts_tainted_nodes() {
    let mut scene = Scene::of([tainted("a", "NoSchedule"), node("b", "1")]);
    assert_eq!((scene.capacity(), scene.sizing().ready_nodes), (1, 1));
    scene.settings.include_tainted = true;
    assert_eq!((scene.capacity(), scene.sizing().ready_nodes), (3, 2));
}

#[test]
fn a_replica_that_names_its_node_is_stopped_only_by_eviction() {
    let nodes = [tainted("a", "NoSchedule"), tainted("b", "NoExecute"), node("c", "2")];
    assert_eq!(counts(&needing(json!({"nodeName": "a"}), nodes.clone())), [2, 0, 0]);
    assert_eq!(counts(&needing(json!({"nodeName": "b"}), nodes)), [0, 0, 0]);
}

#[test]
fn a_host_port_allows_one_replica_where_it_is_free() {
    let holder = |node: &str, protocol| {
        let ports = json!([{"hostPort": 80, "protocol": protocol, "hostIP": "10.0.0.1"}]);
        pod(node, "0").on(node).spec(json!({"containers": [{"ports": ports}]}))
    };
    let main = json!({"name": "python", "ports": [{"containerPort": 80, "hostPort": 80}]});
    let scene = needing(json!({"containers": [main]}), ["a", "b", "c"].map(|n| node(n, "4")));
    let scene = scene.and([holder("a", "TCP"), holder("b", "UDP")]);
    assert_eq!(
        (counts(&scene), scene.fits()[0].limit),
        (vec![0, 1, 1], FitLimit::Rejected(&PORT_TAKEN))
    );
}

fn beside(neighbour: Value) -> u32 {
    Scene::of([node("a", "10"), neighbour.on("a")]).capacity()
}

#[test]
fn a_terminating_pod_holds_its_room_and_a_finished_one_does_not() {
    assert_eq!(beside(pod("web", "3").terminating()), 7);
    assert_eq!(beside(pod("job", "3").status(json!({"phase": "Succeeded"}))), 10);
}

#[test]
fn an_init_container_runs_beside_the_sidecars_before_it() {
    let sidecar = container("proxy", "2").with(json!({"restartPolicy": "Always"}));
    let init = container("init", "4");
    assert_eq!(beside(pod("web", "1").spec(json!({"initContainers": [sidecar, init]}))), 4);
    assert_eq!(beside(pod("web", "1").spec(json!({"initContainers": [init, sidecar]}))), 6);
}

#[test]
fn pod_level_requests_replace_the_containers_and_overhead_adds_to_them() {
    let spec = json!({"resources": {"requests": {"cpu": "3"}}, "overhead": {"cpu": "1"}});
    assert_eq!(beside(pod("web", "1").spec(spec)), 6);
}

#[test]
fn a_resizing_pod_holds_the_most_of_what_it_wants_was_granted_and_has() {
    let resizing = |wanted, granted, actual, reason| {
        let status = container("app", actual).with(json!({"allocatedResources": {"cpu": granted}}));
        beside(pod("web", wanted).status(json!({
            "containerStatuses": [status],
            "conditions": [{"type": "PodResizePending", "reason": reason}],
        })))
    };
    assert_eq!(resizing("5", "1", "1", "Deferred"), 5);
    assert_eq!(resizing("1", "4", "2", "Deferred"), 6);
    assert_eq!(resizing("1", "1", "3", "Deferred"), 7);
    assert_eq!(resizing("50", "1", "1", "Infeasible"), 9);
}
