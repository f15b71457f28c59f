//! Replicas that differ from the template, because they are older or were resized.

use serde_json::{Value, json};

use crate::testing::{
    Edit, Scene, container, deployment, environment, node, object, pod, replica, replicas,
};

fn of_revision(hash: &str) -> Value {
    let name = format!("newdeploy-hello-{hash}");
    let owner = json!({"kind": "ReplicaSet", "name": name, "uid": name, "controller": true});
    replica("hello", hash).with(json!({"metadata": {"ownerReferences": [owner]}}))
}

fn progressing(replicas: u32, updated: u32) -> Value {
    let message = r#"ReplicaSet "newdeploy-hello-new" is progressing."#;
    let conditions = json!([{"type": "Progressing", "status": "True", "message": message}]);
    deployment("hello", replicas)
        .status(json!({"replicas": replicas, "updatedReplicas": updated, "conditions": conditions}))
}

fn sized(mut replica: Value, cpu: &str) -> Value {
    replica["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu.into();
    replica
}

fn generation(object: Value, generation: u32) -> Value {
    object.with(json!({"metadata": {"generation": generation}}))
}

/// A Pod with each kind of difference, and the capacity of [`three_nodes`] if that is injected.
fn differing(pod: &Value) -> [(Value, u32); 4] {
    let mut with_sidecar = pod.clone();
    with_sidecar["spec"]["containers"].as_array_mut().unwrap().push(container("mesh", "1"));
    [
        (pod.clone().spec(json!({"nodeSelector": {"pool": "a"}})), 8),
        (pod.clone().spec(json!({"tolerations": [{"key": "gpu"}]})), 24),
        (sized(pod.clone(), "3990m"), 4),
        (with_sidecar, 8),
    ]
}

/// They hold 16 replicas, and 8 more with a toleration.
fn three_nodes() -> Scene {
    let taints = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    Scene::of([node("a", "8").labelled("pool", "a"), node("b", "8"), node("c", "8").spec(taints)])
}

#[test]
fn an_old_replica_shows_no_injection_even_if_it_is_the_newest() {
    let late = json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}});
    for (old, _) in differing(&of_revision("old").on("a").with(late)) {
        for new in [of_revision("new"), of_revision("new").on("b")] {
            let scene = three_nodes().and([old.clone(), new]);
            assert_eq!(scene.and([progressing(2, 1)]).capacity(), 16, "{old}");
            let ending = [old.clone().terminating(), progressing(1, 1)];
            assert_eq!(scene.and(ending).capacity(), 16, "{old}");
        }
    }
}

#[test]
fn a_new_replica_shows_an_injection_even_before_it_is_bound() {
    for (new, capacity) in differing(&of_revision("new")) {
        let scene = three_nodes().and([of_revision("old").on("b"), new.clone(), progressing(2, 1)]);
        assert_eq!(scene.capacity(), capacity, "{new}");
    }
}

#[test]
fn an_unseen_edit_makes_every_replica_old_but_scaling_does_not() {
    let selecting = of_revision("new").on("a").spec(json!({"nodeSelector": {"pool": "a"}}));
    let scene = three_nodes().and([selecting]);
    let changed = generation(progressing(1, 1), 2);
    assert_eq!(scene.and([changed.clone()]).capacity(), 16);
    assert_eq!(scene.and([changed.spec(json!({"replicas": 3}))]).capacity(), 8);
}

#[test]
fn a_resized_replica_counts_as_one_in_the_room_that_it_holds() {
    let one = || replica("hello", "resized").on("a");
    let actual = json!({"name": "python", "resources": {"requests": {"cpu": "5990m"}}});
    let cases = [
        (generation(sized(one(), "5990m"), 2), 3),
        (one().status(json!({"containerStatuses": [actual]})), 3),
        (generation(sized(one(), "90m"), 2), 8),
    ];
    for (resized, capacity) in cases {
        let scene = Scene::of([node("a", "8"), resized]);
        assert_eq!(scene.capacity(), capacity);
        assert_eq!(scene.and([deployment("hello", 1)]).capacity(), capacity);
        let quota = object("ResourceQuota", "team").spec(json!({"hard": {"requests.cpu": "8"}}));
        assert_eq!(scene.and([node("b", "20"), quota]).capacity(), capacity);
    }
}

#[test]
fn replicas_that_were_shrunk_leave_room_for_more() {
    let shrunk = replicas("hello", "a", 4).into_iter().map(|pod| generation(sized(pod, "490m"), 2));
    assert_eq!(Scene::of([node("a", "4"), deployment("hello", 4)]).and(shrunk).capacity(), 6);
}

#[test]
fn a_resize_that_waits_for_room_ends_no_replica() {
    let deferred = generation(sized(replica("hello", "hello-a-0").on("a"), "2990m"), 2);
    let scene = Scene::of([node("a", "4"), deployment("hello", 4)]).and(replicas("hello", "a", 4));
    let sizing = scene.and([deferred]).sizing();
    assert_eq!((sizing.capacity, sizing.ceiling.replicas), (4, 4));
}

#[test]
fn a_pod_level_resize_holds_the_most_of_spec_and_status() {
    let cpu = |cpu: &str| json!({"requests": {"cpu": cpu}});
    let capacity = |wanted, status| {
        let web = pod("web", "1").on("a").spec(json!({"resources": cpu(wanted)})).status(status);
        Scene::of([node("a", "8"), web]).capacity()
    };
    let infeasible = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
    assert_eq!(capacity("2", json!({"resources": cpu("4")})), 4);
    assert_eq!(
        capacity("2", json!({"resources": cpu("2"), "allocatedResources": {"cpu": "3"}})),
        5
    );
    assert_eq!(capacity("6", json!({"resources": cpu("2")})), 2);
    assert_eq!(capacity("60", json!({"resources": cpu("2"), "conditions": infeasible})), 6);
}

#[test]
fn a_toleration_can_compare_integers() {
    let tainted = |name, cpu, value| {
        node(name, cpu)
            .spec(json!({"taints": [{"key": "sla", "value": value, "effect": "NoSchedule"}]}))
    };
    let nodes = [("a", "1", "-5"), ("b", "2", "900"), ("c", "4", "950"), ("d", "8", "0950")];
    let scene = Scene::of(nodes.map(|(name, cpu, value)| tainted(name, cpu, value)));
    let sizing = |operator, value| {
        let tolerations = json!([{"key": "sla", "operator": operator, "value": value}]);
        scene.and([environment().podspec(json!({"tolerations": tolerations}))]).sizing()
    };
    assert_eq!(sizing("Gt", "900").capacity, 4);
    assert_eq!(sizing("Lt", "900").capacity, 1);
    assert!(sizing("Gt", "+9").rejection.unwrap().contains("no plain integer"));
}
