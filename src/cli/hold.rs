//! Why a ceiling stays at the running replicas, above what the Function has room for.

use serde::Serialize;

use super::output::plural;
use autofission_core::{
    decide::Sizing,
    plan::{Limit, Plan},
};

#[derive(Clone, PartialEq, Serialize)]
pub struct Hold {
    /// `rejected`, `quota`, `placement` or `fair-share`.
    pub reason: &'static str,
    /// The capacity or the share, with any burst.
    pub room: u32,
    /// The running replicas that stay beyond `room`. The two add up to the ceiling.
    pub beyond: u32,
    pub message: String,
}

impl Hold {
    pub fn of(plan: &Plan, sizing: &Sizing) -> Option<Self> {
        let room = sizing.ceiling.room;
        if !plan.is_enforced()
            || sizing.ceiling.replicas <= room
            || sizing.ceiling.replicas > sizing.running
        {
            return None;
        }
        let (reason, why) = reason(sizing);
        let beyond = sizing.ceiling.replicas - room;
        let source = if sizing.share.is_some() { "share" } else { "capacity" };
        let burst = if sizing.burst > 0 { " and burst" } else { "" };
        let replicas = plural(beyond, "running replica");
        let message = format!("{replicas} beyond its {source}{burst} of {room}: {why}");
        Some(Self { reason, room, beyond, message })
    }
}

fn reason(sizing: &Sizing) -> (&'static str, String) {
    if sizing.rejection.is_some() {
        return ("rejected", "a new replica would be rejected".to_owned());
    }
    if sizing.ceiling.replicas <= sizing.capacity {
        return ("fair-share", "no Function that is owed its share needs that room".to_owned());
    }
    match &sizing.capacity_limit {
        Limit::Quota(quota) => {
            ("quota", format!("ResourceQuota {quota} allows no more, but ends no Pod that runs"))
        }
        _ => ("placement", "no more could be placed again, but that alone ends none".to_owned()),
    }
}
