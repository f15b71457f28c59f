//! The binary on Kubernetes' largest cluster, which a stand-in for the API server plays.

mod clients;
mod stand_in;
mod tenants;

use std::{path::Path, thread::sleep, time::Duration};

use serde_json::Value;

use self::stand_in::StandIn;
pub use self::tenants::tenants;
use crate::{
    figures::{Sheet, percentile},
    usage,
    world::{World, stored},
};
use test_support::{Autofission, Object, Webhook, eventually, review};

const SHARINGS: [&str; 3] = ["independent", "fair", "namespace"];

fn start(server: &StandIn, binary: &Path, sharing: &str) -> Webhook {
    let command = Autofission::from_path(binary).kubeconfig(&server.kubeconfig());
    // The stand-in grants no Lease, so nothing is written.
    let webhook = command.args(["--leader-elect", "--sharing", sharing]).unregistered_webhook();
    eventually("a first pass", || webhook.daemon.state_directory.join("ready").exists());
    webhook
}

pub fn memory(world: World, binary: &Path, sheet: &mut Sheet) {
    let server = StandIn::start(world);
    for sharing in SHARINGS {
        let webhook = start(&server, binary, sharing);
        let pid = webhook.daemon.id();
        sheet.put(format!("{sharing}: CPU until ready, s"), usage::cpu(pid));
        let load = usage::load(pid, || sleep(Duration::from_secs(10)));
        sheet.put(format!("{sharing}: CPU, % of a core"), load);
        sheet.put(format!("{sharing}: resident, MiB"), usage::resident(pid));
        for _ in 0..2 {
            server.force_relist();
        }
        sheet.put(format!("{sharing}: peak after two relists, MiB"), usage::peak(pid));
        assert!(!webhook.daemon.log().contains("leading"), "its failing writes were measured");
    }
}

pub fn reviews(world: World, binary: &Path, sheet: &mut Sheet) {
    let server = StandIn::start(world);
    let bodies = bodies(world);
    for sharing in &SHARINGS[..2] {
        let webhook = start(&server, binary, sharing);
        let passes =
            || webhook.daemon.metrics().count("autofission_pass_duration_seconds_count", &[]);
        for clients in [8, 200] {
            let before = passes();
            let length = Duration::from_secs(10);
            let (times, failed) = clients::run(&webhook, &bodies, clients, length);
            let mut put =
                |label, value| sheet.put(format!("{sharing}, {clients} clients: {label}"), value);
            put("reviews a second", times.len() as f64 / length.as_secs_f64());
            put("p99, ms", percentile(&times, 99));
            put("failed", failed as f64);
            put("passes meanwhile", (passes() - before) as f64);
        }
    }
}

/// Each needs a verdict and gets a patch: creates, and updates to another shape. A tenth have a
/// shape that no stored Function has.
fn bodies(world: World) -> Vec<Value> {
    let body = |(number, old): (usize, Value)| {
        let name = if number % 2 == 0 { "new" } else { old.name() };
        let mut new = World::function(name, number + 1).with_max_scale(1_000_000);
        if number % 20 < 2 {
            new = new.requesting(&format!("{}m", 101 + number), "200Mi");
        }
        review(&stored(new), (number % 2 == 1).then(|| stored(old)).as_ref())
    };
    world.functions().enumerate().map(body).collect()
}
