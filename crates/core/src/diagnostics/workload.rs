//! Where Fission reports success, and leaves the Deployment as it was.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    decide::{Decisions, Report},
    fission::annotation,
    model::{Name, shell_word},
    plan::Plan,
};

pub fn frozen_label(plan: &Plan) -> Option<Finding> {
    let label = plan.frozen_by()?;
    let (advice, steps) = match steps_to_annotation(plan, &label) {
        Some(steps) => ("make it an annotation".to_owned(), steps),
        None => (
            format!("undo that and use an annotation, or {}", commands::RECREATE),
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
    Some(finding.with_steps(Vec::from_iter(commands::set_resources(plan))))
}

/// Why it runs fewer replicas than its HPA wants and its ceiling allows.
pub fn missing_replicas(decisions: &Decisions, report: &Report) -> Option<Finding> {
    let plan = &report.plan;
    let deployment = plan.deployment.as_ref()?;
    let sizing = report.verdict.sizing()?;
    let wanted = deployment.replicas.min(sizing.ceiling.replicas);
    if report.replicas >= wanted {
        return None;
    }
    let (cause, target) = if let Some(refusal) = &deployment.refusal {
        (
            format!("the API server refuses the others: {refusal}"),
            commands::deployment_target(plan)?,
        )
    } else {
        // A first replica that is Pending has a finding of its own.
        let mut pods = decisions.pods(plan).filter(|_| report.replicas > 0);
        let pod = pods.find(|pod| pod.node.is_none() && !pod.terminating)?;
        let name = &pod.key.name;
        let cause = match pod.info.placement.unmodelled.first() {
            Some(rule) => format!("{name} is Pending, and capacity does not model {rule}"),
            None if sizing.capacity < wanted => {
                format!("{name} is Pending until other Pods have given way")
            }
            None => {
                format!("{name} is Pending although a node seems to have room. Its Events say why")
            }
        };
        (cause, commands::pod_target(pod))
    };
    let message = format!(
        "it runs {} of the {wanted} replicas that it wants and may have: {cause}",
        report.replicas
    );
    Some(
        Finding::new(Severity::Warning, "spec", message)
            .with_steps([format!("kubectl describe {target}")]),
    )
}
