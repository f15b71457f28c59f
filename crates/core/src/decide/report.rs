//! A Function's verdict beside what it runs now.

use std::sync::Arc;

use super::{decisions::Decisions, verdict::Verdict};
use crate::{
    fission::annotation,
    model::{HashMap, Hpa, Name, Tier},
    plan::{Plan, WriteTo},
    reclaim::{ClaimHistory, ClaimId},
};

#[derive(Debug, Clone)]
pub struct Report {
    pub plan: Arc<Plan>,
    pub verdict: Verdict,
    /// Its own bound, non-terminating Pods.
    pub replicas: u32,
    /// The three parts of `replicas`.
    pub base_replicas: u32,
    pub surplus_replicas: u32,
    pub untiered_replicas: u32,
    pub pending: u32,
    /// The part of `pending` that is base.
    pub pending_base: u32,
    pub hpa_maximum: Option<u32>,
    /// The reason of its HPA's `ScalingActive=False`.
    pub hpa_inactive: Option<Name>,
    /// As [`Plan::own_hpa`] and [`Plan::stored_ceiling`] give them.
    pub own_hpa: Option<Arc<Hpa>>,
    pub stored_ceiling: Option<u32>,
    /// False in a preview.
    pub opted_in: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ok,
    Advising,
    Refused,
    Starved,
    NoCapacity,
    Unknown,
}

impl State {
    pub const ALL: [Self; 6] =
        [Self::Ok, Self::Advising, Self::Refused, Self::Starved, Self::NoCapacity, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Advising => "advising",
            Self::Refused => "refused",
            Self::Starved => "starved",
            Self::NoCapacity => "no_capacity",
            Self::Unknown => "unknown",
        }
    }
}

impl Decisions {
    pub fn report(&self, plan: Arc<Plan>) -> Report {
        let mut report = Report {
            verdict: self.verdict(&plan),
            replicas: 0,
            base_replicas: 0,
            surplus_replicas: 0,
            untiered_replicas: 0,
            pending: 0,
            pending_base: 0,
            hpa_maximum: self.hpa(&plan).map(|hpa| hpa.max_replicas),
            hpa_inactive: self.hpa(&plan).and_then(|hpa| hpa.inactive.clone()),
            own_hpa: plan.own_hpa(self.snapshot()).cloned(),
            stored_ceiling: plan.stored_ceiling(self.snapshot()),
            opted_in: self.plans.settings.opt_in.includes(&plan.function),
            plan,
        };
        for pod in self.pods(&report.plan).filter(|pod| !pod.terminating) {
            let tier = report.plan.tier_of(pod);
            if pod.node.is_none() {
                report.pending += 1;
                report.pending_base += u32::from(tier == Some(Tier::Base));
                continue;
            }
            report.replicas += 1;
            match tier {
                Some(Tier::Base) => report.base_replicas += 1,
                Some(Tier::Surplus) => report.surplus_replicas += 1,
                None => report.untiered_replicas += 1,
            }
        }
        report
    }
}

impl ClaimHistory {
    /// After each pass whose view of the cluster was current.
    pub fn record(&mut self, decisions: &Decisions) {
        let mut levels = HashMap::default();
        let mut nodes = Vec::new();
        for report in decisions.reports.iter() {
            let Some(sizing) = report.verdict.sizing() else { continue };
            if !sizing.cuts.is_empty() {
                levels.insert(&report.plan.owner, (&report.plan.function.key, sizing.due.replicas));
            }
            let claims = sizing.cuts.iter().map(|cut| &cut.claim);
            nodes.extend(claims.filter(|claim| matches!(claim, ClaimId::Node(_))));
        }
        let cluster = &decisions.cluster;
        self.observe(cluster, decisions.claims(), &levels, nodes.into_iter());
        self.observe_room(&cluster.snapshot, &decisions.cluster.queue.turned_down_with_room);
    }
}

impl Report {
    pub fn state(&self) -> State {
        let sizing = match &self.verdict {
            Verdict::Refused(_) => return State::Refused,
            Verdict::Unknown(_) => return State::Unknown,
            Verdict::Sized(sizing) => sizing,
        };
        // Base replicas that fit only wait for their victims to end.
        if sizing.capacity == 0 && !sizing.base_replicas_fit {
            State::NoCapacity
        } else if !sizing.base_replicas_fit || self.pending - self.pending_base > sizing.burst {
            State::Starved
        } else if self.plan.policy.soft {
            State::Advising
        } else {
            State::Ok
        }
    }

    /// The HPA's maximum, if Fission has not copied `MaxScale` there. Where ceilings are written to
    /// the HPA, if it is neither the ceiling nor the one that was written last.
    pub fn hpa_drift(&self) -> Option<u32> {
        let maximum = self.hpa_maximum?;
        let is_held = self.plan.write_to == WriteTo::Hpa && self.opted_in && !self.plan.policy.soft;
        let is_expected = if is_held {
            let written =
                self.own_hpa.as_ref().and_then(|hpa| hpa.annotation(annotation::CALCULATED));
            maximum == self.verdict.sizing()?.due.replicas
                || written.is_some_and(|text| text.parse() == Ok(maximum))
        } else {
            maximum == self.plan.function.max_scale?
        };
        if is_expected { None } else { Some(maximum) }
    }

    /// A surplus replica's priority, if ordinary Pods cannot preempt it.
    pub fn unyielding_priority(&self) -> Option<i32> {
        let spec = &self.plan.replica.as_ref().ok()?.spec;
        let surplus = self.plan.tiers.as_ref().map(|tiers| &tiers.surplus);
        let changed = surplus.filter(|class| class.name != spec.priority_class_name);
        let priority = match changed.map(|class| class.priority).or(spec.priority) {
            Some(priority) => priority,
            None if spec.priority_class_name.is_empty() => 0,
            // A named class that could not be read has no known value.
            None => return None,
        };
        (priority >= 0).then_some(priority)
    }
}
