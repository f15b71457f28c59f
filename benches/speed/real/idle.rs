//! The smallest installation.

use std::{path::Path, thread::sleep, time::Duration};

use super::Cluster;
use crate::{figures::Sheet, usage, world::World};
use test_support::Autofission;

pub fn idle(binary: &Path, sheet: &mut Sheet) {
    let cluster = Cluster::start(World::new(10), binary, None, None);
    let command = cluster.connected(Autofission::from_path(binary), cluster.plane.port);
    let webhook = command.arg("--leader-elect").webhook(&cluster.plane);
    webhook.daemon.metrics();
    let pid = webhook.daemon.id();
    sheet.put("CPU, % of a core", usage::load(pid, || sleep(Duration::from_secs(30))));
    sheet.put("Resident, MiB", usage::resident(pid));
    sheet.put("The binary, MB", binary.metadata().unwrap().len() as f64 / 1e6);
}
