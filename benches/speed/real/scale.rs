//! What the webhook adds to the creation of a Pod, while a Function goes to 500 replicas.

use std::{
    convert::identity,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::Cluster;
use crate::figures::{Sheet, milliseconds, percentile};
use test_support::{Autofission, Object, eventually, object};

const REPLICAS: usize = 500;
const TIER: &str = "/metadata/labels/autoscaling.fission.io~1tier";

pub fn scale(cluster: &Cluster, sheet: &mut Sheet) {
    let plane = &cluster.plane;
    let api = &plane.api;
    let command = cluster.connected(Autofission::from_path(&cluster.ours.path), plane.port);
    // The webhook's set-up makes it again.
    api.delete(&object("PriorityClass", "autofission-runtime"));
    let webhook = command.webhook_with_tiers(plane);
    eventually("a first pass", || webhook.daemon.state_directory.join("ready").exists());

    let mould = &cluster.world.workloads(&cluster.functions[..1], identity)[2].mould;
    let deployment = object("Deployment", &format!("newdeploy-{}", cluster.functions[0].name()));
    // The review of a Pod that its Deployment does not ask for waits for the ledger.
    api.patch(&deployment, &json!({"spec": {"replicas": 2 * REPLICAS}}));
    let name = format!("{}-1", deployment.name());
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": "1", "controller": true});
    let as_created = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"priority": null}, "status": null});
    let replica = |number: usize| {
        let pod = mould.cast(1000 + number, &cluster.world.node(number));
        serde_json::from_str::<Value>(&pod).unwrap().with(as_created.clone())
    };
    let mut created = Vec::new();
    let mut create = |pod: Value, is_reviewed: bool| {
        // About the 20 replicas a second that the ReplicaSet controller is limited to.
        sleep(Duration::from_millis(20));
        let started = Instant::now();
        let reply = api.try_create(&pod);
        let took = milliseconds(started.elapsed());
        assert_eq!(!reply.ok().text(TIER).is_empty(), is_reviewed, "whether it has a tier");
        created.push(pod);
        took
    };
    // In turns with the same Pod without Fission's labels, which the webhook is not asked about.
    let unlabelled = json!({"metadata": {"labels": {"executorType": null, "functionUid": null}}});
    let mut with = Vec::new();
    let mut without = Vec::new();
    for number in 0..REPLICAS {
        with.push(create(replica(number), true));
        without.push(create(replica(REPLICAS + number).with(unlabelled.clone()), false));
    }
    for (name, percent) in [("median", 50), ("99th percentile", 99)] {
        let (with, without) = (percentile(&with, percent), percentile(&without, percent));
        sheet.put(format!("Without the webhook: {name}, ms"), without);
        sheet.put(format!("With it: {name}, ms"), with);
        sheet.put(format!("Added: {name}, ms"), with - without);
    }
    let route = [("route", "mutate-pods")];
    let spent = webhook.daemon.metrics().value("autofission_review_duration_seconds_sum", &route);
    sheet.put("Inside Autofission: mean, ms", spent.unwrap() * 1e3 / REPLICAS as f64);

    api.delete(&object("MutatingWebhookConfiguration", "autofission-pods"));
    cluster.unregister_webhooks();
    for pod in created {
        api.delete(&pod);
    }
}
