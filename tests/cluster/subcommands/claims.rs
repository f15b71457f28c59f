//! What `status`, `explain` and the what-ifs say of cuts, held ceilings and claims.

use serde_json::{Value, json};

use super::{TIER, TIER_FLAGS, dump, findings_of, json_of, parsed, tier_classes};
use crate::scene::{assert_mentions, assert_warns, room_for, run_replicas};
use test_support::{
    Autofission, Object, deployment, environment, eventually, eventually_some, function,
    function_deployment, node, object, pod, priority_class, replica,
};

fn stored(name: &str) -> Value {
    function(name, "python").with(json!({"metadata": {"uid": name}}))
}

/// `hello` fills node `a` with 8 replicas. These objects come last, and replace their namesakes.
fn full_node(others: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let hello = stored("hello").with_max_scale(8);
    let mut objects = vec![node("a", "4", "8Gi"), environment("python", "490m", "240Mi")];
    for index in 0..8 {
        objects.push(replica(&hello, &format!("hello-{index}"), "490m", "240Mi").on_node("a"));
    }
    objects.push(hello);
    objects.extend(others);
    objects
}

fn unschedulable(pod: Value) -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    pod.with(json!({"status": {"conditions": [condition]}}))
}

fn quota(hard: &Value) -> Value {
    object("ResourceQuota", "team").with(json!({"spec": {"hard": hard}, "status": {"hard": hard}}))
}

fn refused_by_quota(deployment: Value) -> Value {
    let message = "pods is forbidden: exceeded quota: team";
    let condition = json!({"type": "ReplicaFailure", "status": "True", "message": message});
    deployment.with(json!({"status": {"conditions": [condition]}}))
}

/// A Deployment of one Pod.
fn web(cpu: &str) -> Value {
    let spec = &pod("", cpu, "64Mi")["spec"];
    deployment("web", &json!({"metadata": {"labels": {"app": "web"}}, "spec": spec}))
}

fn on_dump(arguments: &[&str], objects: &[Value]) -> Autofission {
    Autofission::new().args(arguments).arg("-f").arg(dump(objects))
}

fn explain(objects: &[Value]) -> Autofission {
    on_dump(&["explain", "hello"], objects)
}

fn text(autofission: Autofission) -> String {
    autofission.run().succeeds().stdout
}

/// The kind and the count of each cut. With the ceiling, they must add up to the running replicas.
#[track_caller]
fn cuts(explained: &Value) -> Value {
    let cuts = explained["cuts"].as_array().unwrap();
    let ended: u64 = cuts.iter().map(|cut| cut["count"].as_u64().unwrap()).sum();
    assert_eq!(explained["running"], explained["ceiling"].as_u64().unwrap() + ended);
    cuts.iter().map(|cut| json!([cut["kind"], cut["count"]])).collect()
}

/// The reason, the room and the replicas beyond it. Those two must add up to the ceiling.
#[track_caller]
fn hold(explained: &Value) -> Value {
    let hold = &explained["hold"];
    let number = |field: &str| hold[field].as_u64().unwrap_or_else(|| panic!("{explained:#}"));
    assert_eq!(explained["ceiling"], number("room") + number("beyond"));
    json!([hold["reason"], hold["room"], hold["beyond"]])
}

#[test]
fn each_cut_says_whom_it_serves_and_which_replicas_end() {
    let objects = full_node([
        unschedulable(pod("web", "1", "64Mi")),
        unschedulable(pod("huge", "64", "64Mi")),
        stored("hello").with_max_scale(8).annotated("max-scale", "5"),
    ]);
    insta::assert_snapshot!("explain", text(explain(&objects).env("COLUMNS", "80")));
    let explained = json_of(explain(&objects));
    assert_eq!(cuts(&explained), json!([["pod", 2], ["policy", 1]]));
    assert_eq!(explained["cuts"][0]["for"], "Pod default/web");
    assert_eq!(explained["cuts"][0]["victims"][0], json!({"pod": "hello-7", "node": "a"}));

    let status = text(on_dump(&["status"], &objects));
    assert_mentions(&status, &["Claims: 1 served, 1 unservable. Cuts end 2 replicas for them."]);
    let claims = json_of(on_dump(&["status"], &objects))["claims"].take();
    assert_mentions(&claims.to_string(), &["Pod default/huge", "Pod default/web"]);
    assert!(!text(on_dump(&["status"], &full_node([]))).contains("Claims"));
}

