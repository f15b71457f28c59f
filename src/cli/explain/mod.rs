//! `autofission explain`.

mod cuts;
mod explanation;
mod nodes;
mod replica;
mod text;
mod tiers;
mod ways;

use std::sync::Arc;

use clap::Args;

use self::{
    cuts::Cut,
    explanation::{Competitor, Explanation, Quota, Sharing},
    nodes::NodeRoom,
    replica::Makeup,
    tiers::Tiers,
};
use super::{
    error::{Error, did_you_mean},
    input::{ClusterInput, SharedFlags, View},
    output::{Format, plural},
    printer::Printer,
    summary::{self, Summary},
};
use autofission_core::{
    decide::{Decisions, Report, Sizing},
    diagnostics::{self, Finding, environment, metadata, priority, workload},
    fission::Function,
    model::Key,
    scheduling::Accuracy,
};

const EXAMPLES: &str = "\
Examples:
  # See why its limit is what it is
  autofission explain hello

  # See what a new service would leave it
  autofission explain hello --with new-service.yaml

  # Work on a dump, with no cluster
  autofission explain hello -f dump.yaml -o json";

/// Show why a Function's ceiling is what it is, and what would raise it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// The Function, as NAME or NAMESPACE/NAME. It need not have opted in
    name: String,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    shared: SharedFlags,
}

impl Explain {
    pub async fn run(self, outer: SharedFlags, out: &mut Printer) -> Result<(), Error> {
        let input = ClusterInput::load(&self.view, self.shared.or(outer)).await?;
        let comparison = input.comparison()?;
        let decisions = &comparison.after;
        let anywhere = input.api.is_none() && self.view.namespace.is_none();
        let report =
            summary::report(decisions, find(decisions, &self.name, &input.namespace, anywhere)?);
        let summary = Summary::new(&report, decisions, comparison.before.as_ref());
        let explanation = Explanation::new(summary, &report, decisions, input.controller.as_ref());
        if !self.view.output.serialize(out, &explanation)? {
            explanation.write(out, self.view.output == Format::Wide)?;
        }
        Ok(())
    }
}

/// A dump has no context, so there a name is enough if only one Function has it.
fn find<'a>(
    decisions: &'a Decisions,
    name: &str,
    namespace: &str,
    anywhere: bool,
) -> Result<&'a Arc<Function>, Error> {
    let functions = &decisions.plans.catalog.functions;
    let anywhere = anywhere && !name.contains('/');
    let (namespace, name) = name.split_once('/').unwrap_or((namespace, name));
    if let Some(function) = functions.get(&Key::new(namespace, name)) {
        return Ok(function);
    }
    let namesakes: Vec<_> =
        functions.iter().filter(|function| *function.key.name == *name).collect();
    let hint = match *namesakes {
        [only] if anywhere => return Ok(only),
        [first, ..] => format!(". There is one in {0}: pass -n {0}", first.key.namespace),
        [] => did_you_mean(name, functions.iter().map(|function| &*function.key.name)),
    };
    Err(Error::Failed(format!("there is no Function {name} in namespace {namespace}{hint}")))
}

impl Explanation {
    fn new(
        summary: Summary,
        report: &Report,
        decisions: &Decisions,
        controller: Option<&Key>,
    ) -> Self {
        let plan = &report.plan;
        let sizing = report.verdict.sizing();
        let detail = sizing.and_then(|_| decisions.fit_detail(plan));
        let mut nodes = Vec::new();
        let mut ways_to_raise = Vec::new();
        let mut waiting = 0;
        if let Some(sizing) = sizing
            && let Some(detail) = &detail
        {
            if sizing.rejection.is_none() {
                nodes = NodeRoom::all(decisions, plan, detail);
            }
            ways_to_raise = ways::all(decisions, plan, sizing, detail, &nodes);
            waiting = detail.waiting();
        }
        let quotas = sizing.iter().flat_map(|sizing| &sizing.quotas).map(|room| Quota {
            name: room.quota.name.to_string(),
            resource: room.item.to_string(),
            hard: room.hard.to_string(),
            used_by_others: room.used_by_others.to_string(),
            per_replica: room.cost.to_string(),
            room: room.count,
            exempt: room.exempt,
        });
        Self {
            order_dependent: sizing.is_some_and(|sizing| sizing.accuracy.is_order_dependent()),
            accuracy: sizing.map(|sizing| sizing.accuracy.name()),
            burst: sizing.map_or(0, |sizing| sizing.burst),
            running: sizing.map_or(report.replicas, |sizing| sizing.running),
            cuts: sizing.iter().flat_map(|sizing| &sizing.cuts).map(Cut::of).collect(),
            arithmetic: sizing.and_then(cuts::arithmetic),
            claims: cuts::own_claims(decisions, plan),
            replica: Makeup::of(plan, detail.as_ref()),
            tiers: Tiers::of(plan, &decisions.plans, sizing),
            quotas: quotas.collect(),
            sharing: sizing.and_then(|sizing| Sharing::of(sizing, plan.policy.weight)),
            ways_to_raise,
            not_modelled: not_modelled(report),
            notes: notes(report, decisions, waiting),
            settings_from: controller.map(ToString::to_string),
            summary,
            nodes,
        }
    }
}

