//! One Function in a few numbers, as `status` and `explain` both give them.

use std::sync::Arc;

use serde::Serialize;

use super::{hold::Hold, line::Line};
use autofission_core::{
    decide::{Decisions, Report, Verdict},
    diagnostics::{Audience, hpa, metadata, room},
    fission::Function,
    model::Key,
};

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    #[serde(flatten)]
    pub numbers: Numbers,
    /// Only in a what-if.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Numbers>,
    pub opted_in: bool,
    pub state: &'static str,
    /// Why there is no ceiling, or why the opt-in does not count.
    pub cause: Option<String>,
    /// Why the API server would accept no new replica.
    pub rejection: Option<String>,
    pub hold: Option<Hold>,
    pub replicas: u32,
    pub base_replicas: u32,
    pub surplus_replicas: u32,
    pub untiered_replicas: u32,
    /// Whether its new replicas get a tier.
    #[serde(skip)]
    pub has_tiers: bool,
    pub pending: u32,
    pub min_scale: u32,
    pub max_scale: Option<u32>,
    pub hpa_max_replicas: Option<u32>,
    /// Why its HPA does not scale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hpa_inactive: Option<String>,
    #[serde(skip)]
    hpa_drift: Option<u32>,
}

/// Each is null where it is unknown.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Numbers {
    pub capacity: Option<u32>,
    pub ceiling: Option<u32>,
    pub limited_by: Option<String>,
}

/// For a Function that has not opted in, this is a preview.
pub fn report(decisions: &Decisions, function: &Arc<Function>) -> Report {
    let plans = &decisions.plans;
    let preview = || Arc::new(plans.plan(function.clone(), plans.environment_of(function)));
    decisions.report(plans.get(&function.key).cloned().unwrap_or_else(preview))
}

impl Numbers {
    fn of(verdict: &Verdict) -> Self {
        verdict.sizing().map_or_else(Self::default, |sizing| Self {
            capacity: Some(sizing.capacity),
            ceiling: Some(sizing.ceiling.replicas),
            limited_by: Some(sizing.ceiling.limited_by.to_string()),
        })
    }

    fn earlier(decisions: &Decisions, key: &Key) -> Self {
        match decisions.plans.catalog.functions.get(key) {
            Some(function) => Self::of(&report(decisions, function).verdict),
            None => Self::default(),
        }
    }
}

impl Summary {
    pub fn new(report: &Report, decisions: &Decisions, before: Option<&Decisions>) -> Self {
        let function = &report.plan.function;
        let opt_in = &decisions.plans.settings.opt_in;
        let near_miss = metadata::near_miss(function, opt_in);
        let no_ceiling = room::no_ceiling(&report.plan, &report.verdict, Audience::Author);
        let causes: Vec<_> =
            near_miss.into_iter().chain(no_ceiling).map(|finding| finding.message).collect();
        let opted_in = opt_in.includes(function);
        let sizing = report.verdict.sizing();
        let rejection = sizing.and_then(|sizing| room::rejected(&report.plan, sizing));
        Self {
            namespace: function.key.namespace.to_string(),
            name: function.key.name.to_string(),
            numbers: Numbers::of(&report.verdict),
            before: before.map(|decisions| Numbers::earlier(decisions, &function.key)),
            opted_in,
            state: if opted_in { report.state().name() } else { "unmanaged" },
            cause: (!causes.is_empty()).then(|| causes.join("; ")),
            rejection: rejection.map(|finding| finding.message),
            hold: sizing.and_then(|sizing| Hold::of(&report.plan, sizing)),
            replicas: report.replicas,
            base_replicas: report.base_replicas,
            surplus_replicas: report.surplus_replicas,
            untiered_replicas: report.untiered_replicas,
            has_tiers: opted_in && report.plan.tiers.is_some(),
            pending: report.pending,
            min_scale: function.min_scale,
            max_scale: function.max_scale,
            hpa_max_replicas: report.hpa_maximum,
            hpa_inactive: hpa::inactive(report).map(|finding| finding.message),
            hpa_drift: report.hpa_drift(),
        }
    }

    /// One of the numbers, with what it was before if that differs.
    pub fn show(&self, number: impl Fn(&Numbers) -> String) -> Line {
        super::output::change(self.before.as_ref().map(&number), number(&self.numbers))
    }

    pub fn problems(&self) -> impl Iterator<Item = &String> {
        self.cause.iter().chain(&self.rejection).chain(&self.hpa_inactive)
    }

    pub fn hpa_drifted(&self) -> bool {
        self.hpa_drift.is_some()
    }
}
