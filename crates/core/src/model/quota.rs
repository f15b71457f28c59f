//! The slim ResourceQuota.

use serde::Deserialize;

use super::{
    Key, Meta, Name, PodUsage, Quantity, Resources, Side, is_extended, is_huge_pages,
    selector::{Operator, Requirement},
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Quota {
    pub key: Key,
    /// Only those that Pods count toward.
    pub items: Vec<QuotaItem>,
    scopes: Vec<Requirement>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QuotaItem {
    /// As the quota spells it, such as `limits.cpu`.
    pub name: Name,
    pub hard: Quantity,
    pub used: Quantity,
    /// `None` counts Pods.
    pub measure: Option<(Side, Name)>,
}

impl Quota {
    pub fn covers(&self, charge: &PodUsage) -> bool {
        self.scopes.iter().all(|scope| match &*scope.key {
            "Terminating" => charge.has_deadline,
            "NotTerminating" => !charge.has_deadline,
            "BestEffort" => charge.best_effort,
            "NotBestEffort" => !charge.best_effort,
            "CrossNamespacePodAffinity" => charge.crosses_namespaces,
            "PriorityClass" => scope.accepts(charge.priority_class.non_empty()),
            _ => false,
        })
    }
}

impl QuotaItem {
    /// In thousandths.
    pub fn cost(&self, charge: &PodUsage) -> i128 {
        match &self.measure {
            None => Quantity::from_units(1),
            Some((side, resource)) => {
                charge.effective.side(*side).get(resource).unwrap_or_default()
            }
        }
        .milli()
    }

    fn new(name: &Name, hard: Quantity, used: Quantity) -> Option<Self> {
        let compute = |resource| matches!(resource, "cpu" | "memory" | "ephemeral-storage");
        let requested = |resource| compute(resource) || is_huge_pages(resource);
        let measure = match (name.strip_prefix("requests."), name.strip_prefix("limits.")) {
            _ if matches!(&**name, "pods" | "count/pods") => None,
            (Some(resource), _) if requested(resource) || is_extended(resource) => {
                Some((Side::Requests, resource.into()))
            }
            (_, Some(resource)) if compute(resource) => Some((Side::Limits, resource.into())),
            _ if requested(name) => Some((Side::Requests, name.clone())),
            _ => return None,
        };
        Some(Self { name: name.clone(), hard, used, measure })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    hard: Resources,
    scopes: Vec<Name>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    hard: Resources,
    used: Resources,
}

impl From<Wire> for Quota {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        // The status is what is enforced. Where there is none yet, the spec is about to be.
        let hard = if status.hard.is_empty() { spec.hard } else { status.hard };
        let items = hard.iter().filter_map(|(name, hard)| {
            QuotaItem::new(name, hard, status.used.get(name).unwrap_or_default())
        });
        let plain = |key| Requirement { key, operator: Operator::Exists, values: Vec::new() };
        let scopes = spec.scopes.into_iter().map(plain);
        Self {
            key: metadata.key(),
            items: items.collect(),
            scopes: scopes.chain(spec.scope_selector.match_expressions).collect(),
        }
    }
}
