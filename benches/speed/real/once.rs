//! One pass, beside the peer's and beside a download of the lists.

use std::{fs, path::Path, thread::sleep, time::Duration};

use serde_json::json;

use super::{Cluster, Program};
use crate::{
    figures::{Sheet, median},
    usage::{Usage, launcher},
};
use test_support::{Object, scratch};

/// What the peer reads. Autofission reads nine more lists.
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

    let first = first_pass(cluster, &cluster.ours);
    // In turns, so that both meet the same API server.
    let (runs, downloads): (Vec<_>, Vec<_>) =
        (0..RUNS).map(|_| (pass(cluster, &cluster.ours), download(cluster).wall)).unzip();
    let ours = report(&cluster.ours, first, &runs, sheet);
    let download = median(downloads);
    sheet.put("Download: wall time, s", download);
    sheet.put("Wall time against the download, x", ours.wall / download);

    let Some(peer) = &cluster.peer else { return };
    let first = first_pass(cluster, peer);
    let runs: Vec<_> = (0..PEER_RUNS).map(|_| pass(cluster, peer)).collect();
    let peer = report(peer, first, &runs, sheet);
    sheet.put("Less CPU than the peer, x", peer.cpu / ours.cpu);
    sheet.put("Less memory than the peer, x", peer.peak / ours.peak);
    sheet.put("Less wall time than the peer, x", peer.wall / ours.wall);
}

fn report(program: &Program, first: Usage, runs: &[Usage], sheet: &mut Sheet) -> Usage {
    let of = |field: fn(&Usage) -> f64| median(runs.iter().map(field));
    let usual =
        Usage { wall: of(|run| run.wall), cpu: of(|run| run.cpu), peak: of(|run| run.peak) };
    let name = program.name;
    sheet.put(format!("{name}: CPU, s"), usual.cpu);
    sheet.put(format!("{name}: peak memory, MiB"), usual.peak);
    sheet.put(format!("{name}: wall time, s"), usual.wall);
    sheet.put(format!("{name}: wall time when every Function is patched, s"), first.wall);
    usual
}

fn first_pass(cluster: &Cluster, program: &Program) -> Usage {
    let api = &cluster.plane.api;
    for function in &cluster.functions {
        api.patch(function, &json!({"metadata": {"annotations": null}}).with_max_scale(1));
    }
    let usage = pass(cluster, program);
    let written = api.list("Function").iter().filter(|function| function.max_scale() > 1).count();
    assert_eq!(written, cluster.functions.len(), "Functions that {} patched", program.name);
    usage
}

fn pass(cluster: &Cluster, program: &Program) -> Usage {
    rest();
    Usage::of(cluster.connected(launcher(&program.path), cluster.plane.port).arg("--once"))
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
    rest();
    Usage::of(curl)
}

/// Lets the API server collect the garbage of the run before.
fn rest() {
    sleep(Duration::from_millis(500));
}
