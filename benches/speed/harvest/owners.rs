//! The workloads whose room it is: services that come, roll and go, Jobs, and cold starts.

use fastrand::Rng;
use serde_json::{Value, json};
use test_support::{Object, deployment, object, pod};

use super::CLUSTER_CPU;

/// They never ask for more than this together, beside a rollout's surge.
pub const PEAK_CPU: i64 = CLUSTER_CPU / 2;

pub enum Step {
    Create(Value),
    Roll(Value),
    Delete(Value),
}

fn template(name: &str, millicores: i64) -> Value {
    let spec = pod(name, &format!("{millicores}m"), "128Mi")["spec"].take();
    json!({"metadata": {"labels": {"app": name}}, "spec": spec})
}

fn service(name: &str, millicores: i64, replicas: i64) -> Value {
    let strategy = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    deployment(name, &template(name, millicores))
        .with(json!({"spec": {"replicas": replicas, "strategy": strategy}}))
}

/// It is there throughout.
pub fn shop() -> Value {
    service("shop", 1000, 3)
}

/// One arrival every 15 s on average, by time. A cold start is in `fission_class`, as Fission's Pods are.
pub fn steps(seconds: f64, seed: u64, fission_class: Option<&str>) -> Vec<(f64, Step)> {
    let mut rng = Rng::with_seed(seed);
    let mut steps = Vec::new();
    let mut present = vec![(f64::MAX, 3000)];
    let mut time = 0.0;
    for number in 0.. {
        time += 5.0 + rng.f64() * 20.0;
        if time > seconds - 15.0 {
            break;
        }
        let name = format!("owner-{number}");
        let (workload, cpu, lifetime) = match rng.u8(..10) {
            0 => {
                steps.push((time, Step::Roll(shop())));
                continue;
            }
            1..5 => {
                let (size, replicas) = ([100, 250, 500, 1000][rng.usize(..4)], rng.i64(1..=3));
                (service(&name, size, replicas), size * replicas, 120.0)
            }
            5..7 => {
                let size = [1000, 2000][rng.usize(..2)];
                let once = template(&name, size).with(json!({"spec": {"restartPolicy": "Never"}}));
                (object("Job", &name).with(json!({"spec": {"template": once}})), size, 60.0)
            }
            _ => {
                let fission = json!({
                    "metadata": {"labels": {"executorType": "newdeploy"}},
                    "spec": {"priorityClassName": fission_class},
                });
                (deployment(&name, &template(&name, 500).with(fission)), 500, 120.0)
            }
        };
        let end = time + lifetime * (0.5 + rng.f64());
        present.retain(|(end, _)| *end > time);
        if present.iter().map(|(_, cpu)| cpu).sum::<i64>() + cpu <= PEAK_CPU {
            present.push((end, cpu));
            steps.push((time, Step::Create(workload.clone())));
            steps.push((end, Step::Delete(workload)));
        }
    }
    steps.retain(|(time, _)| *time < seconds);
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    steps
}
