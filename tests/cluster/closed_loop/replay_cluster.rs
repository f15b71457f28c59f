//! A seeded scenario as real objects, and those objects read back into the simulation's model.

use autofission_core::{
    model::Tier,
    testing::{
        cluster_model::{
            admission,
            cluster::{Cluster, Pod, Refusal, ReplicaSet},
        },
        scenario::{
            Change, Class, FunctionSpec, NAMESPACES, NodeSpec, PodTemplate, QuotaSpec, Scenario,
            ServiceSpec, ZONE_LABEL,
        },
    },
};
use serde_json::{Value, json};

use super::{
    install::Chart,
    rig::{Rig, environment_with_grace},
};
use test_support::{
    Object, container, deployment, eventually, function, node, object, priority_class,
    unmanaged_function,
};

/// Time passes this much faster than in the simulation.
const PACE: u64 = 10;

pub fn start(scenario: &Scenario) -> Rig {
    let sharing = if scenario.fair_sharing { "fair" } else { "independent" };
    let chart = Chart {
        tiers: scenario.tiers,
        fission_values: scenario.runtime_class,
        values: json!({"controller": {"yieldSeconds": 1, "sharing": sharing}}),
        ..Chart::default()
    };
    let nodes: Vec<_> = scenario.nodes.iter().map(node_of).collect();
    let rig = Rig::with_chart(&nodes, &chart);
    for namespace in NAMESPACES {
        // Namespaces outlive a lease.
        let reply = rig.api.try_create(&object("Namespace", namespace));
        assert!(matches!(reply.status, 201 | 409), "{}", reply.text);
    }
    for class in Class::OF_SERVICES {
        let policy = if class.preempts { "PreemptLowerPriority" } else { "Never" };
        let policy = json!({"preemptionPolicy": policy});
        rig.api.create(&priority_class(class.name, class.priority).with(policy));
    }
    for quota in &scenario.quotas {
        set_quota(&rig, quota);
    }
    for spec in &scenario.functions {
        deploy(&rig, spec);
    }
    rig
}

pub fn apply(rig: &Rig, change: &Change) {
    match change {
        Change::Demand(name, replicas) => rig.executor.set_demand(name, i64::from(*replicas)),
        Change::UpdateCode(name) => rig.executor.update_code(name),
        Change::AddService(service) => {
            rig.api.create(&deployment_of(service));
        }
        Change::ScaleService(name, replicas) => {
            let selected = rig.api.list_where("Deployment", &format!("labelSelector=app%3D{name}"));
            rig.api.patch(&selected[0], &json!({"spec": {"replicas": replicas}}));
        }
        Change::SetQuota(quota) => set_quota(rig, quota),
        Change::AddNode(spec) => {
            rig.api.create(&node_of(spec));
        }
        Change::Cordon(name) => {
            rig.api.patch(&object("Node", name), &json!({"spec": {"unschedulable": true}}));
        }
        Change::RemoveNode(name) => {
            rig.api.delete(&object("Node", name));
            for pod in rig.api.list_where("Pod", &format!("fieldSelector=spec.nodeName%3D{name}")) {
                rig.api.delete(&pod);
            }
        }
    }
}

fn node_of(spec: &NodeSpec) -> Value {
    let size = spec.size.resources();
    node(&spec.name, size.text("/cpu"), size.text("/memory"))
        .with(json!({"metadata": {"labels": {ZONE_LABEL: spec.zone}}}))
}

fn set_quota(rig: &Rig, spec: &QuotaSpec) {
    let hard = spec.resources(spec.hard);
    let quota = object("ResourceQuota", "team").in_namespace(spec.namespace);
    if rig.api.exists(&quota) {
        rig.api
            .try_update(&quota, |mut stored| {
                stored["spec"]["hard"] = hard.clone();
                stored
            })
            .ok();
    } else {
        rig.api.create(&quota.clone().with(json!({"spec": {"hard": hard}})));
    }
    eventually("the quota to be in force", || {
        let stored = rig.api.get(&quota);
        stored["status"]["hard"] == stored["spec"]["hard"]
    });
}

fn grace(template: &PodTemplate) -> u32 {
    template.grace_seconds.div_ceil(PACE).try_into().unwrap()
}

