//! One Function's policy, replica and tiers.

use std::sync::Arc;

use super::{
    settings::WriteTo,
    tiers::{ReplicaTiers, TierProblem},
    unknown::Unknown,
};
use crate::{
    drain::NoDrain,
    fission::{DerivedTemplate, Environment, Function, Owner, Policy, Refusal, Replica},
    model::{Deployment, HashMap, Pod, PodInfo, PodUsage, Shared, TIER_LABEL, Tier},
};

#[derive(Debug)]
pub struct Plan {
    pub function: Arc<Function>,
    pub environment: Option<Arc<Environment>>,
    pub deployment: Option<Arc<Deployment>>,
    pub owner: Owner,
    /// Its `max_scale` is the user's bound, wherever that was given.
    pub policy: Policy,
    pub write_to: WriteTo,
    pub refusals: Vec<Refusal>,
    /// What Fission would build from the spec today.
    pub derived: Option<DerivedTemplate>,
    pub replica: Result<Replica, Unknown>,
    /// `None` where the Pod webhook gives its replicas no tier.
    pub tiers: Option<ReplicaTiers>,
    /// Whether its replicas get a drain. `None` where they have no tier, or drains are off.
    pub drain: Option<Result<(), NoDrain>>,
}

impl Plan {
    /// For an opted-in Function: whether its replicas follow the ceiling.
    pub fn is_enforced(&self) -> bool {
        self.refusals.is_empty() && !self.policy.soft
    }

    pub fn is_rolling_out(&self) -> bool {
        self.deployment.as_ref().is_some_and(|deployment| deployment.rolling_out)
    }

    /// One of its Pods, in the class that the Pod webhook would give it.
    pub(crate) fn in_tier(&self, pod: Pod, tier: Tier) -> Pod {
        let Some(class) = self.tiers.as_ref().map(|tiers| tiers.class(tier)) else { return pod };
        let usage =
            PodUsage { priority_class: class.name.clone(), ..PodUsage::clone(&pod.info.usage) };
        let info = PodInfo {
            priority: class.priority,
            usage: Shared::new(usage),
            ..PodInfo::clone(&pod.info)
        };
        Pod { info: Shared::new(info), ..pod }
    }

    /// The tier of one of its Pods. A label that the Pod brought along does not count.
    pub fn tier_of(&self, pod: &Pod) -> Option<Tier> {
        if !self.is_enforced() {
            return None;
        }
        if let (Some(deployment), Some(replica_set)) = (&self.deployment, &pod.info.replica_set)
            && !deployment.owns_replica_set(&replica_set.name)
        {
            return None;
        }
        match &self.tiers {
            Some(tiers) if tiers.problems.contains(&TierProblem::LabelInSelector) => {
                let class = &pod.info.usage.priority_class;
                let is_surplus = *class == tiers.surplus.name && *class != tiers.base.name;
                is_surplus.then_some(Tier::Surplus)
            }
            _ => pod.info.tier,
        }
    }

    /// The live ones of these Pods that are base. In each ReplicaSet, Pods without a tier stand in
    /// for missing base replicas: bound ones before Pending ones, and the oldest first.
    pub fn base_replicas<'a>(&self, pods: impl Iterator<Item = &'a Arc<Pod>>) -> Vec<&'a Arc<Pod>> {
        let mut base: Vec<_> = pods.filter(|pod| !pod.terminating).collect();
        base.retain(|pod| self.tier_of(pod) != Some(Tier::Surplus));
        base.sort_by_key(|pod| {
            (self.tier_of(pod).is_none(), pod.node.is_none(), pod.created, &pod.key)
        });
        let mut by_replica_set = HashMap::<_, u32>::default();
        base.retain(|pod| {
            let count = by_replica_set.entry(&pod.info.replica_set).or_default();
            *count += 1;
            *count <= self.function.floor() || self.tier_of(pod) == Some(Tier::Base)
        });
        base
    }

    /// Fission puts the labels of the Function and of its Environment in the selector.
    pub(super) fn selects_by_tier_label(&self) -> bool {
        let selector = match (&self.deployment, &self.derived) {
            (Some(deployment), _) => &deployment.selector,
            (None, Some(derived)) => &derived.template.labels,
            (None, None) => return false,
        };
        selector.find(TIER_LABEL).is_some()
    }
}
