//! What keeps replicas from getting their tier, or a tier its PriorityClass.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    decide::{Decisions, Report},
    model::{Pod, TIER_LABEL, Tier, shell_word},
    plan::{Plan, Plans, TierProblem},
};

/// A Function can have thousands of replicas.
const MAX_NAMED_PODS: usize = 3;
/// Replicas are replaced a fifth at a time, as in Fission's own rollouts.
const ROUNDS: usize = 5;
/// The least that the webhook gives a base replica.
const BASE_DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost=1000000000";

pub fn problems(plan: &Plan) -> &[TierProblem] {
    plan.tiers.as_ref().map_or(&[], |tiers| &tiers.problems)
}

pub fn problem(plan: &Plan, plans: &Plans, problem: &TierProblem) -> Finding {
    match problem {
        TierProblem::MissingClass(class) => {
            Finding::new(Severity::Failure, "spec.environment", problem.to_string())
                .with_steps([commands::create_class(&plans.settings.tiers, class)])
        }
        TierProblem::ForeignClass(_) => {
            let message = format!("{problem}: name no class, and recreate the workload");
            Finding::new(Severity::Warning, "spec.environment", message)
                .with_steps(steps_to_drop_class(plan, plans))
        }
        TierProblem::LabelInSelector => {
            let message = format!("{problem}: remove the label, and recreate the workload");
            Finding::new(Severity::Warning, &format!("metadata.labels.{TIER_LABEL}"), message)
                .with_steps(steps_to_drop_label(plan))
        }
    }
}

fn steps_to_drop_class(plan: &Plan, plans: &Plans) -> Vec<String> {
    let mut steps = Vec::new();
    if let Some(environment) = &plan.environment
        && let Some(podspec) = &environment.podspec
        && !podspec.value.priority_class_name.is_empty()
    {
        let spec = format!(r#"{{"runtime":{{"podspec":{}}}}}"#, commands::class_patch(None));
        steps.push(commands::patch_environment(&environment.key, &spec));
    }
    if plans.fission.patch.as_ref().is_some_and(|patch| !patch.value.priority_class_name.is_empty())
    {
        let arguments = "--set runtimePodSpec.podSpec.priorityClassName=";
        steps.push(commands::upgrade_fission(plans, arguments));
        steps.push(commands::restart_executor(plans));
    }
    steps.push(commands::recreate_workload(plan));
    steps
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
pub(super) fn untiered_pods<'a>(decisions: &'a Decisions, plan: &Plan) -> Vec<&'a Pod> {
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
        "{subject} no tier. Make the oldest base, up to max(1, MinScale), and replace any others \
         a fifth at a time"
    );
    let finding = Finding::new(Severity::Warning, "spec", message);
    Some(finding.with_steps(steps_to_give_tiers(decisions, report)))
}

/// A rollout would hang on a full cluster: up to 4 replicas, Fission lets none be unavailable.
/// Deleting needs no room, and the replicas that become base keep serving throughout.
pub(super) fn steps_to_give_tiers(decisions: &Decisions, report: &Report) -> Vec<String> {
    let plan = &report.plan;
    let namespace = shell_word(&plan.owner.namespace);
    let base = plan.base_replicas(decisions.pods(plan));
    let is_base = |pod: &&Pod| base.iter().any(|base| base.key == pod.key);
    let (kept, replaced): (Vec<_>, Vec<_>) =
        untiered_pods(decisions, plan).into_iter().partition(is_base);
    let mut steps = Vec::new();
    if !kept.is_empty() {
        let names: Vec<_> = kept.iter().map(|pod| shell_word(&pod.key.name)).collect();
        let target = format!("--overwrite pods -n {namespace} {}", names.join(" "));
        steps.push(format!("kubectl annotate {target} {BASE_DELETION_COST}"));
        steps.push(format!("kubectl label {target} {TIER_LABEL}={}", Tier::Base.name()));
    }
    if !replaced.is_empty() {
        let per_round = (report.replicas as usize).div_ceil(ROUNDS);
        steps.push(replace_untiered(plan, per_round));
    }
    steps
}

fn replace_untiered(plan: &Plan, per_round: usize) -> String {
    let namespace = shell_word(&plan.owner.namespace);
    let selector = format!(
        "{},{TIER_LABEL} notin ({},{})",
        commands::replica_selector(plan),
        Tier::Base.name(),
        Tier::Surplus.name()
    );
    let delete = format!(r#"kubectl delete -n {namespace} --ignore-not-found "$@""#);
    let round = match &plan.deployment {
        // The wait is bounded, since a neighbour may take the room that a round frees.
        Some(deployment) => {
            let name = shell_word(&deployment.key.name);
            let wait = format!("kubectl rollout status -n {namespace} deployment/{name}");
            format!("{delete} || exit 255; {wait} --timeout=20s || true")
        }
        None => delete,
    };
    let selector = shell_word(&selector);
    let round = shell_word(&round);
    format!(
        "kubectl get pods -n {namespace} -l {selector} -o name | xargs -r -n {per_round} \
         sh -c {round} sh"
    )
}
