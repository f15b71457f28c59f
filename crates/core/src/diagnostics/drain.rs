//! What costs a Function requests when its replicas end.

use super::{
    commands,
    finding::{Finding, Severity},
};
use crate::{
    decide::Decisions,
    drain::NoDrain,
    fission::annotation,
    model::{DRAIN_PORT, PORT_NAME, Pod, RUNTIME_PORT, TargetPort, shell_word},
    plan::{Plan, Plans},
};

/// Nothing is amiss where the Function has declined.
pub fn obstacle(plan: &Plan, plans: &Plans) -> Option<Finding> {
    let cause = plan.drain.as_ref()?.as_ref().err()?;
    let advice = match cause {
        NoDrain::Declined => return None,
        NoDrain::OwnHook(_) => "Remove that hook from the Environment".to_owned(),
        NoDrain::Taken => "Give the Environment's container another".to_owned(),
        NoDrain::Unnamed => format!("Name that port, and no other, {PORT_NAME}"),
        NoDrain::IngressPolicy(_) | NoDrain::EgressPolicy(_) => {
            format!("Admit port {DRAIN_PORT} for the router too")
        }
        NoDrain::Rejected(_) => "Allow for one more container of the fetcher's size".to_owned(),
    };
    let message = format!(
        "its replicas have no drain, because {cause}. So one that ends holds its room for its whole \
         grace, and may lose requests. {advice}, or else turn on endpointLB in Fission's router, \
         which then leaves such a replica alone"
    );
    let mut remedies = Vec::from_iter(open_port(cause));
    let flag = "--set router.endpointSliceCache.endpointLB=true";
    remedies.push(commands::upgrade_fission(plans, flag));
    Some(Finding::new(Severity::Warning, "spec.environment", message).with_alternatives(remedies))
}

/// A policy of its own, since Helm would undo an edit of Fission's.
fn open_port(cause: &NoDrain) -> Option<String> {
    let router = r#"{"matchLabels":{"application":"fission-router","svc":"router"}}"#;
    let replicas = r#"{"matchLabels":{"executorType":"newdeploy"}}"#;
    let (policy, selected, r#type, rules, direction, peer) = match cause {
        NoDrain::IngressPolicy(policy) => (policy, replicas, "Ingress", "ingress", "from", router),
        NoDrain::EgressPolicy(policy) => (policy, router, "Egress", "egress", "to", replicas),
        _ => return None,
    };
    let peers = format!(r#""{direction}":[{{"namespaceSelector":{{}},"podSelector":{peer}}}]"#);
    let rule = format!(r#"{{{peers},"ports":[{{"port":{DRAIN_PORT}}}]}}"#);
    let spec =
        format!(r#"{{"podSelector":{selected},"policyTypes":["{type}"],"{rules}":[{rule}]}}"#);
    let manifest = format!(
        r#"{{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{{"name":"autofission-drain-{rules}"}},"spec":{spec}}}"#
    );
    let namespace = shell_word(&policy.namespace);
    Some(format!("echo {} | kubectl apply -n {namespace} -f -", shell_word(&manifest)))
}

pub fn call_outlasts_grace(plan: &Plan) -> Option<Finding> {
    let grace = plan.tiers.as_ref()?.surplus_grace;
    let call = match plan.function.longest_call_seconds {
        Some(seconds) if seconds <= grace => return None,
        Some(seconds) => format!("a call may take {seconds} s"),
        None => "a stream may last for ever".to_owned(),
    };
    let bound = if plan.policy.surplus_grace_seconds == Some(grace) {
        annotation::SURPLUS_GRACE
    } else {
        "Autofission's --max-surplus-grace-seconds"
    };
    let message = format!(
        "{call}, but a surplus replica ends within {grace} s and cuts it off. Lower functionTimeout \
         or a stream's maxDurationSeconds, or raise {bound}"
    );
    Some(Finding::new(Severity::Warning, "spec.functionTimeout", message))
}

/// The controller mends this within a moment, if it may.
pub fn service_bypasses_drain(plan: &Plan, plans: &Plans) -> Option<Finding> {
    plan.drain.as_ref()?.as_ref().ok()?;
    let mut services = plans.catalog.services_of(&plan.owner);
    let (key, route) = services.find(|(_, route)| route.target == TargetPort::Number)?;
    let message = format!(
        "Service {} leads to port {RUNTIME_PORT} and not to {PORT_NAME}, so no replica drains",
        key.name
    );
    let ports =
        format!(r#"{{"spec":{{"ports":[{{"port":{},"targetPort":"{PORT_NAME}"}}]}}}}"#, route.port);
    let (name, namespace) = (shell_word(&key.name), shell_word(&key.namespace));
    let command = format!("kubectl patch service {name} -n {namespace} -p {}", shell_word(&ports));
    Some(Finding::new(Severity::Warning, "spec", message).with_steps([command]))
}

/// None is ended just to get one, so they stay until the user rolls them.
pub fn replicas_without_drain(decisions: &Decisions, plan: &Plan) -> Option<Finding> {
    plan.drain.as_ref()?.as_ref().ok()?;
    let running = decisions.pods(plan).map(|pod| &**pod).filter(|pod| pod.is_running());
    let mut pods: Vec<&Pod> = running.filter(|pod| !pod.has_drain()).collect();
    pods.sort_by_key(|pod| (pod.created, &pod.key));
    let message = format!(
        "{} no drain, and so may lose requests on ending. A replica gets one as it is created, \
         unless an Event DrainFailed says otherwise. Roll them at a quiet time",
        super::tiers::replicas_have(&pods)?
    );
    let roll = commands::roll(plan);
    Some(Finding::new(Severity::Warning, "spec", message).with_steps(Vec::from_iter(roll)))
}

/// Whatever keeps its replicas from draining, the cause before its effects.
pub fn first_fault(decisions: &Decisions, plan: &Plan) -> Option<Finding> {
    obstacle(plan, &decisions.plans)
        .or_else(|| service_bypasses_drain(plan, &decisions.plans))
        .or_else(|| replicas_without_drain(decisions, plan))
}
