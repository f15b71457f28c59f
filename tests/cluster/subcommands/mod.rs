//! `status`, `explain`, `check` and `doctor`.

mod check;
mod claims;
mod doctor;
mod gate;
mod hostile_text;
mod installation;
mod live;
mod offline;
mod plugin;
mod remedies;
mod tiers;
mod what_if;

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use test_support::{
    Autofission, ControlPlane, Finished, Object, priority_class, repository, run, scratch, tool,
};

const TIER: &str = "autoscaling.fission.io/tier";
const TIER_FLAGS: [&str; 3] = [
    "--base-priority-class=base",
    "--surplus-priority-class=surplus",
    "--burst-priority-class=runtime",
];

/// As the chart makes them, by the names in [`TIER_FLAGS`].
fn tier_classes() -> Vec<Value> {
    let base = priority_class("base", -1).with(json!({"preemptionPolicy": "PreemptLowerPriority"}));
    vec![base, priority_class("surplus", -11), priority_class("runtime", -10)]
}

/// `doctor`'s findings of one check.
fn findings_of(autofission: Autofission, check: &str) -> Vec<Value> {
    let mut report = parsed(&autofission.args(["doctor", "-o", "json"]).run());
    let mut findings = std::mem::take(report["findings"].as_array_mut().unwrap());
    findings.retain(|finding| finding["check"] == check);
    findings
}

/// Runs one command of a remedy as the administrator, in the checkout.
#[track_caller]
pub fn run_in_shell(plane: &ControlPlane, command: &str) {
    let directory_of = |name| PathBuf::from(tool(name).get_program()).with_file_name("");
    let directories =
        [directory_of("kubectl"), directory_of("helm"), "/usr/bin".into(), "/bin".into()];
    let path = std::env::join_paths(directories).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(repository(""))
        .env("PATH", path)
        .env("HOME", scratch("home"));
    run(shell.env("KUBECONFIG", &plane.kubeconfig)).succeeds();
}

#[track_caller]
fn run_remedy(plane: &ControlPlane, finding: &Value) {
    for step in finding["remedy"].as_array().unwrap() {
        run_in_shell(plane, step.text(""));
    }
}

/// A file with these objects, as `kubectl get -o json` lists them.
fn dump(objects: &[Value]) -> PathBuf {
    let path = scratch("dump").join("dump.json");
    let list = json!({"apiVersion": "v1", "items": objects, "kind": "List"});
    std::fs::write(&path, format!("{list:#}")).unwrap();
    path
}

fn json_of(autofission: Autofission) -> Value {
    parsed(&autofission.args(["-o", "json"]).run().succeeds())
}

fn parsed(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}