fn deploy(rig: &Rig, spec: &FunctionSpec) {
    let PodTemplate { name, namespace, size, .. } = &spec.template;
    let podspec = spec.template.placement().with(json!({"containers": []}));
    let environment = environment_with_grace(name, grace(&spec.template))
        .with(json!({"spec": {"runtime": {"podspec": podspec}}}));
    let requests = (*size - FunctionSpec::FETCHER).resources();
    let function = if spec.managed { function(name, name) } else { unmanaged_function(name, name) };
    let function = function
        .with(json!({"spec": {"environment": {"namespace": namespace}}}))
        .requesting(requests.text("/cpu"), requests.text("/memory"))
        .with_strategy(json!({"MinScale": spec.min_scale, "MaxScale": spec.floor()}));
    rig.deploy_in(&function.in_namespace(namespace), &environment.in_namespace(namespace));
}

fn deployment_of(service: &ServiceSpec) -> Value {
    let PodTemplate { name, namespace, size, .. } = &service.template;
    let requests = size.resources();
    let spec = service.template.placement().with(json!({
        "containers": [container("app", requests.text("/cpu"), requests.text("/memory"))],
        "priorityClassName": service.class.name,
        "terminationGracePeriodSeconds": grace(&service.template),
    }));
    deployment(name, &json!({"metadata": {"labels": {"app": name}}, "spec": spec}))
        .in_namespace(namespace)
        .with(json!({"spec": {"replicas": service.replicas}}))
}

/// Those in the scenario's namespaces, oldest first.
fn list(rig: &Rig, kind: &str) -> Vec<Value> {
    let mut objects = rig.api.list(kind);
    objects.retain(|object| NAMESPACES.contains(&object.namespace()));
    objects.sort_by_key(|object| object.text("/metadata/creationTimestamp").to_owned());
    objects
}

fn workload_of(model: &Cluster, object: &Value) -> usize {
    let labels = &object["metadata"]["labels"];
    model.workload_named(labels["functionName"].as_str().or(labels["app"].as_str()).unwrap())
}

/// Counted from 0, as in the model.
fn revision_of(replica_set: &Value) -> usize {
    let revision = replica_set.text("/metadata/annotations/deployment.kubernetes.io~1revision");
    revision.parse::<usize>().unwrap() - 1
}

pub fn read_replica_sets(rig: &Rig, model: &mut Cluster) {
    for workload in &mut model.workloads {
        workload.replica_sets = vec![ReplicaSet::default()];
    }
    for stored in list(rig, "ReplicaSet") {
        let workload = workload_of(model, &stored);
        let revision = revision_of(&stored);
        let replica_sets = &mut model.workloads[workload].replica_sets;
        replica_sets.resize_with(replica_sets.len().max(revision + 1), ReplicaSet::default);
        let is_refused = stored["status"]["conditions"][0]["type"] == "ReplicaFailure";
        replica_sets[revision] = ReplicaSet {
            replicas: serde_json::from_value(stored["spec"]["replicas"].clone()).unwrap(),
            refusal: is_refused.then(Refusal::default),
        };
    }
}

/// Those that are not terminating.
pub fn read_pods(rig: &Rig, model: &Cluster) -> Vec<Pod> {
    let stored_pods = list(rig, "Pod");
    let replica_sets = list(rig, "ReplicaSet");
    let mut pods = Vec::new();
    for (id, stored) in (0..).zip(&stored_pods) {
        let owner = stored.text("/metadata/ownerReferences/0/name");
        let Some(replica_set) = replica_sets.iter().find(|each| each.name() == owner) else {
            continue;
        };
        if stored["metadata"]["deletionTimestamp"].is_string() {
            continue;
        }
        let tier = match stored["metadata"]["labels"]["autoscaling.fission.io/tier"].as_str() {
            Some("base") => Some(Tier::Base),
            Some(_) => Some(Tier::Surplus),
            None => None,
        };
        let node = stored["spec"]["nodeName"].as_str().map(|name| model.node_named(name));
        let mut pod =
            admission::next_pod(model, workload_of(model, stored), revision_of(replica_set));
        pod.class.priority = serde_json::from_value(stored["spec"]["priority"].clone()).unwrap();
        pods.push(Pod { id, tier, node, ..pod });
    }
    pods
}
