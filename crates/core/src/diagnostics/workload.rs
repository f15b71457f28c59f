//! Where Fission reports success, and leaves the Deployment as it was.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    fission::annotation,
    model::{Name, shell_word},
    plan::Plan,
};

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
