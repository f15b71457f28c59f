//! A Function's verdict beside what it runs now.

use std::sync::Arc;

use super::{evaluator::Evaluator, plan::Plan, verdict::Verdict};
use crate::scheduling::saturating_count;

#[derive(Debug, Clone)]
pub struct Report {
    pub plan: Arc<Plan>,
    pub verdict: Verdict,
    /// Its own bound, non-terminating Pods.
    pub replicas: u32,
    pub pending: u32,
    pub hpa_maximum: Option<u32>,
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

impl Evaluator {
    /// For every opted-in Function, sorted by key.
    pub fn reports(&self) -> Vec<Report> {
        self.plans.all.iter().map(|plan| self.report(plan.clone())).collect()
    }

    pub fn report(&self, plan: Arc<Plan>) -> Report {
        let replicas = self.pods(&plan).filter(|pod| pod.is_running()).count();
        let pending = self.pods(&plan).filter(|pod| !pod.terminating && pod.node.is_none()).count();
        Report {
            verdict: self.verdict(&plan),
            replicas: saturating_count(replicas),
            pending: saturating_count(pending),
            hpa_maximum: self.hpa(&plan).map(|hpa| hpa.max_replicas),
            plan,
        }
    }
}

impl Report {
    pub fn state(&self) -> State {
        let sizing = match &self.verdict {
            Verdict::Refused(_) => return State::Refused,
            Verdict::Unknown(_) => return State::Unknown,
            Verdict::Sized(sizing) => sizing,
        };
        if sizing.capacity == 0 {
            State::NoCapacity
        } else if sizing.capacity < self.plan.function.min_scale || self.pending > sizing.burst {
            State::Starved
        } else if self.plan.policy.soft {
            State::Advising
        } else {
            State::Ok
        }
    }

    /// The HPA's maximum, if Fission has not copied `MaxScale` there.
    pub fn hpa_drift(&self) -> Option<u32> {
        let stored = self.plan.function.max_scale?;
        self.hpa_maximum.filter(|maximum| *maximum != stored)
    }

    /// The replica's priority, if ordinary Pods cannot preempt it.
    pub fn unyielding_priority(&self) -> Option<i32> {
        let spec = &self.plan.replica.as_ref().ok()?.spec;
        let priority = match spec.priority {
            Some(priority) => priority,
            None if spec.priority_class_name.is_empty() => 0,
            // A named class that could not be read has no known value.
            None => return None,
        };
        (priority >= 0).then_some(priority)
    }
}
