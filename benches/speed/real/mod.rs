//! The rows that need a real API server.

mod churn;
mod create;
mod idle;
mod meter;
mod once;
mod reaction;
mod scale;
mod steady;

use std::{
    convert::identity,
    path::{Path, PathBuf},
    time::Instant,
};

use serde_json::Value;

pub use self::{
    create::create, idle::idle, once::once, reaction::reaction, scale::scale, steady::steady,
};
use crate::{
    usage,
    world::{Workload, World},
};
use test_support::{Autofission, ControlPlane, Process, eventually, eventually_within, object};

pub struct Cluster {
    plane: ControlPlane,
    world: World,
    functions: Vec<Value>,
    ours: Program,
    baseline: Option<Program>,
    peer: Option<Program>,
}

struct Program {
    name: &'static str,
    path: PathBuf,
}

impl Cluster {
    pub fn start(
        world: World,
        binary: &Path,
        baseline: Option<&Path>,
        peer: Option<&Path>,
    ) -> Self {
        let started = Instant::now();
        let plane = ControlPlane::start();
        let api = &plane.api;
        api.load_concurrently(&world.setting());
        let functions = api.load(&world.functions().collect::<Vec<_>>());
        let companions: Vec<_> = functions.iter().flat_map(|f| world.companions(f)).collect();
        api.load_concurrently(&companions);
        eventually("the PriorityClass to be known", || {
            let replica = &world.workloads(&functions[..1], identity)[2];
            let pod = serde_json::from_str(&replica.pods().next().unwrap()).unwrap();
            api.dry_run(&pod).is_success()
        });
        let mut count = 0;
        for batch in world.workloads(&functions, identity).chunks(50) {
            let pods = batch.iter().flat_map(Workload::pods);
            let pods: Vec<Value> = pods.map(|pod| serde_json::from_str(&pod).unwrap()).collect();
            api.load_concurrently(&pods);
            count += pods.len();
        }
        eprintln!("  loaded {} nodes and {count} Pods in {:.0?}", world.nodes, started.elapsed());
        let program = |name, path: &Path| Program { name, path: path.to_owned() };
        let ours = program("Autofission", binary);
        let peer = peer.map(|path| program("Peer", path));
        let baseline = baseline.map(|path| program("Baseline", path));
        Self { plane, world, functions, ours, baseline, peer }
    }

    /// Those of Autofission.
    fn builds(&self) -> impl Iterator<Item = &Program> {
        [&self.ours].into_iter().chain(&self.baseline)
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        self.builds().chain(&self.peer)
    }

    /// Of the API server and etcd so far, in seconds.
    fn server_cpu(&self) -> f64 {
        self.plane.process_ids().into_iter().map(usage::cpu).sum()
    }

    fn unregister_webhooks(&self) {
        let api = &self.plane.api;
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            api.delete(&object(kind, "autofission"));
        }
        let probe = World::function("probe", 0);
        eventually("the webhooks to be gone", || api.dry_run(&probe).is_success());
    }

    /// The port is the API server's, or a meter's.
    fn connected(&self, command: Autofission, port: u16) -> Autofission {
        command.kubeconfig(&self.plane.kubeconfig_for(port, &self.plane.autofission_token))
    }

    /// Runs a program at its defaults, and waits until its first pass has written everything.
    fn daemon(&self, program: &Program, port: u16) -> Process {
        let command = self.connected(Autofission::from_path(&program.path), port);
        let marker = command.directory.join("state/ready");
        let mut process = command.spawn();
        eventually_within(std::time::Duration::from_mins(10), "a first pass", || {
            assert!(process.is_running(), "{} has ended", program.name);
            marker.exists()
        });
        process
    }
}
