//! Nodes that join, leave or change under running replicas.

use serde_json::{Value, json};

use crate::{
    plan::Sharing,
    testing::{
        Edit, Scene, container, deployment, environment, function, node, object, pod, replica,
        replicas,
    },
};

/// The node `a`, with 8 CPUs, in each state that takes it out of use.
fn leaving_nodes() -> [Value; 4] {
    let taint = json!({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"});
    [
        node("a", "8").spec(json!({"unschedulable": true})),
        node("a", "8").spec(json!({"taints": [taint]})),
        node("a", "8").terminating(),
        node("a", "8").status(json!({"conditions": [{"type": "Ready", "status": "Unknown"}]})),
    ]
}

fn counts(scene: &Scene) -> Vec<u32> {
    scene.fits().iter().map(|fit| fit.count).collect()
}

#[test]
fn a_replacement_is_not_counted_beside_the_node_that_it_replaces() {
    for leaving in leaving_nodes() {
        let scene = Scene::of([leaving]).and(replicas("hello", "a", 8));
        assert_eq!(counts(&scene.and([node("b", "8")])), [0, 8]);
        assert_eq!(counts(&scene.and([node("b", "12")])), [0, 12]);
        assert_eq!(counts(&scene.and([node("b", "5")])), [3, 5]);
    }
}

#[test]
fn no_replica_ends_before_it_is_evicted() {
    for leaving in leaving_nodes() {
        let scene = Scene::of([leaving, node("b", "8")]).and(replicas("hello", "a", 8));
        let scene = scene.and(replicas("hello", "b", 8));
        let sizing = scene.sizing();
        assert_eq!((sizing.capacity, sizing.ceiling.replicas, sizing.cuts.len()), (16, 16, 0));
        let evicted = replicas("hello", "a", 3).into_iter().map(Edit::terminating);
        assert_eq!(scene.and(evicted).sizing().ceiling.replicas, 13);
    }
}

#[test]
fn fair_shares_are_of_the_room_that_will_remain() {
    for leaving in leaving_nodes() {
        let mut scene = Scene::of([leaving, node("b", "8"), function("other")]);
        scene.settings.sharing = Sharing::Fair;
        for name in ["hello", "other"] {
            scene = scene.and(replicas(name, "a", 4)).and([deployment(name, 4)]);
        }
        assert_eq!(
            [scene.sizing().ceiling.replicas, scene.sizing_of("other").ceiling.replicas],
            [4, 4]
        );
    }
}

#[test]
fn replicas_on_a_relabelled_node_count_until_it_is_drained() {
    let selecting = json!({"nodeSelector": {"pool": "fn"}});
    let running = replicas("hello", "a", 3).into_iter().map(|pod| pod.spec(selecting.clone()));
    let scene = Scene::of([node("a", "8"), node("b", "4").labelled("pool", "fn")]);
    let scene = scene.and([environment().podspec(selecting.clone())]).and(running);
    assert_eq!(counts(&scene), [3, 4]);
    let mut shared = scene.and([function("other"), deployment("other", 9)]);
    shared.settings.sharing = Sharing::Fair;
    assert_eq!(shared.sizing().share.unwrap().alone, 7);
    assert_eq!(counts(&scene.and([node("a", "8").spec(json!({"unschedulable": true}))])), [0, 4]);
}

fn daemon_set(spec: Value) -> Value {
    let labels = json!({"app": "agent"});
    let spec = json!({"containers": [container("agent", "1")]}).with(spec);
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    object("DaemonSet", "agent")
        .spec(json!({"selector": {"matchLabels": labels}, "template": template}))
}

fn daemon(name: &str, cpu: &str) -> Value {
    let owner = json!({"kind": "DaemonSet", "name": "agent", "controller": true});
    pod(name, cpu).with(json!({"metadata": {"ownerReferences": [owner]}}))
}

#[test]
fn a_daemon_sets_pod_is_counted_once_from_before_it_exists() {
    let scene = Scene::of([node("a", "4"), node("b", "4"), daemon("on-a", "1").on("a")]);
    assert_eq!(counts(&scene), [3, 4]);
    assert_eq!(counts(&scene.and([daemon_set(json!({})).terminating()])), [3, 4]);

    let scene = scene.and([daemon_set(json!({}))]);
    assert_eq!(counts(&scene), [3, 3]);
    assert_eq!(scene.sizing().accuracy, crate::scheduling::Accuracy::Exact);
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]});
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    let created = daemon("on-b", "1").spec(json!({"affinity": {"nodeAffinity": required}}));
    assert_eq!(counts(&scene.and([created.clone()])), [3, 3]);
    assert_eq!(counts(&scene.and([created.on("b")])), [3, 3]);
    assert_eq!(counts(&scene.and([pod("adopted", "1").labelled("app", "agent").on("b")])), [3, 3]);
    assert_eq!(counts(&scene.and([daemon("on-a", "2").on("a")])), [2, 2], "with a sidecar");
}

#[test]
fn a_daemon_set_follows_its_selector_and_its_controllers_tolerations() {
    let tainted =
        |name, key| node(name, "4").spec(json!({"taints": [{"key": key, "effect": "NoSchedule"}]}));
    let scene = Scene::of([
        environment().podspec(json!({"tolerations": [{"operator": "Exists"}]})),
        node("a", "4").labelled("pool", "logs"),
        tainted("b", "dedicated"),
        tainted("c", "node.kubernetes.io/disk-pressure"),
        tainted("d", "node.kubernetes.io/network-unavailable"),
    ]);
    for (spec, expected) in [
        (json!({}), [3, 4, 3, 4]),
        (json!({"hostNetwork": true}), [3, 4, 3, 3]),
        (json!({"tolerations": [{"operator": "Exists"}]}), [3, 3, 3, 3]),
        (json!({"nodeSelector": {"pool": "logs"}}), [3, 4, 4, 4]),
        (json!({"priorityClassName": "absent"}), [4, 4, 4, 4]),
    ] {
        assert_eq!(counts(&scene.and([daemon_set(spec)])), expected);
    }
}

#[test]
fn no_replica_ends_for_a_daemon_sets_pod_that_does_not_exist() {
    let scene = Scene::of([node("a", "2"), daemon_set(json!({})), replica("hello", "one").on("a")]);
    assert_eq!(scene.sizing().ceiling.replicas, 1);
    assert_eq!(scene.and([replica("hello", "two").on("a")]).sizing().ceiling.replicas, 2);
}
