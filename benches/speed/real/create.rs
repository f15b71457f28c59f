//! What both webhooks add to the creation of a Function.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use super::{Cluster, Program};
use crate::{
    figures::{Sheet, median, milliseconds},
    world::World,
};
use test_support::{Autofission, Object, eventually};

const REVIEW_TIME: &str = "autofission_review_duration_seconds_sum";
const ROUNDS: usize = 5;
const CREATES: usize = 60;

pub fn create(cluster: &Cluster, sheet: &mut Sheet) {
    let mut without = Vec::new();
    let mut builds: Vec<_> =
        cluster.builds().map(|build| (build, Vec::new(), Vec::new())).collect();
    for _ in 0..ROUNDS {
        without.extend(creates(cluster, false));
        for (build, with, inside) in &mut builds {
            let (times, spent) = reviewed_creates(cluster, build);
            with.extend(times);
            inside.push(spent);
        }
    }
    let without = median(without);
    sheet.put("Without a webhook: median, ms", without);
    for (Program { name, .. }, with, inside) in builds {
        sheet.put(format!("{name}: added to the median, ms"), median(with) - without);
        sheet.put(format!("{name}: inside it, mean of both reviews, ms"), median(inside));
    }
}

/// The time of each create, and the mean time inside the program.
fn reviewed_creates(cluster: &Cluster, build: &Program) -> (Vec<f64>, f64) {
    let command = cluster.connected(Autofission::from_path(&build.path), cluster.plane.port);
    let webhook = command.webhook(&cluster.plane);
    eventually("a first pass", || webhook.daemon.state_directory.join("ready").exists());
    let spent = || webhook.daemon.metrics().value(REVIEW_TIME, &[]).unwrap();
    let before = spent();
    let times = creates(cluster, true);
    let inside = (spent() - before) * 1e3 / CREATES as f64;
    cluster.unregister_webhooks();
    (times, inside)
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
