//! What `explain` shows, in the shape of its JSON.

use serde::Serialize;

use super::{cuts::Cut, nodes::NodeRoom, replica::Makeup, tiers::Tiers, ways::Way};
use crate::cli::{claims::ClaimSummary, summary::Summary};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(flatten)]
    pub summary: Summary,
    pub order_dependent: bool,
    /// Null without a capacity.
    pub accuracy: Option<&'static str>,
    pub burst: u32,
    /// `replicas`, without those by which a rollout surges.
    pub running: u32,
    pub cuts: Vec<Cut>,
    /// How the cuts give the ceiling.
    #[serde(skip)]
    pub arithmetic: Option<String>,
    /// Its own.
    pub claims: Vec<ClaimSummary>,
    pub replica: Option<Makeup>,
    pub tiers: Option<Tiers>,
    pub nodes: Vec<NodeRoom>,
    pub quotas: Vec<Quota>,
    pub sharing: Option<Sharing>,
    pub ways_to_raise: Vec<Way>,
    pub not_modelled: Vec<String>,
    pub notes: Vec<String>,
    /// The installed controller whose flags were used.
    pub settings_from: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub name: String,
    pub resource: String,
    pub hard: String,
    pub used_by_others: String,
    pub per_replica: String,
    pub room: u32,
    /// The base replicas in `room` that the quota does not charge.
    pub exempt: u32,
}

#[derive(Serialize)]
pub struct Sharing {
    pub share: u32,
    pub alone: u32,
    pub weight: u32,
    /// Always true. Readers of the JSON may expect the field.
    pub competitors: Vec<Competitor>,
}

#[derive(Serialize)]
pub struct Competitor {
    pub function: String,
    pub weight: u32,
    /// Null when it is busy.
    pub demand: Option<u32>,
    pub share: u32,
}
