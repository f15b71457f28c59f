//! Where a crowd of waiting Pods goes, which is too large for every order to be followed.

use serde_json::{Value, json};

use crate::{
    model::{CPU, Key},
    scheduling::Accuracy,
    testing::{Edit, HOSTNAME, Scene, node, object, pod},
};

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const ZONE: &str = "topology.kubernetes.io/zone";

/// 20 Pods of one millicore, each with this patch.
fn crowd(patch: &Value) -> Vec<Value> {
    let web = |index| pod(&format!("web-{index}"), "1m").labelled("app", "web").with(patch.clone());
    (0..20).map(web).collect()
}

/// `a` is empty, and `b` half full. So resources alone send the whole crowd to `a`.
fn uneven() -> Scene {
    let half = json!({"cpu": "2", "memory": "32Gi"});
    let containers = json!([{"name": "app", "resources": {"requests": half}}]);
    let db = object("Pod", "db").labelled("app", "db").spec(json!({"containers": containers}));
    Scene::of([node("a", "4").labelled(ZONE, "a"), node("b", "4").labelled(ZONE, "b"), db.on("b")])
}

/// How many of the crowd go to `b`.
fn sent_to_b(scene: &Scene, patch: &Value) -> i128 {
    let free_on_b = |scene: &Scene| {
        let decisions = scene.decisions();
        let plan = decisions.plans.get(&Key::new("default", "hello")).unwrap();
        decisions.fit_detail(plan).unwrap().free(1, &CPU)
    };
    let crowded = scene.and(crowd(patch));
    assert_eq!(crowded.sizing().accuracy, Accuracy::Estimated);
    free_on_b(scene) - free_on_b(&crowded)
}

fn preferring(kind: &str, app: &str) -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME});
    json!({"spec": {"affinity": {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}}}})
}

#[test]
fn the_emptiest_node_wins() {
    assert_eq!(sent_to_b(&uneven(), &json!({})), 0);
}

#[test]
fn containers_without_requests_fill_a_node_too() {
    let bare = json!({"containers": vec![json!({"name": "app"}); 400]});
    assert_eq!(
        sent_to_b(&uneven().and([object("Pod", "bare").spec(bare).on("a")]), &json!({})),
        20
    );
}

#[test]
fn of_equally_full_nodes_the_balanced_one_wins() {
    assert_eq!(sent_to_b(&uneven().and([pod("busy", "3600m").on("a")]), &json!({})), 20);
}

#[test]
fn a_soft_taint_repels_those_that_do_not_tolerate_it() {
    let taints = json!({"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]});
    let scene = uneven().and([node("a", "4").spec(taints)]);
    assert_eq!(sent_to_b(&scene, &json!({})), 20);
    assert_eq!(sent_to_b(&scene, &json!({"spec": {"tolerations": [{"key": "spot"}]}})), 0);
}

#[test]
fn preferred_affinity_outweighs_resources() {
    let in_b = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]});
    let affinity = json!({"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": in_b}]}});
    assert_eq!(sent_to_b(&uneven(), &json!({"spec": {"affinity": affinity}})), 20);
    assert_eq!(sent_to_b(&uneven(), &preferring("podAffinity", "db")), 20);
    assert_eq!(sent_to_b(&uneven(), &preferring("podAntiAffinity", "web")), 10);
}

#[test]
fn a_bound_pods_preference_counts_too() {
    let loner = pod("loner", "1m").with(preferring("podAntiAffinity", "web")).on("a");
    assert_eq!(sent_to_b(&uneven().and([loner]), &json!({})), 20);
}

#[test]
fn the_pods_of_a_replica_set_are_spread_and_those_of_a_job_are_not() {
    let owned_by = |kind| json!({"metadata": {"ownerReferences": [{"kind": kind, "name": "web", "controller": true}]}});
    assert!((7..=10).contains(&sent_to_b(&uneven(), &owned_by("ReplicaSet"))));
    assert_eq!(sent_to_b(&uneven(), &owned_by("Job")), 0);
}

#[test]
fn a_soft_spread_constraint_shuns_nodes_without_its_key() {
    let spread = json!({"spec": {"topologySpreadConstraints": [{
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }]}});
    assert!((8..=10).contains(&sent_to_b(&uneven(), &spread)));
    assert_eq!(sent_to_b(&uneven().and([node("a", "4")]), &spread), 20);
}

#[test]
fn the_older_pod_goes_first() {
    let created = |time| json!({"metadata": {"creationTimestamp": time}});
    let scene = Scene::of([node("a", "4")]).and(crowd(&json!({})));
    let scene = scene.and([pod("small", "2").with(created("2026-01-02T00:00:00Z"))]);
    let large = |time| pod("large", "2900m").with(created(time));
    assert_eq!(scene.and([large("2026-01-01T00:00:00Z")]).capacity(), 1);
    let scene = scene.and([pod("small", "1900m").with(created("2026-01-02T00:00:00Z"))]);
    assert_eq!(scene.and([large("2026-01-03T00:00:00Z")]).capacity(), 2);
}

#[test]
fn on_many_nodes_the_samples_reach_them_all() {
    let nodes = (0..300).map(|index| node(&format!("n{index}"), "4"));
    let pods = (0..600).map(|index| pod(&format!("job-{index}"), "2"));
    let scene = Scene::of(nodes).and(pods);
    assert_eq!((scene.capacity(), scene.decisions().stranded()), (0, 0));
}

#[test]
fn pods_of_one_second_are_tried_in_the_order_of_their_arrival() {
    let at = |version: u64| json!({"metadata": {"resourceVersion": version.to_string()}});
    let capacity_if_worker_is_at = |version| {
        let web = (0..20).map(|index| pod(&format!("web-{index}"), "100m").with(at(100 + index)));
        let worker = pod("worker", "3500m").with(at(version));
        let nodes = [node("a", "4"), node("b", "1")];
        Scene::of(nodes).and(web).and([worker]).sizing().capacity
    };
    assert_eq!(capacity_if_worker_is_at(99), 0);
    assert_eq!(capacity_if_worker_is_at(120), 2);
}
