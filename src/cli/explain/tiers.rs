//! What a Function's base and surplus replicas are given.

use serde::Serialize;

use autofission_core::{
    decide::Sizing,
    model::Tier,
    plan::{Plan, Plans, TierClass},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tiers {
    pub base: ClassOfTier,
    pub surplus: ClassOfTier,
    /// max(1, `MinScale`).
    pub max_base_replicas: u32,
    pub surplus_grace_seconds: i64,
    /// Whether a new replica gets a drain.
    pub drain: bool,
    /// Why not, where drains are on.
    pub no_drain_because: Option<String>,
    /// Whether the base replicas fit only once others' surplus replicas give way.
    pub base_needs_preemption: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassOfTier {
    pub priority_class: Option<String>,
    pub priority: i32,
    pub preempts: bool,
}

impl Tiers {
    pub fn of(plan: &Plan, plans: &Plans, sizing: Option<&Sizing>) -> Option<Self> {
        let tiers = plan.tiers.as_ref()?;
        let floor = plan.function.floor();
        let own = own_grace(plan, plans).unwrap_or(i64::MAX);
        Some(Self {
            base: ClassOfTier::of(&tiers.base),
            surplus: ClassOfTier::of(&tiers.surplus),
            max_base_replicas: floor,
            surplus_grace_seconds: plans.settings.tiers.grace(
                own,
                Tier::Surplus,
                &plan.function,
                &plan.policy,
            ),
            drain: plan.drain == Some(Ok(())),
            no_drain_because: plan
                .drain
                .clone()
                .and_then(Result::err)
                .map(|cause| cause.to_string()),
            base_needs_preemption: sizing
                .is_some_and(|sizing| sizing.base_replicas_fit && sizing.capacity < floor),
        })
    }
}

/// The grace with which a replica reaches the webhook.
fn own_grace(plan: &Plan, plans: &Plans) -> Option<i64> {
    match &plan.deployment {
        Some(deployment) => deployment.template.spec.termination_grace_period_seconds,
        None => Some(plans.grace_of(plan.environment.as_ref()?)),
    }
}

impl ClassOfTier {
    fn of(class: &TierClass) -> Self {
        Self {
            priority_class: class.name.non_empty().map(ToString::to_string),
            priority: class.priority,
            preempts: class.preempts,
        }
    }
}