impl Sharing {
    fn of(sizing: &Sizing, weight: u32) -> Option<Self> {
        let share = sizing.share.as_ref()?;
        let competitors = share.competitors.iter().map(|rival| Competitor {
            function: rival.key.to_string(),
            weight: rival.weight,
            demand: rival.demand,
            share: rival.share,
        });
        let competitors = competitors.collect();
        Some(Self { share: share.count, alone: share.alone, weight, competitors })
    }
}

/// Without the problems of its tiers, which are notes.
fn not_modelled(report: &Report) -> Vec<String> {
    let Some(sizing) = report.verdict.sizing() else { return Vec::new() };
    let mut names = sizing.unmodelled.clone();
    for problem in diagnostics::tiers::problems(&report.plan) {
        names.retain(|name| *name != problem.to_string());
    }
    names
}

/// `waiting` is the number of waiting Pods that were given room.
fn notes(report: &Report, decisions: &Decisions, waiting: usize) -> Vec<String> {
    let plan = &report.plan;
    let sizing = report.verdict.sizing();
    let ignored_keys = metadata::ignored_keys(&plan.function, &decisions.plans.settings.opt_in);
    let mut notes: Vec<_> = ignored_keys.into_iter().map(|finding| finding.message).collect();
    if plan.policy.soft {
        notes
            .push("capacity-gate is soft: the ceiling is advice, and MaxScale stays yours.".into());
    }
    if waiting > 0 {
        notes.push(format!("Room was first given to {}.", plural(waiting, "waiting Pod")));
    }
    let stranded = decisions.stranded();
    if stranded > 0 {
        notes.push(format!("No node has room for {}.", plural(stranded, "waiting Pod")));
    }
    let stuck = decisions.stuck();
    if stuck > 0 {
        notes.push(format!(
            "No room is kept for {}: turned down although a node has room, or left to a scheduler \
             that does not run.",
            plural(stuck, "stuck Pod")
        ));
    }
    notes.extend(sizing.and_then(|sizing| accuracy_note(sizing.accuracy)).map(String::from));
    if sizing.is_some_and(|sizing| sizing.burst < plan.policy.burst) {
        notes.push("burst is held back by a waiting Pod, a rival, a quota or min-free.".into());
    }
    for finding in findings(report, decisions) {
        notes.push(sentence(finding.message_with_referral()));
    }
    notes
}

fn accuracy_note(accuracy: Accuracy) -> Option<&'static str> {
    match accuracy {
        Accuracy::Exact => None,
        Accuracy::LowestPossible => {
            Some("The count is the lowest possible: in another order the scheduler may place more.")
        }
        Accuracy::Estimated => {
            Some("The count is estimated: in another order the scheduler may place more or fewer.")
        }
    }
}

fn findings(report: &Report, decisions: &Decisions) -> Vec<Finding> {
    let plan = &report.plan;
    let plans = &decisions.plans;
    let mut findings = Vec::from_iter(workload::resource_drift(plan));
    findings.extend(diagnostics::bound::left_by_autofission(plan));
    findings.extend(report.hpa_drift().map(|maximum| diagnostics::hpa::drift(plan, maximum)));
    findings.extend(
        diagnostics::hpa::second_autoscaler(decisions, plan)
            .or_else(|| diagnostics::hpa::inactive(report)),
    );
    findings.extend(
        report
            .verdict
            .sizing()
            .and_then(|sizing| diagnostics::tiers::cannot_give_way(plan, sizing)),
    );
    findings.extend(workload::missing_replicas(decisions, report));
    findings.extend(diagnostics::hpa::unreachable_target(plan));
    if !plans.settings.tiers.are_enabled() {
        findings.extend(priority::not_preemptible(report));
    }
    for problem in diagnostics::tiers::problems(plan) {
        findings.push(diagnostics::tiers::problem(plan, plans, problem));
    }
    findings.extend(environment::zero_grace(plan, plans));
    findings.extend(diagnostics::drain::first_fault(decisions, plan));
    findings.extend(diagnostics::drain::call_outlasts_grace(plan));
    let namespace = &plan.function.key.namespace;
    findings.extend(diagnostics::metadata::malformed_namespace_weight(decisions, namespace));
    findings
}

fn sentence(mut text: String) -> String {
    if let Some(initial) = text.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    text + "."
}
