//! One pass, beside the peer's and beside a download of the lists.

use std::{fs, path::Path, thread::sleep, time::Duration};

use serde_json::json;

use super::{Cluster, Program, meter::Meter};
use crate::{
    figures::{Sheet, median},
    usage::{Usage, launcher},
};
use test_support::{Object, scratch};

/// What the peer reads. Autofission reads more.
const LISTS: [&str; 4] = [
    "api/v1/pods",
    "api/v1/nodes",
    "apis/fission.io/v1/functions",
    "apis/fission.io/v1/environments",
];
const RUNS: usize = 9;
const PEER_RUNS: usize = 3;

pub fn once(cluster: &Cluster, sheet: &mut Sheet) {
    let pods = cluster.plane.api.http.get("/api/v1/pods?pretty=false").unwrap().text;
    sheet.put("The list of Pods, MB", pods.len() as f64 / 1e6);

    let mut builds: Vec<_> =
        cluster.builds().map(|build| (build, first_pass(cluster, build), Vec::new())).collect();
    let mut downloads = Vec::new();
    // In turns, so that all meet the same API server.
    for _ in 0..RUNS {
        for (build, _, runs) in &mut builds {
            runs.push(pass(cluster, build));
        }
        downloads.push(download(cluster).wall);
    }
    let reports = builds.iter().map(|(build, first, runs)| report(build, first, runs, sheet));
    let ours = reports.collect::<Vec<_>>()[0];
    let download = median(downloads);
    sheet.put("Download: wall time, s", download);
    sheet.put("Wall time against the download, x", ours.wall / download);

    let Some(peer) = &cluster.peer else { return };
    let first = first_pass(cluster, peer);
    let runs: Vec<_> = (0..PEER_RUNS).map(|_| pass(cluster, peer)).collect();
    let peer = report(peer, &first, &runs, sheet);
    sheet.put("Less CPU than the peer, x", peer.cpu / ours.cpu);
    sheet.put("Less memory than the peer, x", peer.peak / ours.peak);
    sheet.put("Less wall time than the peer, x", peer.wall / ours.wall);
}

struct Run {
    usage: Usage,
    /// In seconds, with the collection of its garbage.
    server_cpu: f64,
    megabytes: f64,
}

fn report(program: &Program, first: &Run, runs: &[Run], sheet: &mut Sheet) -> Usage {
    let of = |field: fn(&Usage) -> f64| median(runs.iter().map(|run| field(&run.usage)));
    let usual =
        Usage { wall: of(|run| run.wall), cpu: of(|run| run.cpu), peak: of(|run| run.peak) };
    let name = program.name;
    sheet.put(format!("{name}: CPU, s"), usual.cpu);
    sheet.put(format!("{name}: peak memory, MiB"), usual.peak);
    sheet.put(format!("{name}: wall time, s"), usual.wall);
    sheet.put(format!("{name}: wall time when every Function is patched, s"), first.usage.wall);
    let server_cpu = runs.iter().map(|run| run.server_cpu).sum::<f64>() / runs.len() as f64;
    sheet.put(format!("{name}: the API server's CPU, mean, s"), server_cpu);
    sheet.put(format!("{name}: traffic when every Function is patched, MB"), first.megabytes);
    usual
}

/// Only this one passes a meter, which takes CPU.
fn first_pass(cluster: &Cluster, program: &Program) -> Run {
    let api = &cluster.plane.api;
    for function in &cluster.functions {
        api.patch(function, &json!({"metadata": {"annotations": null}}).with_max_scale(1));
    }
    let meter = Meter::before(cluster.plane.port);
    let run = pass_through(cluster, program, meter.port);
    let written = api.list("Function").iter().filter(|function| function.max_scale() > 1).count();
    assert_eq!(written, cluster.functions.len(), "Functions that {} patched", program.name);
    Run { megabytes: meter.bytes() / 1e6, ..run }
}

fn pass(cluster: &Cluster, program: &Program) -> Run {
    pass_through(cluster, program, cluster.plane.port)
}

fn pass_through(cluster: &Cluster, program: &Program, port: u16) -> Run {
    let before = cluster.server_cpu();
    let usage = Usage::of(cluster.connected(launcher(&program.path), port).arg("--once"));
    rest();
    Run { usage, server_cpu: cluster.server_cpu() - before, megabytes: 0.0 }
}

/// All lists at once, unpaged and thrown away.
fn download(cluster: &Cluster) -> Usage {
    let plane = &cluster.plane;
    let authority = scratch("curl").join("ca.crt");
    fs::write(&authority, plane.authority.pem()).unwrap();
    let mut curl = launcher(Path::new("curl"))
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .args(["--no-progress-meter", "--fail", "--http1.1", "--parallel", "--parallel-immediate"])
        .args(["--oauth2-bearer", &plane.autofission_token, "--cacert"])
        .arg(authority);
    for list in LISTS {
        let url = format!("{}/{list}?pretty=false", plane.api.http.url);
        curl = curl.args(["--output", "/dev/null", &url]);
    }
    let usage = Usage::of(curl);
    rest();
    usage
}

/// Lets the API server collect the garbage of a run.
fn rest() {
    sleep(Duration::from_millis(500));
}
