//! The Functions whose surplus replicas the API server refuses, as a policy on classes does.
//!
//! The Pod webhook then lets replicas through unchanged, up to the Function's own `MaxScale`, and
//! notes the refusal on each. Once the ceiling is down there nothing more is refused, so the refusal
//! is remembered for a while. Then the ceiling rises, and the policy is tried again.

use std::time::Duration;

use super::Cluster;
use crate::{
    fission::Owner,
    model::{HashMap, Name},
    plan::{CannotGiveWay, Plan},
};

const RETRY_AFTER: Duration = Duration::from_mins(10);

#[derive(Clone, Default)]
pub struct Refusals(HashMap<Owner, Refusal>);

#[derive(Clone)]
struct Refusal {
    /// `None` once it is time to try again.
    message: Option<Name>,
    seen: Duration,
    /// When the newest replica that went unchanged was created.
    newest: Option<u32>,
}

impl Refusals {
    pub fn new(cluster: &Cluster, earlier: Option<&Self>, now: Duration) -> Self {
        let mut refusals = HashMap::default();
        for plan in cluster.plans.all.iter().filter(|plan| plan.tiers.is_some()) {
            let Some(deployment) = &plan.deployment else { continue };
            let earlier = earlier.and_then(|earlier| earlier.0.get(&plan.owner));
            let pods = cluster.pods_of(&plan.owner).iter().filter(|pod| pod.info.refusal.is_some());
            let unchanged = pods
                .filter(|pod| !pod.terminating && pod.info.tier.is_none())
                .max_by_key(|pod| pod.created);
            let newest = unchanged.map(|pod| pod.created);
            let is_new = newest > earlier.and_then(|earlier| earlier.newest);

            let message = match unchanged {
                Some(pod) => deployment.denial().or(pod.info.refusal.as_ref().filter(|_| is_new)),
                None => deployment.denial_of_class(),
            };
            let refusal = match (message, earlier) {
                (Some(message), _) => Refusal { message: Some(message.clone()), seen: now, newest },
                (None, Some(earlier)) if now < earlier.seen + RETRY_AFTER => earlier.clone(),
                (None, Some(earlier)) if newest.is_some() => Refusal { message: None, ..*earlier },
                (None, _) => continue,
            };
            refusals.insert(plan.owner.clone(), refusal);
        }
        Self(refusals)
    }
}

impl Cluster {
    /// Why the Function is to borrow nothing.
    pub fn cannot_give_way(&self, plan: &Plan) -> Option<CannotGiveWay> {
        let refusal = || self.refusals.0.get(&plan.owner)?.message.clone();
        plan.tiers
            .as_ref()?
            .cannot_give_way
            .clone()
            .or_else(|| refusal().map(CannotGiveWay::Refused))
    }
}
