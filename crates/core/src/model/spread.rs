//! A Pod's `topologySpreadConstraints`.

use serde::Deserialize;

use super::{
    affinity::PodTerm,
    collections::Shared,
    meta::Labels,
    name::Name,
    selector::{LabelSelector, Operator, Requirement},
};

/// A constraint, with its owner's namespace and labels already applied.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Spread {
    /// The topology key, and the Pods that are counted.
    pub term: Shared<PodTerm>,
    pub max_skew: u32,
    pub min_domains: u32,
    pub policies: NodeInclusionPolicies,
}

/// Whether a node that the Pod could not use is left out of the domains.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeInclusionPolicies {
    pub honors_affinity: bool,
    pub honors_taints: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TopologySpreadConstraint {
    topology_key: Name,
    when_unsatisfiable: Name,
    max_skew: i32,
    min_domains: Option<i32>,
    label_selector: Option<LabelSelector>,
    match_label_keys: Vec<Name>,
    node_affinity_policy: Name,
    node_taints_policy: Name,
}

impl TopologySpreadConstraint {
    pub fn is_required(&self) -> bool {
        self.when_unsatisfiable == "DoNotSchedule"
    }

    /// Why the API server would reject it.
    pub fn validation_error(&self) -> Option<&'static str> {
        let is_policy = |policy: &Name| matches!(&**policy, "" | "Honor" | "Ignore");
        if self.topology_key.is_empty() {
            Some("no topologyKey")
        } else if self.max_skew < 1 {
            Some("a maxSkew below 1")
        } else if !self.is_required() && self.when_unsatisfiable != "ScheduleAnyway" {
            Some("a whenUnsatisfiable other than DoNotSchedule or ScheduleAnyway")
        } else if self.min_domains.is_some_and(|domains| domains < 1) {
            Some("a minDomains below 1")
        } else if self.min_domains.is_some() && !self.is_required() {
            Some("minDomains without DoNotSchedule")
        } else if !is_policy(&self.node_affinity_policy) || !is_policy(&self.node_taints_policy) {
            Some("a node policy other than Honor or Ignore")
        } else if self.label_selector.is_none() && !self.match_label_keys.is_empty() {
            Some("matchLabelKeys but no labelSelector")
        } else {
            None
        }
    }

    pub fn resolve(&self, namespace: &Name, labels: &Labels) -> Spread {
        let term = PodTerm::within(namespace, self.topology_key.clone(), self.selector(labels));
        Spread {
            term: Shared::new(term),
            max_skew: self.max_skew.max(1).unsigned_abs(),
            min_domains: self.min_domains.unwrap_or(1).max(1).unsigned_abs(),
            policies: NodeInclusionPolicies {
                honors_affinity: self.node_affinity_policy != "Ignore",
                honors_taints: self.node_taints_policy == "Honor",
            },
        }
    }

    /// `None` counts no Pod. Unlike elsewhere, so does an empty selector.
    fn selector(&self, labels: &Labels) -> Option<LabelSelector> {
        let mut selector = self.label_selector.clone()?;
        for key in &self.match_label_keys {
            let Some(value) = labels.get(key) else { continue };
            // From 1.34 a stored Pod has its own value merged in already.
            selector.match_expressions.retain(|requirement| requirement.key != *key);
            selector.match_expressions.push(Requirement {
                key: key.clone(),
                operator: Operator::In,
                values: vec![value.clone()],
            });
        }
        if selector == LabelSelector::default() { None } else { Some(selector) }
    }
}
