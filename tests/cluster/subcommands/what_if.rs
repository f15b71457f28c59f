//! `--with`, on two nodes that hold 8 replicas of 500m each.

use serde_json::{Value, json};

use super::{dump, json_of, parsed};
use crate::scene::assert_mentions;
use test_support::{
    Autofission, Object, container, deployment, environment, function, node, object, pod,
};

fn cluster(objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut cluster = vec![
        pool("a", "old"),
        pool("b", "new"),
        environment("python", "490m", "240Mi"),
        function("hello", "python"),
    ];
    cluster.extend(objects);
    cluster
}

fn pool(name: &str, pool: &str) -> Value {
    node(name, "4", "8Gi").with(json!({"metadata": {"labels": {"pool": pool}}}))
}

fn explain(cluster: &[Value], applied: &[Value]) -> Autofission {
    let explain = Autofission::new().args(["explain", "hello", "-f"]).arg(dump(cluster));
    explain.arg("--with").arg(dump(applied))
}

fn capacity(cluster: &[Value], applied: &[Value]) -> Value {
    json_of(explain(cluster, applied))["capacity"].take()
}

fn room_by_node(cluster: &[Value], applied: &[Value]) -> Vec<Value> {
    let explained = json_of(explain(cluster, applied));
    explained["nodes"].as_array().unwrap().iter().map(|node| node["room"].clone()).collect()
}

#[track_caller]
fn assert_warns(cluster: &[Value], applied: &[Value], warning: &str, capacity: u32) {
    let finished = explain(cluster, applied).args(["-o", "json"]).run().succeeds();
    assert_mentions(&finished.stderr, &[warning]);
    assert_eq!(parsed(&finished)["capacity"], capacity);
}