#[test]
fn cuts_for_a_rollout_and_for_lost_nodes_add_up() {
    let rolling = function_deployment(&stored("hello"), "490m", "240Mi")
        .with(json!({"spec": {"replicas": 8}, "status": {"replicas": 9, "updatedReplicas": 1}}));
    let surge = unschedulable(replica(&stored("hello"), "new", "490m", "240Mi"));
    assert_eq!(cuts(&json_of(explain(&full_node([rolling, surge])))), json!([["rollout", 1]]));

    let shrunk = full_node([node("a", "3", "8Gi")]);
    assert_eq!(cuts(&json_of(explain(&shrunk))), json!([["node", 2]]));

    let down = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let mut lost = full_node([node("a", "4", "8Gi").with(down), node("b", "100m", "8Gi")]);
    assert_eq!(cuts(&json_of(explain(&lost))), json!([]), "the node may come back");
    lost.retain(|object| object["kind"] != "Node" || object.name() != "a");
    assert_mentions(
        &text(explain(&lost)),
        &["8 of 8 running replicas, which leaves 0, but", "and 3 more, which -o wide lists"],
    );
    assert_mentions(&text(explain(&lost).args(["-o", "wide"])), &["hello-0", "hello-7"]);
}

#[test]
fn a_held_ceiling_says_why() {
    let lowered = full_node([quota(&json!({"requests.cpu": "2500m"}))]);
    assert_eq!(hold(&json_of(explain(&lowered))), json!(["quota", 5, 3]));
    assert_mentions(&text(explain(&lowered)), &["3 running replicas beyond its capacity of 5"]);
    assert_mentions(&text(on_dump(&["status"], &lowered)), &["quota/team (held)"]);

    let rollout = json!({"spec": {"replicas": 8}, "status": {"replicas": 8, "updatedReplicas": 0}});
    let larger = full_node([function_deployment(&stored("hello"), "990m", "240Mi").with(rollout)]);
    assert_eq!(hold(&json_of(explain(&larger))), json!(["placement", 4, 4]));

    // Without a Deployment, nothing would take the room that `idle` is due.
    let shared = full_node([stored("idle").with_strategy(json!({"MinScale": 2, "MaxScale": 9}))]);
    let explained = json_of(explain(&shared).arg("--sharing=fair"));
    assert_eq!((&explained["ceiling"], &explained["hold"]), (&json!(8), &Value::Null));

    assert_eq!(json_of(explain(&full_node([])))["hold"], Value::Null);
}

#[test]
fn running_replicas_stay_whatever_rejects_new_ones() {
    let minimum = json!({"spec": {"limits": [{"type": "Container", "min": {"cpu": "100m"}}]}});
    let class = json!({"priorityClassName": "deleted", "priority": -5});
    let podspec = json!({"priorityClassName": "deleted", "containers": []});
    let in_deleted_class = vec![
        priority_class("system-node-critical", 2_000_001_000),
        environment("python", "490m", "240Mi")
            .with(json!({"spec": {"runtime": {"podspec": podspec}}})),
        replica(&stored("hello"), "hello-0", "490m", "240Mi")
            .on_node("a")
            .with(json!({"spec": class})),
    ];
    for cause in [
        vec![quota(&json!({"limits.memory": "64Gi"}))],
        vec![object("LimitRange", "floor").with(minimum)],
        in_deleted_class,
    ] {
        let objects = full_node(cause);
        assert_eq!(hold(&json_of(explain(&objects))), json!(["rejected", 0, 8]));
        for command in [explain(&objects), on_dump(&["status"], &objects)] {
            assert_mentions(&text(command), &["8 running replicas stay, but none can be replaced"]);
        }
    }
}

#[test]
fn a_rejection_reaches_the_webhook_doctor_and_an_event() {
    const WORDS: [&str; 2] = ["memory limit", "4 running replicas stay, but none can be replaced"];
    let plane = room_for(4);
    let hello = plane.api.create(&function("hello", "python").with_max_scale(4));
    run_replicas(&plane, &hello, 4);
    let hard = json!({"limits.memory": "64Gi"});
    plane.api.set_status(&plane.api.create(&quota(&hard)), &json!({"hard": hard}));
    let _webhook = plane.autofission().webhook(&plane);

    let event = eventually_some("an Event", || plane.api.events(&hello, "Rejected").pop());
    assert_eq!(event["type"], "Warning");
    assert_mentions(event.text("/note"), &WORDS);
    assert_mentions(findings_of(plane.autofission(), "function")[0].text("/message"), &WORDS);
    eventually("its annotations", || plane.api.get(&hello).annotation("limited-by") == "rejected");
    let reply = plane.api.try_patch(&hello, &json!({}).annotated("weight", "2"));
    assert_warns(&reply.warnings, &WORDS);
    assert_eq!(reply.ok().max_scale(), 4);
}

