//! Where each part of the replica's request comes from.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cli::output::exact;
use autofission_core::{decide::FitDetail, fission::Replica, model::PODS, plan::Plan};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Makeup {
    /// What the scheduler counts for one Pod.
    pub requests: BTreeMap<String, String>,
    pub parts: Vec<Part>,
    pub priority: i32,
    pub priority_class: Option<String>,
    pub rejection: Option<String>,
}

#[derive(Serialize)]
pub struct Part {
    /// In parentheses if it is no container.
    pub container: String,
    pub resource: String,
    pub request: String,
    pub from: String,
}

impl Part {
    fn new(container: &str, resource: &str, request: &str, from: &str) -> Self {
        Self {
            container: container.to_owned(),
            resource: resource.to_owned(),
            request: request.to_owned(),
            from: from.to_owned(),
        }
    }
}

impl Makeup {
    pub fn of(plan: &Plan, detail: Option<&FitDetail>) -> Option<Self> {
        let replica = plan.replica.as_ref().ok()?;
        let mut parts = template_parts(replica);
        let amounts = &detail.map_or(&replica.info, |detail| &detail.info).usage.amounts;
        for (resource, amount) in amounts.iter() {
            let injected = amount - replica.info.usage.amounts.of(resource);
            if injected > 0 {
                parts.push(Part::new(
                    "(injected)",
                    resource,
                    &exact(resource, injected),
                    "its running Pods",
                ));
            }
        }
        let counted = amounts.iter().filter(|(resource, _)| **resource != *PODS);
        Some(Self {
            requests: counted
                .map(|(name, amount)| (name.to_string(), exact(name, amount)))
                .collect(),
            parts,
            priority: replica.info.priority,
            priority_class: replica.spec.priority_class_name.non_empty().map(ToString::to_string),
            rejection: replica.rejection.clone(),
        })
    }
}

/// The requests that the Pod has before any webhook injects more.
fn template_parts(replica: &Replica) -> Vec<Part> {
    let spec = &replica.spec;
    let mut containers = Vec::new();
    for container in &spec.containers {
        containers.push((container.name.to_string(), container));
    }
    for container in &spec.init_containers {
        let role = if container.is_sidecar() { "sidecar" } else { "init" };
        containers.push((format!("{} ({role})", container.name), container));
    }

    let mut parts = Vec::new();
    for (title, container) in containers {
        for (resource, request) in container.resources.requests.iter() {
            let from = replica.origins.of_request(&container.name, resource).to_string();
            parts.push(Part::new(&title, resource, &request.to_string(), &from));
        }
    }
    for (resource, request) in spec.resources.requests.iter() {
        let from = "the template, in place of its containers'";
        parts.push(Part::new("(Pod)", resource, &request.to_string(), from));
    }
    for (resource, request) in spec.overhead.iter() {
        let from = format!("RuntimeClass {}", spec.runtime_class_name);
        parts.push(Part::new("(overhead)", resource, &request.to_string(), &from));
    }
    parts
}
