//! Where Fission reports success, and leaves the Deployment or the HPA as it was.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    capacity::{Plan, Plans, Report, WriteTo},
    fission::annotation,
    ledger::Kind,
    model::{Name, shell_word},
};

const MAX_SCALE: &str = "spec.InvokeStrategy.ExecutionStrategy.MaxScale";

pub fn frozen_label(plan: &Plan) -> Option<Finding> {
    let label = plan.frozen_by()?;
    let (advice, steps) = match steps_to_annotation(plan, &label) {
        Some(steps) => ("make it an annotation", steps),
        None => (
            "undo that and use an annotation, or recreate the workload",
            vec![commands::recreate_workload(plan)],
        ),
    };
    let message = format!(
        "code updates are frozen, as label {label} differs from its Deployment's selector: {advice}"
    );
    let finding = Finding::new(Severity::Failure, &format!("metadata.labels.{label}"), message);
    Some(finding.with_steps(steps))
}

/// A label of Autofission's that was added later can become an annotation, which restarts nothing.
fn steps_to_annotation(plan: &Plan, label: &Name) -> Option<Vec<String>> {
    let function = &plan.function;
    let value = function.labels.get(label)?;
    let in_selector = plan.deployment.as_ref()?.selector.get(label).is_some();
    if in_selector || !label.starts_with(annotation::PREFIX) {
        return None;
    }
    Some(vec![
        function.annotate_command(&format!("{label}={value}")),
        format!("kubectl label {} {}-", function.kubectl_target(), shell_word(label)),
    ])
}

pub fn resource_drift(plan: &Plan) -> Option<Finding> {
    if !plan.resources_drifted() {
        return None;
    }
    let message = "its resources differ from its Deployment's, which Fission does not roll";
    let finding = Finding::new(Severity::Warning, "spec.resources", message);
    Some(finding.with_steps([commands::recreate_workload(plan)]))
}

/// `maximum` is what [`Report::hpa_drift`] found.
pub fn hpa_drift(plan: &Plan, maximum: u32) -> Finding {
    let function = &plan.function;
    if plan.write_to == WriteTo::Hpa && !plan.policy.soft {
        let message = format!(
            "its HPA has a maximum of {maximum}, which is not the ceiling. Autofission cannot patch \
             it, or something else keeps writing it"
        );
        let selector = format!("-n {} -l functionUid={}", plan.owner.namespace, plan.owner.uid);
        let show_writers = format!("kubectl get hpa {selector} -o yaml --show-managed-fields");
        return Finding::new(Severity::Failure, MAX_SCALE, message).with_steps([show_writers]);
    }
    let max_scale = function.max_scale.unwrap_or(0);
    let message = format!("its HPA keeps a maximum of {maximum}, although MaxScale is {max_scale}");
    let recreate = commands::recreate_workload(plan);
    if function.min_scale > 0 {
        return Finding::new(Severity::Failure, MAX_SCALE, message).with_steps([recreate]);
    }
    let message = format!(
        "{message}. An update of MinScale to 0 does that, and leaves code updates frozen too"
    );
    let restore = commands::update_function(function, "--minscale 1");
    Finding::new(Severity::Failure, MAX_SCALE, message).with_alternatives([restore, recreate])
}

pub fn missing_hpa(report: &Report, plans: &Plans) -> Option<Finding> {
    let hpas_unreadable = plans.catalog.unreadable.contains(&Kind::Hpa);
    if hpas_unreadable || report.hpa_maximum.is_some() || report.plan.deployment.is_none() {
        return None;
    }
    // Fission makes the HPA once the first Pod is available.
    let severity = if report.replicas > 0 { Severity::Failure } else { Severity::Warning };
    let message = "it has a Deployment but its HPA is missing, so MaxScale has no effect";
    let finding = Finding::new(severity, MAX_SCALE, message);
    Some(finding.with_steps([commands::recreate_workload(&report.plan)]))
}
