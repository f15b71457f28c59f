//! The PriorityClass and the grace that the Pod webhook gives each tier.

use std::sync::Arc;

use crate::{
    fission::{Function, Policy},
    ledger::{Catalog, Kind},
    model::{Key, LabelSelector, Name, PodSpec, PriorityClass, Shared, TIER_LABEL, Tier},
};

pub const DEFAULT_MAX_SURPLUS_GRACE: u32 = 90;
/// Beyond the longest call, for the router to stop sending requests.
const DRAIN_SECONDS: u32 = 5;

#[derive(Debug, Clone)]
pub struct TierSettings {
    pub base_class: Option<Name>,
    pub surplus_class: Option<Name>,
    /// Also the class in which every Pod arrives if Fission's `runtimePodSpec` names it.
    pub burst_class: Option<Name>,
    pub max_surplus_grace: u32,
    pub surplus_node_selector: Option<Shared<LabelSelector>>,
    /// Without it no replica gets a drain, and no grace is raised.
    pub drain_image: Option<Name>,
}

impl Default for TierSettings {
    fn default() -> Self {
        Self {
            base_class: None,
            surplus_class: None,
            burst_class: None,
            max_surplus_grace: DEFAULT_MAX_SURPLUS_GRACE,
            surplus_node_selector: None,
            drain_image: None,
        }
    }
}

/// Why a Function's replicas are not tiered as they should be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TierProblem {
    #[error("PriorityClass {0} is missing or unreadable, so replicas keep their class")]
    MissingClass(Name),
    #[error("{TIER_LABEL} is in the Deployment's selector, so that label does not show the tier")]
    LabelInSelector,
}

/// Why a Function borrows nothing. Each completes "its surplus replicas could not give way, because".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CannotGiveWay {
    #[error("PriorityClass {0} is missing")]
    MissingClass(Name),
    #[error("the API server refuses them: {0}")]
    Refused(Name),
    /// The scheduler would sooner end any other Pod than violate it.
    #[error("PodDisruptionBudget {} covers them", .0.name)]
    DisruptionBudget(Key),
    #[error("its Deployment lacks the requests that the Function now states")]
    NoRequests,
}

/// The class to give a Pod. `None` leaves it in the one that it arrived in.
pub type ClassChange<'a> = Result<Option<&'a Arc<PriorityClass>>, TierProblem>;

impl TierSettings {
    pub fn are_enabled(&self) -> bool {
        self.base_class.is_some() || self.surplus_class.is_some() || self.burst_class.is_some()
    }

    pub fn is_own_class(&self, name: &Name) -> bool {
        [&self.base_class, &self.surplus_class, &self.burst_class].contains(&&Some(name.clone()))
    }

    /// For any Fission Pod but a surplus replica. The runtime class never preempts, so a Pod that
    /// stayed in it could not take room back.
    pub fn class_unless_surplus<'a>(
        &self,
        arrived_in: &Name,
        catalog: &'a Catalog,
    ) -> ClassChange<'a> {
        match &self.base_class {
            Some(base) if self.burst_class.as_ref() == Some(arrived_in) => find(base, catalog),
            _ => Ok(None),
        }
    }

    /// `priority` is the one that the Pod arrived with. It keeps a lower one.
    pub fn class_for_surplus<'a>(
        &self,
        priority: i32,
        may_burst: bool,
        catalog: &'a Catalog,
    ) -> ClassChange<'a> {
        let wanted = match &self.burst_class {
            Some(burst) if may_burst => Some(burst),
            _ => self.surplus_class.as_ref(),
        };
        match wanted {
            Some(name) => Ok(find(name, catalog)?.filter(|class| class.value <= priority)),
            None => Ok(None),
        }
    }

    /// The most seconds that a surplus replica may take to end.
    pub fn surplus_grace(&self, function: &Function, policy: &Policy) -> u32 {
        let needed = self.needed_grace(function);
        policy.surplus_grace_seconds.unwrap_or(needed).min(self.max_surplus_grace)
    }

    /// The grace of a replica that comes with its `own`.
    pub fn grace(&self, own: i64, tier: Tier, function: &Function, policy: &Policy) -> i64 {
        let least = if self.drain_image.is_some() { self.needed_grace(function) } else { 0 };
        let raised = own.max(least.into());
        match tier {
            Tier::Base => raised,
            Tier::Surplus => raised.min(self.surplus_grace(function, policy).into()),
        }
    }

    fn needed_grace(&self, function: &Function) -> u32 {
        let call = function.longest_call_seconds;
        call.map_or(self.max_surplus_grace, |seconds| seconds.saturating_add(DRAIN_SECONDS))
    }
}

fn find<'a>(name: &Name, catalog: &'a Catalog) -> ClassChange<'a> {
    match catalog.priority_classes.get(&Key::new("", name)) {
        Some(class) => Ok(Some(class)),
        None => Err(TierProblem::MissingClass(name.clone())),
    }
}

/// What the Pod webhook makes of one Function's replicas.
#[derive(Debug, Clone)]
pub struct ReplicaTiers {
    pub base: TierClass,
    pub surplus: TierClass,
    /// The most that a surplus replica gets.
    pub surplus_grace: u32,
    pub problems: Vec<TierProblem>,
    /// As far as the specs show it. A refusal shows only in the cluster.
    pub cannot_give_way: Option<CannotGiveWay>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TierClass {
    /// Empty if the Pod has none.
    pub name: Name,
    pub priority: i32,
    pub preempts: bool,
}

impl ReplicaTiers {
    /// `spec` is the replica's, as it reaches the webhook.
    pub(super) fn new(
        settings: &TierSettings,
        function: &Function,
        policy: &Policy,
        spec: &PodSpec,
        catalog: &Catalog,
    ) -> Self {
        let arrived_in = &spec.priority_class_name;
        let unchanged = match catalog.priority_classes.get(&Key::new("", arrived_in)) {
            Some(class) => TierClass::of(class),
            None => TierClass {
                name: arrived_in.clone(),
                priority: spec.priority.unwrap_or(0),
                preempts: spec.preemption_policy != "Never",
            },
        };
        let for_surplus = settings.class_for_surplus(unchanged.priority, policy.burst > 0, catalog);
        let cannot_give_way = match &for_surplus {
            Err(TierProblem::MissingClass(name))
                if !catalog.unreadable.contains(&Kind::PriorityClass) =>
            {
                Some(CannotGiveWay::MissingClass(name.clone()))
            }
            _ => None,
        };
        let mut problems = Vec::new();
        let mut class_after = |change: ClassChange| match change {
            Ok(Some(class)) => TierClass::of(class),
            Ok(None) => unchanged.clone(),
            Err(problem) => {
                problems.push(problem);
                unchanged.clone()
            }
        };
        let base = class_after(settings.class_unless_surplus(arrived_in, catalog));
        let surplus = class_after(for_surplus);
        Self {
            base,
            surplus,
            surplus_grace: settings.surplus_grace(function, policy),
            problems,
            cannot_give_way,
        }
    }

    pub fn class(&self, tier: Tier) -> &TierClass {
        match tier {
            Tier::Base => &self.base,
            Tier::Surplus => &self.surplus,
        }
    }
}

impl TierClass {
    fn of(class: &PriorityClass) -> Self {
        Self {
            name: Name::from(&*class.key.name),
            priority: class.value,
            preempts: class.preempts(),
        }
    }
}
