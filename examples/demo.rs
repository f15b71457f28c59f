//! Autofission against a real local control plane: `cargo run --example demo [-- --keep]`.
//!
//! Every result that it prints is read back from the API server, or counted by the callers. The
//! kubelet, kube-proxy, the runtime and Fission's executor and router are stand-ins.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use serde_json::{Value, json};
use test_support::traffic::{Callers, Calls, KubeProxy, OnSigterm};
use test_support::{
    Client, ControlPlane, Executor, Kubelet, Object, PodRecord, RUN_AS_BINARY, bare_environment,
    environment, eventually, eventually_some, function, node, pod,
};

/// Shows Autofission at work on a local control plane, with no cluster needed.
#[derive(Parser)]
struct Options {
    /// Leave everything running until Ctrl-C, and print a kubeconfig for kubectl
    #[arg(long)]
    keep: bool,
}

fn main() -> ExitCode {
    if std::env::var_os(RUN_AS_BINARY).is_some() {
        return autofission::run();
    }
    let options = Options::parse();

    println!("Starting Kubernetes' control plane and Autofission on 127.0.0.1 ...");
    let plane = ControlPlane::start();
    let api = &plane.api;
    plane.start_scheduler();
    plane.start_controllers(&[
        "deployment",
        "replicaset",
        "horizontalpodautoscaling",
        "endpointslice",
    ]);
    api.load(&[
        node("node-1", "4", "8Gi"),
        node("node-2", "4", "8Gi"),
        environment("python", "480m", "224Mi")
            .with(json!({"spec": {"terminationGracePeriod": 360}})),
        bare_environment("bare"),
    ]);
    let _autofission =
        plane.autofission().arg("--drain-image=autofission").webhook_with_tiers(&plane);
    let calls = Calls::default();
    let kubelet = Kubelet::serving(api, OnSigterm::Exit, &calls);
    let kube_proxy = KubeProxy::start(api);
    let executor = Executor::start(api, None);
    println!(
        "Two nodes have 4 CPUs each. A replica takes 500m, with Fission's fetcher and our drain."
    );

    println!("\n1. A poolmgr Function opts in.");
    submit(api, &function("pooled", "python").with_strategy(json!({"ExecutorType": "poolmgr"})));

    println!("\n2. A Function without requests opts in.");
    submit(api, &function("unsized", "bare"));

    println!("\n3. The Function hello asks for MaxScale 500, and becomes busy.");
    println!(
        "   48 callers send GETs and POSTs that take 0.3 to 2 s. The Environment's grace is 360 s."
    );
    let hello = function("hello", "python");
    executor.deploy(&submit(api, &hello.clone().with_max_scale(500)));
    executor.set_busy("hello", true);
    show_replicas(api, &kubelet, &hello, None);
    let callers = Callers::start(&kube_proxy, "hello", 48, 300..=2000);
    eventually("the calls to be under way", || callers.finished() >= 300);

    println!("\n4. A service that needs 3 CPUs arrives on the full cluster.");
    let before = api.max_scale(&hello);
    let arrival = Instant::now();
    api.create(&pod("web", "3", "1Gi").with(json!({"metadata": {"labels": {"app": "web"}}})));
    show_start(&kubelet, "app", "web", arrival);
    let before = show_replicas(api, &kubelet, &hello, Some(before));

    println!("\n5. A request wakes the Function report, whose replica needs 1.5 CPUs.");
    executor.deploy(&api.create(&function("report", "python").requesting("1480m", "224Mi")));
    let arrival = Instant::now();
    executor.set_demand("report", 1);
    show_start(&kubelet, "functionName", "report", arrival);
    let before = show_replicas(api, &kubelet, &hello, Some(before));

    println!("\n6. A node with 8 CPUs joins.");
    api.create(&node("node-3", "8", "16Gi"));
    show_replicas(api, &kubelet, &hello, Some(before));

    let outcome = callers.stop(&calls);
    let (sent, lost, repeated) = (outcome.sent, outcome.failed.len(), outcome.ran_twice);
    println!("\nOf {sent} requests, {lost} were lost and {repeated} ran twice.");

    if options.keep {
        keep_running(&plane);
    }
    ExitCode::SUCCESS
}

/// Creates a Function, and prints the API server's answer.
fn submit(api: &Client, function: &Value) -> Value {
    let reply = api.try_create(function);
    for warning in &reply.warnings {
        println!("   warning: {warning}");
    }
    if reply.is_success() {
        println!("   stored: MaxScale {}", api.max_scale(function));
    } else {
        let refusal = reply.refusal();
        let cause =
            refusal.split_once("denied the request: ").map_or(&*refusal, |(_, cause)| cause);
        println!("   refused: {cause}");
    }
    reply.json()
}

/// Waits for the Pod with this label to start, and prints what that cost hello.
fn show_start(kubelet: &Kubelet, label: &str, value: &str, arrival: Instant) {
    let (node, started) = eventually_some("the Pod to start", || {
        let pod = kubelet.history(label, value).pop()?;
        pod.node.zip(pod.started)
    });
    println!("   started on {node} after {:.1?}", started - arrival);
    let mut victims = kubelet.history("functionName", "hello");
    victims.retain(|pod| pod.preempted && pod.ended > Some(arrival));
    println!("   kube-scheduler preempted hello's replicas: {}", tiers(&victims));
}

/// Waits until a busy Function runs at a new `MaxScale`, which it prints and returns.
fn show_replicas(api: &Client, kubelet: &Kubelet, function: &Value, before: Option<i64>) -> i64 {
    let mut stored = Value::Null;
    let mut replicas = Vec::new();
    eventually("the replicas to reach a new MaxScale", || {
        stored = api.get(function);
        replicas = kubelet.history("functionName", function.name());
        replicas.retain(PodRecord::is_running);
        Some(stored.max_scale()) != before
            && i64::try_from(replicas.len()) == Ok(stored.max_scale())
    });
    if let Some(before) = before {
        let limit = stored.annotation("limited-by");
        println!("   stored: MaxScale {before} -> {}, limited by {limit}", stored.max_scale());
    }
    println!("   running: {}", tiers(&replicas));
    stored.max_scale()
}

fn tiers(replicas: &[PodRecord]) -> String {
    let base = replicas.iter().filter(|pod| pod.is_base()).count();
    let surplus = replicas.iter().filter(|pod| pod.is_surplus()).count();
    format!("{base} base, {surplus} surplus")
}

/// Ctrl-C needs no handler: the harness cleans up however this process ends.
fn keep_running(plane: &ControlPlane) -> ! {
    let kubectl = plane.kubectl();
    println!("\nStill running; Ctrl-C stops and removes everything. In another terminal:\n");
    println!("  export KUBECONFIG={}", plane.kubeconfig.display());
    println!("  {} get function hello -o yaml", kubectl.get_program().display());
    loop {
        std::thread::park();
    }
}
