//! A ceiling, as the bounds that made it.

use crate::plan::{Limit, Plan};

/// Why a ceiling is at most, or at least, some number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// At least: other Pods have ended for these Pending replicas already.
    Nominated,
    /// At most: victims are to end, or their room is kept until the claim has started.
    Claim,
    /// At least: a lack of room alone ends no replica.
    Running,
    /// At most: nothing is raised only to be cut again.
    CutIsComing,
    /// At most: the ReplicaSet is ending the others, and a raise would only replace them.
    ScalingDown,
    /// At most: a rollout needs room to surge.
    Rollout,
    /// At most: the own `MaxScale` of a Function whose surplus replicas could not give way.
    CannotGiveWay,
    MaxScale,
    MinScale,
    /// At least: Fission takes no `MaxScale` of 0.
    OneReplica,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bound {
    pub reason: Reason,
    /// The ceiling before and after it.
    pub from: u32,
    pub to: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ceiling {
    pub replicas: u32,
    /// The public name of the last bound.
    pub limited_by: Limit,
    /// Where it starts: the capacity or the share, with any burst. And what limits that.
    pub room: u32,
    pub room_limit: Limit,
    /// Those that changed it, in order.
    pub bounds: Vec<Bound>,
}

impl Ceiling {
    pub fn of_room(room: u32, limit: Limit) -> Self {
        Self {
            replicas: room,
            limited_by: limit.clone(),
            room,
            room_limit: limit,
            bounds: Vec::new(),
        }
    }

    pub fn at_most(self, most: impl Into<Option<u32>>, reason: Reason) -> Self {
        match most.into() {
            Some(most) if most < self.replicas => self.set(most, reason),
            _ => self,
        }
    }

    pub fn at_least(self, least: impl Into<Option<u32>>, reason: Reason) -> Self {
        match least.into() {
            Some(least) if least > self.replicas => self.set(least, reason),
            _ => self,
        }
    }

    /// It is named as the limit even where the room is less, since more room would not be borrowed.
    pub fn without_borrowing(self, own_max_scale: Option<u32>) -> Self {
        let Some(most) = own_max_scale else { return self };
        let replicas = self.replicas.min(most);
        self.set(replicas, Reason::CannotGiveWay)
    }

    /// The user's own bounds, which come last.
    pub fn within_policy(self, plan: &Plan) -> Self {
        self.at_most(plan.policy.bound(&plan.function, u32::MAX), Reason::MaxScale)
            .at_least(plan.function.min_scale, Reason::MinScale)
            .at_least(1, Reason::OneReplica)
    }

    fn set(mut self, replicas: u32, reason: Reason) -> Self {
        self.limited_by = match reason {
            // Nothing else matters while no replica can be created.
            _ if self.room_limit == Limit::Rejected => Limit::Rejected,
            Reason::Claim | Reason::CutIsComing => Limit::Claim,
            Reason::Rollout => Limit::Rollout,
            Reason::CannotGiveWay => Limit::CannotGiveWay,
            Reason::MaxScale => Limit::MaxScale,
            Reason::MinScale => Limit::MinScale,
            // These keep it above its room, which is still why it is no higher.
            Reason::Nominated | Reason::Running | Reason::ScalingDown | Reason::OneReplica => {
                self.room_limit.clone()
            }
        };
        self.bounds.push(Bound { reason, from: self.replicas, to: replicas });
        self.replicas = replicas;
        self
    }

    /// What the user would have to change for more. The other limits pass by themselves.
    pub fn lasting_limit(&self) -> &Limit {
        match self.limited_by {
            Limit::MaxScale | Limit::CannotGiveWay => &self.limited_by,
            _ => &self.room_limit,
        }
    }
}
