//! Where each part of the replica's request comes from.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cli::output::exact;
use autofission_core::{
    capacity::{FitDetail, Plan},
    model::{Container, PODS, Side},
};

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

impl Makeup {
    pub fn of(plan: &Plan, layout: Option<&FitDetail>) -> Option<Self> {
        let replica = plan.replica.as_ref().ok()?;
        let (spec, mut parts) = (&replica.spec, Vec::new());
        let mut add = |container: &str, resource: &str, request: String, from: String| {
            parts.push(Part {
                container: container.to_owned(),
                resource: resource.to_owned(),
                request,
                from,
            });
        };
        let init = |c: &'_ Container| if c.is_sidecar() { " (sidecar)" } else { " (init)" };
        let containers = spec.containers.iter().map(|container| (container, ""));
        for (container, role) in containers.chain(spec.init_containers.iter().map(|c| (c, init(c))))
        {
            for (resource, request) in container.resources.requests.iter() {
                let from = replica.origins.of_request(&container.name, resource);
                add(
                    &format!("{}{role}", container.name),
                    resource,
                    request.to_string(),
                    from.to_string(),
                );
            }
        }
        for (resource, request) in spec.resources.side(Side::Requests).iter() {
            add(
                "(Pod)",
                resource,
                request.to_string(),
                "the template, in place of its containers'".to_owned(),
            );
        }
        for (resource, request) in spec.overhead.iter() {
            add(
                "(overhead)",
                resource,
                request.to_string(),
                format!("RuntimeClass {}", spec.runtime_class_name),
            );
        }
        let amounts = &layout.map_or(&replica.info, |layout| &layout.info).usage.amounts;
        for (resource, amount) in amounts.iter() {
            let injected = amount - replica.info.usage.amounts.of(resource);
            if injected > 0 {
                add(
                    "(injected)",
                    resource,
                    exact(resource, injected),
                    "its running Pods".to_owned(),
                );
            }
        }
        let counted = amounts.iter().filter(|(resource, _)| **resource != *PODS);
        Some(Self {
            requests: counted
                .map(|(name, amount)| (name.to_string(), exact(name, amount)))
                .collect(),
            parts,
            priority: replica.info.priority,
            priority_class: spec.priority_class_name.non_empty().map(ToString::to_string),
            rejection: replica.rejection.clone(),
        })
    }
}
