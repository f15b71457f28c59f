//! `--with` and `--without-node`: the cluster as it would be.

mod pods;

use std::{io::Write, path::PathBuf, sync::Arc};

use clap::Args;
use serde_json::{Value, json};

use super::{
    dump::{LARGEST_DUMP_MIB, fail_on_problems},
    error::{Error, did_you_mean},
    output::plural,
};
use crate::manifests::{self, Manifest, Problem};
use autofission_core::{
    capacity::{Evaluator, Plans, Settings},
    fission::{Function, Origins, Replica},
    ledger::{Kind, Ledger, Object},
    model::{Deployment, Key, Labels, Name, PODS, Pod, Shared},
};

/// The Pods of the largest cluster.
const MAX_REPLICAS: u32 = 150_000;
/// The kubelet's default.
const MAX_PODS: i128 = 110;

#[derive(Args)]
pub struct WhatIf {
    /// What if this node were gone, and its workloads had to move; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "What if")]
    without_node: Vec<String>,
    /// What if these Nodes, Pods, Deployments or Functions were applied; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "What if")]
    with: Vec<PathBuf>,
}

impl WhatIf {
    pub fn is_empty(&self) -> bool {
        self.without_node.is_empty() && self.with.is_empty()
    }

    /// `current` evaluates `ledger` as it is. Objects without a namespace go into `namespace`.
    pub fn apply(
        &self,
        mut ledger: Ledger,
        current: &Evaluator,
        settings: &Arc<Settings>,
        namespace: &str,
    ) -> Result<Ledger, Error> {
        for name in &self.without_node {
            remove_node(&mut ledger, current, name)?;
        }
        let mut manifests = Vec::new();
        let mut problems =
            manifests::read(&self.with, LARGEST_DUMP_MIB, |manifest| manifests.push(manifest));
        let is_workload = |manifest: &Manifest| {
            matches!(&*manifest.kind_name, "Pod" | "Deployment" | "StatefulSet")
        };
        let (workloads, others): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_workload);
        for manifest in &others {
            problems.extend(add_object(&mut ledger, current, manifest, namespace).err());
        }
        // Their Pods take defaults from the classes and LimitRanges that were just added.
        let snapshot = ledger.snapshot(None);
        let plans = Plans::new(snapshot.catalog, settings.clone(), None);
        for manifest in &workloads {
            problems.extend(add_workload(&mut ledger, current, &plans, manifest, namespace).err());
        }
        fail_on_problems(&problems)?;
        Ok(ledger)
    }
}

fn remove_node(ledger: &mut Ledger, current: &Evaluator, name: &str) -> Result<(), Error> {
    let nodes = &current.snapshot().nodes;
    let node_index = current.snapshot().position(name).ok_or_else(|| {
        let hint = did_you_mean(name, nodes.iter().map(|entry| &*entry.node.name));
        Error::Usage(format!("--without-node: there is no node {name}{hint}"))
    })?;
    ledger.remove(Kind::Node, Key::new("", name));
    for pod in nodes[node_index].pods.iter() {
        if pod.movable && !pod.terminating {
            ledger.apply(Object::Pod(Arc::new(pods::waiting(pod, current))));
        } else {
            ledger.remove(Kind::Pod, pod.key.clone());
        }
    }
    Ok(())
}

fn add_object(
    ledger: &mut Ledger,
    current: &Evaluator,
    manifest: &Manifest,
    namespace: &str,
) -> Result<(), Problem> {
    let Some(kind) = manifest.kind else {
        if matches!(&*manifest.kind_name, "DaemonSet" | "Job" | "CronJob" | "ReplicaSet") {
            warn(&manifest.problem("kind", "not counted: give its Pods, or a Deployment"));
        }
        return Ok(());
    };
    let mut json = manifest.json(namespace);
    // An exported quota still has the old limits there, which would beat an edited spec.
    if kind == Kind::Quota
        && json.pointer("/spec/hard").is_some()
        && let Some(enforced) = json.pointer_mut("/status/hard")
    {
        *enforced = json!({});
    }
    let mut object = manifest.decode(kind, &json)?;
    match &mut object {
        Object::Node(node) if node.allocatable.is_empty() => {
            return Err(manifest.problem("status", "it has no room: give it status.allocatable"));
        }
        // Its kubelet would see to these.
        Object::Node(node) => {
            let node = Arc::make_mut(node);
            node.ready |= json.pointer("/status/conditions/0").is_none();
            let hostname =
                Labels::from_iter([("kubernetes.io/hostname".into(), node.name.clone())]);
            node.labels = hostname.overlaid(&node.labels);
            if node.allocatable.get(&PODS).is_none() {
                node.allocatable.set(&PODS, MAX_PODS);
            }
        }
        // An update keeps the uid, and so the Function's Pods.
        Object::Function(function) => {
            if let Some(stored) = current.plans.catalog.functions.get(&function.key) {
                let uid = stored.uid.clone();
                *function = Arc::new(Function { uid, ..Function::clone(function) });
            }
        }
        _ => {}
    }
    ledger.apply(object);
    Ok(())
}

