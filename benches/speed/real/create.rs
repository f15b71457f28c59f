//! What both webhooks add to the creation of a Function.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use super::Cluster;
use crate::{
    figures::{Sheet, median, milliseconds},
    world::World,
};
use test_support::{Autofission, Object, eventually, object};

const REVIEW_TIME: &str = "autofission_review_duration_seconds_sum";
const ROUNDS: usize = 5;
const CREATES: usize = 60;

pub fn create(cluster: &Cluster, sheet: &mut Sheet) {
    let plane = &cluster.plane;
    let mut without = Vec::new();
    let mut with = Vec::new();
    let mut inside = Vec::new();
    for _ in 0..ROUNDS {
        without.extend(creates(cluster, false));

        let command = cluster.connected(Autofission::from_path(&cluster.ours.path), plane.port);
        let webhook = command.webhook(plane);
        eventually("a first pass", || webhook.daemon.state_directory.join("ready").exists());
        let spent = || webhook.daemon.metrics().value(REVIEW_TIME, &[]).unwrap();
        let before = spent();
        with.extend(creates(cluster, true));
        inside.push((spent() - before) * 1e3 / CREATES as f64);

        drop(webhook);
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            plane.api.delete(&object(kind, "autofission"));
        }
        let probe = World::function("probe", 0);
        eventually("the webhooks to be gone", || plane.api.dry_run(&probe).is_success());
    }
    let without = median(without);
    let with = median(with);
    sheet.put("Without Autofission: median, ms", without);
    sheet.put("With it: median, ms", with);
    sheet.put("Added, ms", with - without);
    sheet.put("Both reviews inside Autofission: mean, ms", median(inside));
}

/// Each has a `MaxScale` that the webhook must lower.
fn creates(cluster: &Cluster, reviewed: bool) -> Vec<f64> {
    const EXCESSIVE: i64 = 1_000_000;
    let api = &cluster.plane.api;
    let create = |number| {
        let function = World::function(&format!("new-{number}"), number).with_max_scale(EXCESSIVE);
        sleep(Duration::from_millis(10));
        let started = Instant::now();
        let reply = api.try_create(&function);
        let took = milliseconds(started.elapsed());
        assert_eq!(reply.ok().max_scale() < EXCESSIVE, reviewed, "whether MaxScale is clamped");
        api.delete(&function);
        took
    };
    (0..CREATES).map(create).collect()
}
