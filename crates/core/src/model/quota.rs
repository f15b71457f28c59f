//! The slim ResourceQuota.

use serde::Deserialize;

use super::{
    limits::{MAX_VALUES, count_values},
    meta::{Key, Meta},
    name::Name,
    pod::PodUsage,
    quantity::Quantity,
    resources::{Resources, Side, is_extended, is_huge_pages},
    selector::{Operator, Requirement},
    storage::PvcSpec,
};

const MAX_ITEMS: usize = 256;

/// A Function needs one of each before it can serve.
const OBJECT_COUNTS: [&str; 5] = [
    "services",
    "count/services",
    "count/deployments.apps",
    "count/replicasets.apps",
    "count/horizontalpodautoscalers.autoscaling",
];

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Quota {
    pub key: Key,
    /// Only those that Pods count toward.
    pub items: Vec<QuotaItem>,
    /// The limits on the other objects that Fission makes for a Function.
    pub object_counts: Vec<QuotaItem>,
    pub storage_items: Vec<StorageItem>,
    scopes: Vec<Requirement>,
}

/// An item that PersistentVolumeClaims count toward.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StorageItem {
    pub name: Name,
    pub hard: Quantity,
    pub used: Quantity,
    /// `None` for claims of any class.
    class: Option<Name>,
    counts_claims: bool,
}

impl StorageItem {
    /// In thousandths.
    pub fn cost(&self, claim: &PvcSpec, class: &Name) -> i128 {
        if self.class.as_ref().is_some_and(|only| only != class) {
            return 0;
        }
        if self.counts_claims { Quantity::from_units(1).milli() } else { claim.size.milli() }
    }

    fn new(name: &Name, hard: Quantity, used: Quantity) -> Option<Self> {
        let (class, measure) = match name.split_once(".storageclass.storage.k8s.io/") {
            Some((class, measure)) => (Some(class.into()), measure),
            None => (None, &**name),
        };
        let counts_claims = match measure {
            "persistentvolumeclaims" | "count/persistentvolumeclaims" => true,
            "requests.storage" => false,
            _ => return None,
        };
        Some(Self { name: name.clone(), hard, used, class, counts_claims })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QuotaItem {
    /// As the quota spells it, such as `limits.cpu`.
    pub name: Name,
    pub hard: Quantity,
    pub used: Quantity,
    /// `None` counts objects.
    pub measure: Option<(Side, Name)>,
}

impl Quota {
    pub fn covers_claim(&self, claim: &PvcSpec) -> bool {
        self.scopes.iter().all(|scope| {
            scope.key == "VolumeAttributesClass"
                && scope.accepts(claim.attributes_class.non_empty())
        })
    }

    pub fn covers(&self, usage: &PodUsage) -> bool {
        self.scopes.iter().all(|scope| match &*scope.key {
            "Terminating" => usage.has_deadline,
            "NotTerminating" => !usage.has_deadline,
            "BestEffort" => usage.best_effort,
            "NotBestEffort" => !usage.best_effort,
            "CrossNamespacePodAffinity" => usage.crosses_namespaces,
            "PriorityClass" => scope.accepts(usage.priority_class.non_empty()),
            _ => false,
        })
    }
}

impl QuotaItem {
    /// In thousandths.
    pub fn cost(&self, usage: &PodUsage) -> i128 {
        let cost = match &self.measure {
            None => Quantity::from_units(1),
            Some((side, resource)) => usage.effective.side(*side).get(resource).unwrap_or_default(),
        };
        cost.milli()
    }

    /// `None` if Pods do not count toward `name`.
    fn new(name: &Name, hard: Quantity, used: Quantity) -> Option<Self> {
        let measure = match &**name {
            "pods" | "count/pods" => None,
            _ => Some(measured_resource(name)?),
        };
        Some(Self { name: name.clone(), hard, used, measure })
    }
}

fn measured_resource(item: &Name) -> Option<(Side, Name)> {
    if let Some(resource) = item.strip_prefix("requests.")
        && (is_compute(resource) || is_huge_pages(resource) || is_extended(resource))
    {
        Some((Side::Requests, resource.into()))
    } else if let Some(resource) = item.strip_prefix("limits.")
        && is_compute(resource)
    {
        Some((Side::Limits, resource.into()))
    } else if is_compute(item) || is_huge_pages(item) {
        Some((Side::Requests, item.clone()))
    } else {
        None
    }
}

fn is_compute(resource: &str) -> bool {
    matches!(resource, "cpu" | "memory" | "ephemeral-storage")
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
        let mut hard = if status.hard.is_empty() { spec.hard } else { status.hard };
        hard.truncate(MAX_ITEMS);
        let items = hard.iter().filter_map(|(name, hard)| {
            QuotaItem::new(name, hard, status.used.get(name).unwrap_or_default())
        });
        let mut object_counts = Vec::new();
        // A quota with a scope counts none of them.
        if spec.scopes.is_empty() && spec.scope_selector.match_expressions.is_empty() {
            for (name, hard) in hard.iter().filter(|(name, _)| OBJECT_COUNTS.contains(&&***name)) {
                let used = status.used.get(name).unwrap_or_default();
                object_counts.push(QuotaItem { name: name.clone(), hard, used, measure: None });
            }
        }
        let storage_items = hard.iter().filter_map(|(name, hard)| {
            StorageItem::new(name, hard, status.used.get(name).unwrap_or_default())
        });
        let as_requirement =
            |key| Requirement { key, operator: Operator::Exists, values: Vec::new() };
        let scopes = spec.scopes.into_iter().map(as_requirement);
        let mut scopes: Vec<_> = scopes.chain(spec.scope_selector.match_expressions).collect();
        if count_values(&scopes) > MAX_VALUES {
            // An unknown scope covers nothing.
            scopes = vec![Requirement::default()];
        }
        Self {
            key: metadata.key(),
            items: items.collect(),
            storage_items: storage_items.collect(),
            object_counts,
            scopes,
        }
    }
}
