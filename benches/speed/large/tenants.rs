//! The inputs with which one tenant could cost the most memory or CPU.
//!
//! `scale` is 1 or 10, and multiplies the number of objects.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
};

use serde_json::{Value, json};

use super::stand_in::StandIn;
use crate::{
    figures::Sheet,
    usage::{self, Usage},
    world::{Mould, Workload, stored},
};
use test_support::{
    Autofission, Object, environment, eventually, free_port, function, node, pod,
    unmanaged_function,
};

const HOSTNAME: &str = "kubernetes.io/hostname";

pub fn tenants(scale: usize, binary: &Path, sheet: &mut Sheet) {
    let mut measure = |input: &str, server: StandIn| {
        // Unlike `--once`, it succeeds even where some Functions have no verdict.
        let status = usage::launcher(binary).kubeconfig(&server.kubeconfig());
        let usage = Usage::of(status.args(["status", "--all-namespaces"]));
        sheet.put(format!("{input}: peak, MiB"), usage.peak);
        sheet.put(format!("{input}: CPU, s"), usage.cpu);
    };
    measure("Large annotations", large_annotations(scale));
    measure("Bound Pods alone", pending_pods(scale, 0, ""));
    measure("And Pending ones that avoid all", pending_pods(scale, 300, "app"));
    measure("And Pending ones that avoid a tenth", pending_pods(scale, 300, "batch"));
    measure("Resource names on nodes", resources_of_nodes(scale));
    measure("Resource names in an Environment", resources_of_an_environment(scale));
    measure("Shapes beside waiting Pods", shapes_beside_waiting_pods(scale));
    stalled_scrapes(scale, binary, sheet);
}

fn nodes(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|number| node(&format!("node-{number}"), "32", "128Gi"))
}

/// Each of a shape of its own.
fn functions(count: usize, name: &str) -> impl Iterator<Item = Value> {
    let functions = (0..count).map(move |number| {
        function(&format!("{name}-{number}"), "python")
            .with(json!({"metadata": {"uid": format!("uid-{number}")}}))
            .requesting(&format!("{}m", 100 + number), "128Mi")
    });
    functions.chain([environment("python", "100m", "128Mi")])
}

/// Enough for the scheduler to have hundreds of choices on 13 nodes.
fn few_waiting_pods() -> impl Iterator<Item = Value> {
    (0..3).map(|number| pod(&format!("waiting-{number}"), "1", "1Gi"))
}

fn large_annotations(scale: usize) -> StandIn {
    let annotated = (0..600 * scale).map(|number| {
        let metadata = json!({"annotations": {"note": "x".repeat(250_000)}});
        unmanaged_function(&format!("large-{number}"), "python").with(json!({"metadata": metadata}))
    });
    StandIn::at_rest(nodes(13).chain(functions(1, "hello")).chain(annotated), Vec::new())
}

/// Each Pending Pod has eight terms that match the Pods with the label `key`. All bound Pods have
/// `app`, so that leaves it Unschedulable. Those on a tenth of the nodes have `batch`.
fn pending_pods(scale: usize, pending: usize, key: &'static str) -> StandIn {
    let workload = |number: usize| {
        let mut labels = json!({"app": format!("app-{number}")});
        if number.is_multiple_of(10) {
            labels["batch"] = "true".into();
        }
        let pod = pod(&format!("app-{number}-@number"), "100m", "128Mi").on_node("@node");
        let mould = Mould::new(&stored(pod.with(json!({"metadata": {"labels": labels}}))));
        Workload { mould, nodes: vec![format!("node-{number}"); 30] }
    };
    let pending = (0..pending * scale).map(move |number| {
        let term = |term| {
            let expressions = json!([
                {"key": key, "operator": "Exists"},
                {"key": "app", "operator": "NotIn", "values": [format!("own-{number}-{term}")]},
            ]);
            json!({"topologyKey": HOSTNAME, "labelSelector": {"matchExpressions": expressions}})
        };
        let terms: Vec<_> = (0..8).map(term).collect();
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
        let pod = pod(&format!("pending-{number}"), "100m", "128Mi")
            .with(json!({"spec": {"affinity": {"podAntiAffinity": required}}}));
        let failed = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        if key == "app" { pod.with(json!({"status": {"conditions": [failed]}})) } else { pod }
    });
    let objects = nodes(500 * scale).chain(functions(20 * scale, "hello")).chain(pending);
    StandIn::at_rest(objects, (0..500 * scale).map(workload).collect())
}

fn resources(numbers: std::ops::Range<usize>) -> Value {
    numbers.map(|number| (format!("example.test/device-{number}"), "1")).collect()
}

/// Four on each node, and on no other.
fn resources_of_nodes(scale: usize) -> StandIn {
    let nodes = nodes(500 * scale).enumerate().map(|(number, node)| {
        node.with(json!({"status": {"allocatable": resources(number * 4..number * 4 + 4)}}))
    });
    StandIn::at_rest(nodes.chain(functions(20, "hello")).chain(few_waiting_pods()), Vec::new())
}

fn resources_of_an_environment(scale: usize) -> StandIn {
    let limits = json!({"spec": {"resources": {"limits": resources(0..2000)}}});
    let with_limits = move |object: Value| {
        if object["kind"] == "Environment" { object.with(limits.clone()) } else { object }
    };
    StandIn::at_rest(nodes(13).chain(functions(300 * scale, "hello").map(with_limits)), Vec::new())
}

fn shapes_beside_waiting_pods(scale: usize) -> StandIn {
    let objects = nodes(13).chain(functions(300 * scale, "hello")).chain(few_waiting_pods());
    StandIn::at_rest(objects, Vec::new())
}

/// Long names make a page of 10 MB at the smaller size.
fn stalled_scrapes(scale: usize, binary: &Path, sheet: &mut Sheet) {
    let name = "x".repeat(240);
    let server = StandIn::at_rest(nodes(13).chain(functions(2000 * scale, &name)), Vec::new());
    let address = format!("127.0.0.1:{}", free_port());
    let command = Autofission::from_path(binary).kubeconfig(&server.kubeconfig());
    let daemon = command.args(["--dry-run", "--metrics-address", &address]).spawn();
    let request = |path: &str| {
        let mut stream = TcpStream::connect(&address).ok()?;
        write!(stream, "GET {path} HTTP/1.1\r\n\r\n").ok()?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).ok()?;
        status.ends_with(b"200").then_some(stream)
    };
    eventually("a first pass", || request("/readyz").is_some());
    sheet.put("Before 30 stalled scrapes: peak, MiB", usage::peak(daemon.id()));
    let cpu_before = usage::cpu(daemon.id());
    let stalled: Vec<_> = (0..30).map(|_| request("/metrics").expect("an answer")).collect();
    sheet.put("30 stalled scrapes: peak, MiB", usage::peak(daemon.id()));
    sheet.put("30 stalled scrapes: CPU, s", usage::cpu(daemon.id()) - cpu_before);
    drop(stalled);
}
