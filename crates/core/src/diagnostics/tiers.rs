//! What keeps replicas from getting their tier, or a tier its PriorityClass.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    decide::{Decisions, Report, Sizing},
    model::{Pod, TIER_LABEL, shell_word},
    plan::{CannotGiveWay, Plan, Plans, TierProblem},
};

/// A Function can have thousands of replicas.
const MAX_NAMED_PODS: usize = 3;

pub fn problems(plan: &Plan) -> &[TierProblem] {
    plan.tiers.as_ref().map_or(&[], |tiers| &tiers.problems)
}

pub fn problem(plan: &Plan, plans: &Plans, problem: &TierProblem) -> Finding {
    match problem {
        TierProblem::MissingClass(class) => {
            Finding::new(Severity::Failure, "spec.environment", problem.to_string())
                .with_steps([commands::create_class(&plans.settings.tiers, class)])
        }
        TierProblem::LabelInSelector => {
            let message = format!("{problem}: remove the label, and {}", commands::RECREATE);
            Finding::new(Severity::Warning, &format!("metadata.labels.{TIER_LABEL}"), message)
                .with_steps(steps_to_drop_label(plan))
        }
    }
}

pub fn cannot_give_way(plan: &Plan, sizing: &Sizing) -> Option<Finding> {
    let cause = sizing.cannot_give_way.as_ref()?;
    let (advice, step) = match cause {
        CannotGiveWay::MissingClass(_) => ("Create it, as helm upgrade does".to_owned(), None),
        CannotGiveWay::Refused(_) => {
            let class = &plan.tiers.as_ref()?.surplus.name;
            (
                format!("Allow PriorityClass {class} there. It is tried again every ten minutes"),
                None,
            )
        }
        CannotGiveWay::DisruptionBudget(budget) => {
            let target =
                format!("pdb {} -n {}", shell_word(&budget.name), shell_word(&budget.namespace));
            // The label is missing on a Pod of anything else that the budget covers.
            let rule =
                format!(r#"{{"key":"{TIER_LABEL}","operator":"NotIn","values":["surplus"]}}"#);
            (
                format!("Add {rule} to its selector's matchExpressions"),
                Some(format!("kubectl edit {target}")),
            )
        }
        CannotGiveWay::NoRequests => {
            ("Roll it with them".to_owned(), commands::set_resources(plan))
        }
    };
    let own = plan.function.own_max_scale();
    let message = format!(
        "it borrows nothing, and stays within its own MaxScale of {own}. Its surplus replicas could not \
         give way, because {cause}. {advice}"
    );
    Some(Finding::new(Severity::Warning, "spec", message).with_steps(Vec::from_iter(step)))
}

/// Fission puts the labels of the Function and of its Environment in the selector.
fn steps_to_drop_label(plan: &Plan) -> Vec<String> {
    let mut steps = Vec::new();
    if plan.function.labels.find(TIER_LABEL).is_some() {
        steps.push(format!("kubectl label {} {TIER_LABEL}-", plan.function.kubectl_target()));
    }
    if let Some(environment) = &plan.environment
        && environment.labels.find(TIER_LABEL).is_some()
    {
        let target = commands::environment_target(&environment.key);
        steps.push(format!("kubectl label {target} {TIER_LABEL}-"));
    }
    steps.push(commands::recreate_workload(plan));
    steps
}

/// Those that run, the oldest first. There are none where a successor would get no tier either.
fn untiered_pods<'a>(decisions: &'a Decisions, plan: &Plan) -> Vec<&'a Pod> {
    if plan.tiers.is_none() || problems(plan).contains(&TierProblem::LabelInSelector) {
        return Vec::new();
    }
    let mut pods = Vec::new();
    for pod in decisions.pods(plan) {
        if pod.is_running() && plan.tier_of(pod).is_none() {
            pods.push(&**pod);
        }
    }
    pods.sort_by_key(|pod| (pod.created, &pod.key));
    pods
}

/// The subject and the verb of a sentence about these, unless there are none.
pub(super) fn replicas_have(pods: &[&Pod]) -> Option<String> {
    let named: Vec<_> = pods.iter().take(MAX_NAMED_PODS).map(|pod| &*pod.key.name).collect();
    let names = named.join(", ");
    Some(match pods.len() {
        0 => return None,
        1 => format!("replica {names} has"),
        2..=MAX_NAMED_PODS => format!("replicas {names} have"),
        count => format!("replicas {names} and {} more have", count - MAX_NAMED_PODS),
    })
}

/// Replicas from before tiers were on, or from while the webhook was down.
pub fn untiered_replicas(decisions: &Decisions, report: &Report) -> Option<Finding> {
    let pods = untiered_pods(decisions, &report.plan);
    let subject = replicas_have(&pods)?;
    let message = format!(
        "{subject} no tier. The controller makes such replicas base where one is missing, and ends the \
         others first. To give them a tier now, roll them at a quiet time"
    );
    Some(
        Finding::new(Severity::Warning, "spec", message)
            .with_steps(Vec::from_iter(commands::roll(&report.plan))),
    )
}