#[test]
fn a_claimant_is_told_the_state_of_its_claim() {
    let cold = stored("cold");
    let own_claim = |objects: &[Value], sharing: &str| {
        let explained = json_of(on_dump(&["explain", "cold", "--sharing", sharing], objects));
        let [claim] = &explained["claims"].as_array().unwrap()[..] else { panic!("{explained:#}") };
        json!([claim["kind"], claim["state"], claim["victims"]])
    };
    let first = |cpu| unschedulable(replica(&cold, "cold-0", cpu, "240Mi"));
    let waiting = full_node([cold.clone(), first("490m")]);
    assert_eq!(own_claim(&waiting, "independent"), json!(["pod", "served", 1]));
    assert_mentions(
        &text(on_dump(&["explain", "cold"], &waiting)),
        &["For Pod default/cold-0, its first replica: served, as a cut ends 1 replica"],
    );
    let too_large = full_node([cold.clone(), first("64")]);
    assert_eq!(own_claim(&too_large, "independent"), json!(["pod", "unservable", 0]));

    let workload = function_deployment(&cold, "490m", "240Mi");
    let full_quota = quota(&json!({"requests.cpu": "4"}));
    let refused = full_node([cold.clone(), full_quota, refused_by_quota(workload.clone())]);
    assert_eq!(own_claim(&refused, "independent"), json!(["quota", "served", 1]));
    assert_eq!(cuts(&json_of(explain(&refused))), json!([["quota", 1]]));

    let busy = cold.clone().with_strategy(json!({"MinScale": 1}));
    let running = replica(&cold, "cold-0", "490m", "240Mi").on_node("b");
    let rival = function_deployment(&stored("hello"), "490m", "240Mi")
        .with(json!({"spec": {"replicas": 8}}));
    let owed = full_node([busy, workload, rival, node("b", "1", "8Gi"), running]);
    assert_eq!(own_claim(&owed, "fair"), json!(["fair-share", "served", 3]));
    assert_eq!(cuts(&json_of(explain(&owed).arg("--sharing=fair"))), json!([["fair-share", 3]]));
}

#[test]
fn a_drain_cuts_for_the_pods_that_must_move() {
    let owned = json!({"metadata": {"ownerReferences": [{"kind": "StatefulSet"}]}});
    let database = pod("database", "1", "64Mi").on_node("b").with(owned);
    let objects = full_node([node("b", "1", "8Gi"), database.clone()]);
    assert_eq!(cuts(&json_of(explain(&objects).arg("--without-node=b"))), json!([["pod", 2]]));

    // With a volume it is no claim, so only preemption gives it room.
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let database = database.with(json!({"spec": {"volumes": [volume]}}));
    let mut objects = full_node([node("b", "1", "8Gi"), database]);
    assert_eq!(cuts(&json_of(explain(&objects).arg("--without-node=b"))), json!([]));
    objects.extend(tier_classes());
    for name in ["hello-6", "hello-7"] {
        objects.push(replica(&stored("hello"), name, "490m", "240Mi").on_node("a").with(json!({
            "metadata": {"labels": {TIER: "surplus"}},
            "spec": {"priorityClassName": "surplus", "priority": -11},
        })));
    }
    let drained = json_of(explain(&objects).args(TIER_FLAGS).arg("--without-node=b"));
    assert_eq!(cuts(&drained), json!([["pod", 2]]));
}

#[test]
fn a_what_if_knows_what_a_quota_does() {
    let with = |objects: &[Value], added: Value| explain(objects).arg("--with").arg(dump(&[added]));
    assert_eq!(cuts(&json_of(with(&full_node([]), web("1")))), json!([["pod", 2]]));

    let full_quota = quota(&json!({"requests.cpu": "4"}));
    let objects = full_node([node("b", "4", "8Gi"), full_quota.clone()]);
    assert_eq!(cuts(&json_of(with(&objects, web("1")))), json!([["quota", 2]]));

    let bare = with(&objects, pod("job", "1", "64Mi")).args(["-o", "json"]).run().succeeds();
    assert_mentions(&bare.stderr, &["a ResourceQuota would refuse 1 Pod"]);
    assert_eq!(parsed(&bare)["capacity"], 8);

    let edited = full_quota.with(json!({"spec": {"hard": {"requests.cpu": "2"}}}));
    assert_eq!(hold(&json_of(with(&objects, edited))), json!(["quota", 4, 4]));
}