fn add_workload(
    ledger: &mut Ledger,
    current: &Evaluator,
    plans: &Plans,
    manifest: &Manifest,
    namespace: &str,
) -> Result<(), Problem> {
    let json = manifest.json(namespace);
    let is_pod = manifest.kind == Some(Kind::Pod);
    let (as_pod, as_deployment) = if is_pod {
        manifest.decode(Kind::Pod, &json)?;
        (json.clone(), json!({"metadata": json["metadata"], "spec": {"template": json}}))
    } else {
        (json.pointer("/spec/template").cloned().unwrap_or(Value::Null), json)
    };
    let Object::Deployment(workload) = manifest.decode(Kind::Deployment, &as_deployment)? else {
        return Ok(());
    };
    let Object::Pod(pod) = manifest.decode(Kind::Pod, &as_pod)? else { return Ok(()) };
    if workload.replicas > MAX_REPLICAS {
        return Err(
            manifest.problem("spec.replicas", &format!("it has more than {MAX_REPLICAS} replicas"))
        );
    }
    let key = &workload.key;
    let mut template = workload.template.clone();
    template.spec.node_name = Name::default();
    let defaults = plans.defaults(&key.namespace);
    let replica = Replica::new(key.namespace.clone(), template, Origins::default(), &defaults);
    // A bare Pod may set a deadline, for which a replica is rejected.
    let has_deadline = workload.template.spec.active_deadline_seconds.is_some();
    if let Some(cause) = replica.rejection
        && !has_deadline
    {
        return Err(
            manifest.problem("spec", &format!("the API server would reject its Pod: {cause}"))
        );
    }
    let preempts = replica.spec.preemption_policy != "Never";
    let info = Shared::new(replica.info);
    let mut pod = Pod { key: key.clone(), info, preempts, ..Pod::clone(&pod) };
    if pod.node.is_none() && !pod.is_gated() {
        pod = pods::waiting(&pod, current);
    }
    let refused = if is_pod { create(ledger, pod) } else { scale(ledger, &workload, &pod) };
    if manifest.kind == Some(Kind::Deployment) {
        let mut workload = Deployment::clone(&workload);
        workload.exceeded_quota = refused > 0;
        ledger.apply(Object::Deployment(Arc::new(workload)));
    } else if refused > 0 {
        let message = format!(
            "not counted: a ResourceQuota would refuse {}, and replicas give way on a quota only \
             to a Deployment",
            plural(refused, "Pod")
        );
        warn(&manifest.problem("spec", &message));
    }
    Ok(())
}

fn warn(problem: &Problem) {
    let _ = writeln!(std::io::stderr(), "warning: {problem}");
}

/// Returns how many Pods a quota refuses.
fn create(ledger: &mut Ledger, pod: Pod) -> u32 {
    ledger.remove(Kind::Pod, pod.key.clone());
    if pods::admitted_by_quotas(&ledger.snapshot(None), &pod) == 0 {
        return 1;
    }
    ledger.apply(Object::Pod(Arc::new(pod)));
    0
}

/// Keeps the workload's Pods that are of the right size, and makes up the rest. Returns how many of
/// those a quota refuses.
fn scale(ledger: &mut Ledger, workload: &Deployment, new_pod: &Pod) -> u32 {
    let snapshot = ledger.snapshot(None);
    let mut missing = workload.replicas;
    let selects = |pod: &&Arc<Pod>| {
        pod.key.namespace == workload.key.namespace
            && workload.selector.iter().next().is_some()
            && pod.info.labels.includes(&workload.selector)
    };
    for pod in snapshot.pods().filter(selects) {
        if missing > 0 && !pod.terminating && pod.amounts() == new_pod.amounts() {
            missing -= 1;
        } else {
            ledger.remove(Kind::Pod, pod.key.clone());
        }
    }
    let admitted = missing.min(pods::admitted_by_quotas(&ledger.snapshot(None), new_pod));
    for number in 0..admitted {
        let key = Key::new(&workload.key.namespace, &format!("{}/{number}", workload.key.name));
        ledger.apply(Object::Pod(Arc::new(Pod { key, ..new_pod.clone() })));
    }
    missing - admitted
}