/// In the namespace `shop`, with Pods of this size.
fn web(replicas: impl Into<Value>, cpu: &str) -> Value {
    let spec = json!({"containers": [container("app", cpu, "64Mi")]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
    let web = deployment("web", &template).in_namespace("shop");
    web.with(json!({"spec": {"replicas": replicas.into()}}))
}

fn with_pod_spec(workload: Value, spec: &Value) -> Value {
    workload.with(json!({"spec": {"template": {"spec": spec}}}))
}

/// It and a Pod of its template on each of these nodes.
fn running(workload: &Value, nodes: &[&str]) -> Vec<Value> {
    let name = workload.name();
    let owner = match workload.text("/kind") {
        "Deployment" => json!({"kind": "ReplicaSet", "name": format!("{name}-abc")}),
        kind => json!({"kind": kind, "name": name}),
    };
    let mut objects = vec![workload.clone()];
    for (number, node) in nodes.iter().enumerate() {
        let pod = object("Pod", &format!("{name}-{number}")).in_namespace("shop").on_node(node);
        let pod = pod.with(workload["spec"]["template"].clone());
        objects.push(pod.with(json!({"metadata": {"ownerReferences": [owner]}})));
    }
    objects
}

fn quota(cpu: &str, used: &str) -> Value {
    let hard = json!({"requests.cpu": cpu});
    let status = json!({"hard": hard, "used": {"requests.cpu": used}});
    let quota = object("ResourceQuota", "team").in_namespace("shop");
    quota.with(json!({"spec": {"hard": hard}, "status": status}))
}

#[test]
fn omitted_replicas_stay_unless_the_last_apply_stated_them() {
    let nodes = ["a", "b", "a", "b", "a", "b"];
    let omitted = [web(Value::Null, "1")];
    let mut objects = cluster(running(&web(6, "1"), &nodes));
    assert_eq!(capacity(&objects, &omitted), 4);
    objects.retain(|object| object["kind"] != "Deployment");
    assert_eq!(capacity(&objects, &omitted), 4, "its Pods show the number");
    assert_eq!(capacity(&cluster([]), &omitted), 14);

    let last_applied =
        json!({"kubectl.kubernetes.io/last-applied-configuration": web(6, "1").to_string()});
    objects.push(web(6, "1").with(json!({"metadata": {"annotations": last_applied}})));
    assert_warns(&objects, &omitted, "resets to 1", 14);

    let target = json!({"kind": "Deployment", "name": "web"});
    let hpa = object("HorizontalPodAutoscaler", "web").in_namespace("shop");
    let hpa =
        hpa.with(json!({"spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}}));
    assert_eq!(capacity(&cluster([]), &[web(Value::Null, "1"), hpa]), 10);
}

#[test]
fn a_quota_stops_pods_and_rollouts_until_it_is_raised() {
    let limited = cluster([quota("1", "0")]);
    assert_warns(&limited, &[web(6, "1")], "would refuse 5 Pods", 14);
    let raised = quota("1", "0").with(json!({"spec": {"hard": {"requests.cpu": "3"}}}));
    assert_eq!(capacity(&limited, &[web(6, "1"), raised]), 10);
    assert_eq!(capacity(&cluster([quota("3", "2")]), &[web(6, "1")]), 14, "the status counts");
    let hard = json!({"spec": {"hard": {"count/deployments.apps": "0"}}});
    let closed = object("ResourceQuota", "closed").in_namespace("shop").with(hard);
    assert_warns(&cluster([closed]), &[web(1, "1")], "no more Deployments", 16);
    let unstated = with_pod_spec(web(6, "1"), &json!({"initContainers": [{"name": "init"}]}));
    assert_warns(&limited, &[unstated], "demands a cpu request", 16);

    let mut full = cluster(running(&web(2, "1"), &["a", "b"]));
    full.push(quota("2", "2"));
    assert_warns(&full, &[web(2, "2")], "leave 2 old Pods running", 12);
    let recreated = web(2, "500m").with(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_eq!(capacity(&full, &[recreated]), 14);
}

#[test]
fn pods_that_are_deleted_free_their_quota() {
    let neighbours = running(&web(2, "1"), &["a", "b"]);
    let mut objects = cluster(neighbours.into_iter().map(|each| each.in_namespace("default")));
    objects.push(quota("4", "2").in_namespace("default"));
    assert_eq!(capacity(&objects, &[web(0, "1").in_namespace("default")]), 8);
}

#[test]
fn a_workload_has_only_its_own_pods() {
    let canary = web(2, "1").with(json!({
        "metadata": {"name": "web-canary"},
        "spec": {"template": {"metadata": {"labels": {"track": "canary"}}}},
    }));
    let mut objects = cluster(running(&web(2, "1"), &["a", "b"]));
    objects.extend(running(&canary, &["a", "b"]));
    assert_eq!(capacity(&objects, &[web(0, "1")]), 12);
    assert_eq!(capacity(&objects, &[web(3, "1")]), 6);

    let expression = json!({"key": "app", "operator": "In", "values": ["web"]});
    let selector = json!({"matchLabels": null, "matchExpressions": [expression]});
    let by_expression = web(3, "1").with(json!({"spec": {"selector": selector}}));
    let unowned = |object: Value| object.with(json!({"metadata": {"ownerReferences": null}}));
    let handwritten: Vec<_> = objects.iter().cloned().map(unowned).collect();
    for objects in [objects, handwritten] {
        assert_eq!(capacity(&objects, std::slice::from_ref(&by_expression)), 6);
    }
}

#[test]
fn new_pods_get_the_sidecar_that_was_injected_into_the_old() {
    let containers = [container("app", "500m", "64Mi"), container("proxy", "500m", "64Mi")];
    let with_proxy = with_pod_spec(web(2, "500m"), &json!({"containers": containers}));
    let own_proxy = cluster(running(&with_proxy, &["a", "b"]));
    assert_eq!(capacity(&own_proxy, &[web(2, "500m")]), 14, "the container is removed");

    let mut injected = own_proxy;
    injected.push(web(2, "500m"));
    assert_eq!(capacity(&injected, &[web(2, "500m")]), 12);
    assert_eq!(capacity(&injected, &[web(4, "500m")]), 8);
    assert_eq!(capacity(&injected, &[web(2, "1")]), 10);
    let metadata = json!({"labels": {"sidecar.istio.io/inject": "false"}});
    let declining = web(2, "500m").with(json!({"spec": {"template": {"metadata": metadata}}}));
    assert_eq!(capacity(&injected, &[declining]), 14);
}

#[test]
fn a_workload_moves_to_the_pool_that_it_selects() {
    let in_pool = |pool| with_pod_spec(web(3, "1"), &json!({"nodeSelector": {"pool": pool}}));
    let objects = cluster(running(&in_pool("old"), &["a", "a", "a"]));
    assert_eq!(room_by_node(&objects, &[in_pool("old")]), [2, 8]);
    assert_eq!(room_by_node(&objects, &[in_pool("new")]), [8, 2]);
    let paused = in_pool("new").with(json!({"spec": {"paused": true}}));
    assert_eq!(room_by_node(&objects, &[paused]), [2, 8]);
    assert_warns(&objects, &[in_pool("absent")], "leave 3 old Pods running", 10);
}

#[test]
fn daemon_sets_and_nodes_find_each_other() {
    let agent = |cpu| web(Value::Null, cpu).with(json!({"kind": "DaemonSet"}));
    assert_eq!(room_by_node(&cluster([]), &[agent("1"), pool("c", "new")]), [6, 6, 6]);

    let mut objects = cluster(running(&agent("1"), &["a", "b"]));
    assert_eq!(room_by_node(&objects, &[agent("2")]), [4, 4]);
    let narrowed = with_pod_spec(agent("1"), &json!({"nodeSelector": {"pool": "new"}}));
    assert_eq!(room_by_node(&objects, &[narrowed]), [8, 6]);
    assert_eq!(room_by_node(&objects, &[pool("c", "new")]), [6, 6, 6]);
    objects.retain(|object| object["kind"] != "DaemonSet");
    assert_eq!(room_by_node(&objects, &[pool("c", "new")]), [6, 6, 6], "its Pods show it");
}

#[test]
fn an_edited_node_keeps_its_room_and_a_new_one_takes_pods_that_wait() {
    let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    let waiting = pod("large", "6", "1Gi").with(json!({"status": {"conditions": [failed]}}));
    assert_eq!(room_by_node(&cluster([waiting]), &[node("c", "8", "8Gi")]), [8, 8, 4]);

    let objects = cluster(running(&web(1, "1"), &["a"]));
    let tainted = |effect| {
        object("Node", "a").with(json!({"spec": {"taints": [{"key": "k", "effect": effect}]}}))
    };
    assert_eq!(room_by_node(&objects, &[tainted("PreferNoSchedule")]), [6, 8]);
    assert_eq!(room_by_node(&objects, &[tainted("NoSchedule")]), [0, 8]);
    assert_eq!(room_by_node(&objects, &[tainted("NoExecute")]), [0, 6]);
}

#[test]
fn other_kinds_are_counted_or_named() {
    let empty = cluster([]);
    let as_kind = |version, kind| web(2, "1").with(json!({"apiVersion": version, "kind": kind}));
    let job =
        as_kind("batch/v1", "Job").with(json!({"spec": {"parallelism": 5, "completions": 3}}));
    assert_eq!(capacity(&empty, &[job]), 10);
    assert_eq!(capacity(&empty, &[as_kind("apps/v1", "ReplicaSet")]), 12);
    assert_eq!(capacity(&empty, &[as_kind("apps/v1", "StatefulSet")]), 12);
    assert_warns(
        &empty,
        &[as_kind("argoproj.io/v1alpha1", "Rollout")],
        "Rollout web: not counted",
        16,
    );
    assert_warns(&empty, &[as_kind("apps.kruise.io/v1beta1", "StatefulSet")], "not counted", 16);
    assert_warns(&empty, &[], "--with gave no Kubernetes object", 16);
    assert_eq!(explain(&empty, &[object("Service", "web")]).run().succeeds().stderr, "");
}

#[test]
fn a_partial_patch_is_called_that() {
    let objects = cluster(running(&web(1, "1"), &["a"]));
    let patch = |kind, name, spec: Value| object(kind, name).with(json!({"spec": spec}));
    for (patch, field) in [
        (patch("Deployment", "web", json!({"replicas": 3})), "spec.template.spec.containers"),
        (web(1, "2").with(json!({"spec": {"selector": null}})), "spec.selector"),
        (patch("Function", "hello", json!({"functionTimeout": 9})), "spec.environment"),
        (patch("Environment", "python", json!({"poolsize": 9})), "spec.runtime"),
        (json!({"op": "replace", "path": "/spec/replicas", "value": 3}), "kind"),
    ] {
        let refused = explain(&objects, &[patch]).run().exits(2);
        assert_mentions(&refused.stderr, &["partial patch", field]);
    }
}
