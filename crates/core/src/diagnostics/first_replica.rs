//! A Function, managed or not, that serves nothing because no replica has a node.

use std::cmp::Reverse;

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    decide::{Decisions, Report},
    model::{Key, Name, Pod, Tier, shell_word},
    plan::Plan,
    reclaim::ClaimId,
};

struct Cause {
    /// Follows `is Pending`.
    clause: String,
    steps: Vec<String>,
}

/// `turn_tiers_on` is the command that does so.
pub fn pending(decisions: &Decisions, report: &Report, turn_tiers_on: &str) -> Option<Finding> {
    if report.replicas > 0 {
        return None;
    }
    let plan = &report.plan;
    let waiting = decisions.pods(plan).filter(|pod| !pod.terminating);
    // The one that the scheduler tries first.
    let pod = waiting.min_by_key(|pod| (Reverse(pod.info.priority), pod.created))?;

    let victims = victims_of_cut(decisions, pod);
    let is_stuck = pod.is_unschedulable() && pod.nominated.is_none() && victims == 0;
    let cause = if pod.nominated.is_some() {
        Some(waits_for_victims(pod))
    } else {
        not_base(decisions, plan, pod)
            .or_else(|| never_preempts(decisions, plan, pod, turn_tiers_on))
            .or_else(|| waits_for_cut(pod, victims))
            .or_else(|| no_room(decisions, report))
    };
    let Cause { clause, steps } = cause.unwrap_or_else(|| unknown(pod));
    let severity = if is_stuck { Severity::Failure } else { Severity::Warning };
    let until = match victims {
        0 => String::new(),
        1 => " until a cut has ended 1 replica for it".to_owned(),
        count => format!(" until a cut has ended {count} replicas for it"),
    };
    let message = format!("its first replica {} is Pending{until}{clause}", pod.key.name);
    Some(Finding::new(severity, "spec", message).with_steps(steps))
}

/// How many replicas the controller is to end for the Pod's claim.
fn victims_of_cut(decisions: &Decisions, pod: &Pod) -> usize {
    let id = ClaimId::Pod(pod.key.clone());
    let claim = decisions.claims().find(|claim| claim.id == id);
    claim.map_or(0, |claim| claim.victims().count())
}

fn waits_for_cut(pod: &Pod, victims: usize) -> Option<Cause> {
    (victims > 0).then(|| Cause { clause: String::new(), steps: vec![wait_for_node(pod)] })
}

fn wait_for_node(pod: &Pod) -> String {
    format!("kubectl wait --for=condition=PodScheduled --timeout=2m {}", commands::pod_target(pod))
}

fn waits_for_victims(pod: &Pod) -> Cause {
    Cause {
        clause: " until the Pods that it preempted have ended".to_owned(),
        steps: vec![wait_for_node(pod)],
    }
}

fn unknown(pod: &Pod) -> Cause {
    Cause {
        clause: ". Its Events say why".to_owned(),
        steps: vec![format!("kubectl describe {}", commands::pod_target(pod))],
    }
}

/// The webhook would give its successor a class that preempts.
fn not_base(decisions: &Decisions, plan: &Plan, pod: &Pod) -> Option<Cause> {
    let burst_class = decisions.plans.settings.tiers.burst_class.as_ref();
    let in_burst_class = burst_class == Some(&pod.info.usage.priority_class);
    let fault = match plan.tier_of(pod) {
        Some(Tier::Surplus) => "is a surplus replica",
        None if in_burst_class && base_class(decisions).is_some() => "has no tier",
        _ => return None,
    };
    Some(Cause {
        clause: format!(": it {fault}, so it does not preempt. Its successor will"),
        steps: vec![delete_pending(plan)],
    })
}

fn never_preempts(
    decisions: &Decisions,
    plan: &Plan,
    pod: &Pod,
    turn_tiers_on: &str,
) -> Option<Cause> {
    if pod.info.spec.as_ref()?.preemption_policy != "Never" {
        return None;
    }
    let class = &pod.info.usage.priority_class;
    let fault = format!(": its PriorityClass {class} does not preempt");
    if !decisions.plans.settings.tiers.are_enabled() {
        return Some(Cause {
            clause: format!("{fault}. Turn tiers on, and replace it"),
            steps: vec![format!("{turn_tiers_on} --wait"), delete_pending(plan)],
        });
    }
    let deployment = plan.deployment.as_ref()?;
    let is_default_class = deployment.template.spec.priority_class_name.is_empty();
    let replacement = if is_default_class { Some(base_class(decisions)?) } else { None };
    let patch = commands::class_patch(replacement);
    let namespace = shell_word(&deployment.key.namespace);
    let name = shell_word(&deployment.key.name);
    let target = format!("deployment -n {namespace} {name}");
    let spec = format!(r#"{{"template":{{"spec":{patch}}}}}"#);
    Some(Cause {
        clause: format!(
            "{fault}. Change the class in its Deployment now, and in the Environment's or \
             Fission's podspec for good"
        ),
        steps: vec![commands::patch_spec(&target, &spec)],
    })
}

fn no_room(decisions: &Decisions, report: &Report) -> Option<Cause> {
    let sizing = report.verdict.sizing()?;
    if sizing.capacity > 0 || sizing.base_replicas_fit {
        return None;
    }
    let clause = if decisions.plans.settings.tiers.are_enabled() {
        ": no node has room for it, even if surplus replicas give way"
    } else {
        ": no node has room for it"
    };
    Some(Cause { clause: clause.to_owned(), steps: vec![commands::explain(&report.plan.function)] })
}

/// If it exists.
fn base_class(decisions: &Decisions) -> Option<&Name> {
    let plans = &decisions.plans;
    let name = plans.settings.tiers.base_class.as_ref()?;
    plans.catalog.priority_classes.get(&Key::new("", name))?;
    Some(name)
}

/// Only Pods without a node, so that a replica that has started meanwhile stays.
fn delete_pending(plan: &Plan) -> String {
    let namespace = shell_word(&plan.owner.namespace);
    let selector = shell_word(&commands::replica_selector(plan));
    format!("kubectl delete pods -n {namespace} -l {selector} --field-selector spec.nodeName=")
}
