//! Autofission against a real local control plane: `cargo run --example demo [-- --keep]`.
//!
//! Every number and message that it prints is read back from the API server.

use std::process::ExitCode;

use clap::Parser;
use serde_json::{Value, json};
use test_support::{
    Client, ControlPlane, Object, RUN_AS_BINARY, bare_environment, environment, eventually_some,
    function, node, pod, priority_class,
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

    println!("Starting etcd, kube-apiserver, kube-scheduler and Autofission on 127.0.0.1 ...");
    let plane = ControlPlane::start();
    let api = &plane.api;
    plane.start_scheduler();
    api.load(&[
        node("node-1", "4", "8Gi"),
        node("node-2", "4", "8Gi"),
        priority_class("autofission-runtime", -10),
        environment("python", "490m", "240Mi").with(json!({"spec": {"runtime": {"podspec": {
            "containers": [],
            "priorityClassName": "autofission-runtime",
        }}}})),
        bare_environment("bare"),
    ]);
    let _autofission = plane.autofission().webhook(&plane);
    println!(
        "Two nodes have 4 CPUs each. A replica takes 500m: 490m for python, 10m for Fission's fetcher."
    );

    println!("\n1. A poolmgr Function opts in.");
    submit(api, &function("pooled", "python").with_strategy(json!({"ExecutorType": "poolmgr"})));

    println!("\n2. A Function without requests opts in.");
    submit(api, &function("unsized", "bare"));

    println!("\n3. The Function hello asks for MaxScale 500.");
    let hello = submit(api, &function("hello", "python").with_max_scale(500));

    println!("\n4. A service that needs 3 CPUs arrives.");
    let web = api.create(&pod("web", "3", "1Gi"));
    let host = eventually_some("the scheduler", || {
        api.get(&web)["spec"]["nodeName"].as_str().map(str::to_owned)
    });
    println!("   kube-scheduler put it on {host}");
    let hello = follow(api, &hello);

    println!("\n5. A node with 8 CPUs joins.");
    api.create(&node("node-3", "8", "16Gi"));
    follow(api, &hello);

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

/// Waits for the reconciler to change `MaxScale`, and prints the change.
fn follow(api: &Client, before: &Value) -> Value {
    let after = eventually_some("a new MaxScale", || {
        let stored = api.get(before);
        if stored.max_scale() == before.max_scale() { None } else { Some(stored) }
    });
    println!(
        "   stored: MaxScale {} -> {}, limited by {}",
        before.max_scale(),
        after.max_scale(),
        after.annotation("limited-by"),
    );
    after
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
