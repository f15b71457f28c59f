//! The cost of following a cluster in which 20 Pods a second change.

use std::{thread::sleep, time::Duration};

use super::{Cluster, meter::Meter};
use crate::{figures::Sheet, usage};
use test_support::Metrics;

const LISTED: [&str; 6] =
    ["pods", "nodes", "functions", "environments", "deployments", "horizontalpodautoscalers"];

pub fn steady(cluster: &Cluster, length: Duration, sheet: &mut Sheet) {
    sheet.put("Length, s", length.as_secs_f64());
    let server_load = |work: &mut dyn FnMut()| {
        let before = cluster.server_cpu();
        cluster.with_churn(work);
        (cluster.server_cpu() - before) / length.as_secs_f64() * 100.0
    };
    sheet.put(
        "The API server's CPU with no program, % of a core",
        server_load(&mut || sleep(length)),
    );
    for program in cluster.programs() {
        let meter = Meter::before(cluster.plane.port);
        let mut daemon = cluster.daemon(program, meter.port);
        let pid = daemon.id();
        let name = program.name;
        let counters = || {
            let [lists, writes] = requests(cluster);
            [lists, writes, meter.bytes() / 1e6]
        };
        let before = counters();
        let mut early = 0.0;
        let mut load = 0.0;
        let server = server_load(&mut || {
            load = usage::load(pid, || {
                sleep(length / 5);
                early = usage::resident(pid);
                sleep(length * 4 / 5);
            });
        });
        assert!(daemon.is_running(), "{name} has ended");
        sheet.put(format!("{name}: CPU, % of a core"), load);
        sheet.put(format!("{name}: the API server's CPU, % of a core"), server);
        sheet.put(format!("{name}: resident after a fifth of the time, MiB"), early);
        sheet.put(format!("{name}: resident at the end, MiB"), usage::resident(pid));
        let labels = ["list requests", "patches", "traffic with the API server, MB"];
        for ((label, after), before) in labels.iter().zip(counters()).zip(before) {
            sheet.put(format!("{name}: {label}"), after - before);
        }
    }
}

/// The lists and the patches that the API server has counted.
fn requests(cluster: &Cluster) -> [f64; 2] {
    let metrics = Metrics(cluster.plane.api.http.get("/metrics").unwrap().text);
    let count = |verb, resource| {
        metrics.count("apiserver_request_total", &[("verb", verb), ("resource", resource)]) as f64
    };
    [LISTED.iter().map(|resource| count("LIST", resource)).sum(), count("PATCH", "functions")]
}
