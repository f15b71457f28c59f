//! An HPA that does not follow the ceiling, or will not scale up to it.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    decide::{Decisions, Report},
    ledger::Kind,
    model::{CPU, shell_word},
    plan::{Plan, Plans, WriteTo},
};

const MAX_SCALE: &str = "spec.InvokeStrategy.ExecutionStrategy.MaxScale";
/// The HPA acts only on a use that is above this many percent of its target.
const TOLERANCE_PERCENT: i128 = 110;

/// `maximum` is what [`Report::hpa_drift`] found.
pub fn drift(plan: &Plan, maximum: u32) -> Finding {
    let function = &plan.function;
    if plan.write_to == WriteTo::Hpa && !plan.policy.soft {
        let message = format!(
            "its HPA has a maximum of {maximum}, which is not the ceiling. Autofission cannot patch \
             it, or something else keeps writing it"
        );
        let show_writers = format!("kubectl get {} -o yaml --show-managed-fields", target(plan));
        return Finding::new(Severity::Failure, MAX_SCALE, message).with_steps([show_writers]);
    }
    let max_scale = function.max_scale.unwrap_or(0);
    let message = format!(
        "its HPA keeps a maximum of {maximum}, although MaxScale is {max_scale}. A busy executor can \
         trail by minutes"
    );
    if function.min_scale > 0 {
        let patch = plan.deployment.as_ref().map(|deployment| {
            let hpa = commands::hpa_target(&deployment.key);
            commands::patch_spec(&hpa, &format!(r#"{{"maxReplicas":{max_scale}}}"#))
        });
        let steps = [patch.unwrap_or_else(|| format!("kubectl describe {}", target(plan)))];
        return Finding::new(Severity::Warning, MAX_SCALE, message).with_steps(steps);
    }
    let message = format!(
        "{message}. If it lasts, the cause is an update of MinScale to 0, which leaves code updates \
         frozen too"
    );
    let restore = commands::update_function(function, "--minscale 1");
    Finding::new(Severity::Failure, MAX_SCALE, message).with_steps([restore])
}

pub fn missing(report: &Report, plans: &Plans) -> Option<Finding> {
    let hpas_unreadable = plans.catalog.unreadable.contains(&Kind::Hpa);
    if hpas_unreadable || report.hpa_maximum.is_some() || report.plan.deployment.is_none() {
        return None;
    }
    // Fission makes the HPA once the first Pod is available.
    let severity = if report.replicas > 0 { Severity::Failure } else { Severity::Warning };
    let message = format!(
        "it has a Deployment but its HPA is missing, so MaxScale has no effect. If that lasts, {}",
        commands::RECREATE
    );
    let finding = Finding::new(severity, MAX_SCALE, message);
    Some(finding.with_steps([commands::recreate_workload(&report.plan)]))
}

pub fn second_autoscaler(decisions: &Decisions, plan: &Plan) -> Option<Finding> {
    let deployment = &plan.deployment.as_ref()?.key;
    let mut hpas = decisions.snapshot().hpas.within(&deployment.namespace);
    let second = hpas
        .find(|hpa| hpa.key != *deployment && hpa.target.as_deref() == Some(&*deployment.name))?;
    let message = format!(
        "a second autoscaler, HPA {}, scales its Deployment too, between {} and {} replicas and whatever \
         the ceiling. Remove it, or whatever makes it, such as KEDA's ScaledObject",
        second.key.name, second.min_replicas, second.max_replicas
    );
    let delete = format!("kubectl delete {}", commands::hpa_target(&second.key));
    Some(Finding::new(Severity::Failure, MAX_SCALE, message).with_steps([delete]))
}

pub fn inactive(report: &Report) -> Option<Finding> {
    let reason = report.hpa_inactive.as_ref()?;
    let message = format!(
        "its HPA has ScalingActive=False ({reason}), so it will not scale up to the ceiling. Unless \
         its Pods have only just started, check that metrics-server runs"
    );
    let describe = format!("kubectl describe {}", target(&report.plan));
    Some(Finding::new(Severity::Warning, MAX_SCALE, message).with_steps([describe]))
}

/// `fission function create --mincpu` sets the limit to the request.
pub fn unreachable_target(plan: &Plan) -> Option<Finding> {
    let target = plan.function.cpu_target_percent?;
    let derived = plan.derived.as_ref()?;
    let resources = &derived.template.spec.container(&derived.main)?.resources;
    let limit = resources.limits.get(&CPU).filter(|limit| limit.is_positive())?;
    let request = resources.requests.get(&CPU).unwrap_or(limit);
    let threshold = request.milli().saturating_mul(i128::from(target) * TOLERANCE_PERCENT);
    if limit.milli().saturating_mul(100 * 100) > threshold {
        return None;
    }
    let message = format!(
        "it will never scale up: its CPU limit of {limit} keeps it within the HPA's 10% tolerance of \
         its target, {target}% of {request}. Lower the target or raise the limit"
    );
    let lower = commands::update_function(&plan.function, "--targetcpu 80");
    Some(Finding::new(Severity::Warning, "spec.InvokeStrategy", message).with_steps([lower]))
}

fn target(plan: &Plan) -> String {
    let selector = shell_word(&commands::replica_selector(plan));
    format!("hpa -n {} -l {selector}", shell_word(&plan.owner.namespace))
}
