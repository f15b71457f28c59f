//! From a Pod that takes half of a Function's room to a lower `MaxScale`, amid other changes.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{Cluster, Program};
use crate::{
    figures::{Sheet, median, milliseconds, percentile},
    world::World,
};
use test_support::{Object, eventually_eq, node, pod};

/// In cores. Only one node is large enough.
const REPLICA: i64 = 40;
const ROOM: i64 = 128;

pub fn reaction(cluster: &Cluster, sheet: &mut Sheet) {
    let api = &cluster.plane.api;
    let slots = json!({"status": {"allocatable": {"pods": "250"}, "capacity": {"pods": "250"}}});
    let large = node("large", &(REPLICA * ROOM).to_string(), "1Ti").with(slots);
    let probe = World::function("probe", 0).requesting(&format!("{}m", REPLICA * 1000 - 10), "1Gi");
    api.load(&[large.clone(), probe.clone()]);

    let ours = samples(cluster, &cluster.ours, &probe, 3, 5);
    sheet.put("Autofission: median, ms", percentile(&ours, 50));
    sheet.put("Autofission: slowest, ms", percentile(&ours, 100));
    if let Some(baseline) = &cluster.baseline {
        sheet.put("Baseline: median, ms", median(samples(cluster, baseline, &probe, 3, 5)));
    }
    if let Some(peer) = &cluster.peer {
        let peer = median(samples(cluster, peer, &probe, 1, 3));
        sheet.put("Peer: median, ms", peer);
        sheet.put("Sooner than the peer, x", peer / median(ours));
    }
    api.delete(&probe);
    api.delete(&large);
}

fn samples(
    cluster: &Cluster,
    program: &Program,
    probe: &Value,
    rounds: usize,
    halvings: u32,
) -> Vec<f64> {
    let api = &cluster.plane.api;
    let mut samples = Vec::new();
    let _daemon = cluster.daemon(program, cluster.plane.port);
    cluster.with_churn(|| {
        for _ in 0..rounds {
            eventually_eq("MaxScale", ROOM, || api.max_scale(probe));
            let mut pods = Vec::new();
            for half in (1..=halvings).map(|times| ROOM >> times) {
                // Writes to one Function are 2 s apart.
                sleep(Duration::from_millis(fastrand::u64(2100..3000)));
                let taker = pod(&format!("taker-{half}"), &(half * REPLICA).to_string(), "1Gi");
                let started = Instant::now();
                pods.push(api.create(&taker.on_node("large")));
                while api.max_scale(probe) != half {
                    assert!(started.elapsed() < Duration::from_mins(10), "MaxScale is not {half}");
                    sleep((started.elapsed() / 100).max(Duration::from_millis(2)));
                }
                samples.push(milliseconds(started.elapsed()));
            }
            for pod in pods {
                api.delete(&pod);
            }
        }
    });
    samples
}
