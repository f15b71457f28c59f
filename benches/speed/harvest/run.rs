//! One contender, on a control plane of its own.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use test_support::{
    Autofission, Client, ControlPlane, OPT_IN, Object, Webhook, bare_environment, node,
    priority_class, read_yaml, release::CHART, repository, unmanaged_function, watch::Running,
    workloads,
};

use super::{
    CLUSTER_CPU, Contender, NODE_CPU, NODES, Options, REPLICA_CPU,
    calls::{FUNCTIONS, Load},
    cluster::{Cluster, Function, Totals},
    metrics_api,
    owners::{self, PEAK_CPU, Step},
};

/// For the first replicas to start and have metrics, and for each tool's first write.
const WARM_UP: Duration = Duration::from_mins(1);
const RUNTIME_CLASS: &str = "autofission-runtime";

pub fn run(
    contender: Contender,
    load: &Load,
    options: &Options,
    binary: &Path,
    peer: Option<&Path>,
) -> Totals {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let scrape = metrics_api::start(api);
    api.load(&NODES.map(|name| node(name, &format!("{NODE_CPU}m"), "32Gi")));
    plane.start_at_their_defaults(&[
        "deployment",
        "replicaset",
        "job",
        "horizontalpodautoscaling",
        "garbagecollector",
    ]);
    let _ours = (contender == Contender::Autofission).then(|| autofission(&plane, binary));
    // The Python tool's guide puts all of Fission's Pods in this class.
    let class = (contender == Contender::Python).then_some(RUNTIME_CLASS);
    if let Some(class) = class {
        api.create(&priority_class(class, -10));
    }

    let start = Instant::now() + WARM_UP;
    let cluster = Running::start(api, &["Pod", "Function"], Cluster::new(api, start, scrape));
    api.create(&owners::shop());
    test_support::eventually("the shop", || {
        api.list_where("Pod", "fieldSelector=status.phase%3DRunning").len() == 3
    });
    if contender != Contender::NoFunction {
        api.create(&bare_environment("worker"));
        for (index, name) in FUNCTIONS.iter().enumerate() {
            // Locked, so that no write of its MaxScale is missed.
            let mut cluster = cluster.lock();
            let (hpa, max_scale) = deploy(api, name, contender, class, options.target_cpu);
            cluster.functions.push(Function {
                hpa,
                queue: load.queue(index, options.seed),
                max_scale,
                last_write: None,
            });
        }
    }
    let _theirs = peer
        .filter(|_| contender == Contender::Python)
        .map(|peer| Autofission::from_path(peer).kubeconfig(&plane.kubeconfig).spawn());

    let seconds = f64::from(options.minutes) * 60.0;
    let sleep_until = |time: f64| sleep((start + Duration::from_secs_f64(time)) - Instant::now());
    for (time, step) in owners::steps(seconds, options.seed, class) {
        sleep_until(time);
        match step {
            Step::Create(workload) => drop(api.create(&workload)),
            Step::Delete(workload) => api.delete(&workload),
            Step::Roll(workload) => {
                let restarted = json!({"metadata": {"annotations": {"example.test/restarted": time.to_string()}}});
                api.patch(&workload, &json!({"spec": {"template": restarted}}));
            }
        }
    }
    sleep_until(seconds);
    cluster.lock().totals.clone()
}

/// With the flags that the chart gives it.
fn autofission(plane: &ControlPlane, binary: &Path) -> Webhook {
    let values = read_yaml(&repository(CHART).join("values.yaml")).remove(0);
    let flags = [
        "--drain-image=drain".to_owned(),
        format!("--min-free-cpu={}", values.text("/controller/minFreeCpu")),
        format!("--min-free-memory={}", values.text("/controller/minFreeMemory")),
    ];
    Autofission::from_path(binary)
        .kubeconfig(&plane.kubeconfig)
        .args(flags)
        .webhook_with_tiers(plane)
}

/// As `fission function create --mincpu` makes it, and with as many replicas as after a long load.
/// Returns its HPA and its `MaxScale`.
fn deploy(
    api: &Client,
    name: &str,
    contender: Contender,
    class: Option<&str>,
    target_cpu: u32,
) -> (Value, i64) {
    let per_function =
        |millicores: i64| millicores / REPLICA_CPU / i64::try_from(FUNCTIONS.len()).unwrap();
    let max_scale = per_function(if contender == Contender::Cautious {
        CLUSTER_CPU - PEAK_CPU
    } else {
        CLUSTER_CPU
    });
    // The drain's 10m come out of the runtime's, so that all contenders' replicas are of one size.
    let cpu = if contender == Contender::Autofission { "480m" } else { "490m" };
    let function = unmanaged_function(name, "worker")
        .requesting(cpu, "224Mi")
        .with_strategy(json!({"MinScale": 1, "MaxScale": max_scale}));
    let function = api.create(&function.with(json!({"metadata": {"labels": {OPT_IN: "true"}}})));

    let environment = api.get(&bare_environment("worker"));
    let deployment =
        workloads::newdeploy(&function, &environment, &json!({"priorityClassName": class}));
    let replicas = function.max_scale().min(per_function(CLUSTER_CPU - 5000));
    let deployment = api.create(&deployment.with(json!({"spec": {"replicas": replicas}})));
    let target = json!({"name": "cpu", "container": "worker", "target": {"type": "Utilization", "averageUtilization": target_cpu}});
    let metrics =
        json!({"spec": {"metrics": [{"type": "ContainerResource", "containerResource": target}]}});
    (api.create(&workloads::hpa(&function, &deployment).with(metrics)), function.max_scale())
}
