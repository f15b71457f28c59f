//! What the admission plugins `PodNodeSelector` and `PodTolerationRestriction` do to a new Pod, by
//! the annotations of its Namespace. Each error says why they would reject it.

use crate::model::{
    Labels, Name, Namespace, NamespaceAnnotations, NodeRules, PodInfo, Toleration, decode,
};

/// `None` if the Namespace has no such annotation.
pub fn admit(namespace: &Namespace, pod: &PodInfo) -> Option<Result<NodeRules, String>> {
    let annotations = &namespace.annotations;
    if *annotations == NamespaceAnnotations::default() {
        return None;
    }
    let mut rules = NodeRules::clone(&pod.placement.nodes);
    let outcome = add_selector(&mut rules, &annotations.node_selector)
        .and_then(|()| add_tolerations(&mut rules, annotations, pod.usage.best_effort));
    Some(match outcome {
        Ok(()) => Ok(rules),
        Err(cause) => Err(format!("in Namespace {}, the annotation {cause}", namespace.name)),
    })
}

fn add_selector(rules: &mut NodeRules, annotation: &str) -> Result<(), String> {
    const NAME: &str = "scheduler.alpha.kubernetes.io/node-selector";
    if annotation.is_empty() {
        return Ok(());
    }
    let Some(selector) = annotation.split(',').map(parse_label).collect::<Option<Labels>>() else {
        return Err(format!("{NAME} is not a list of key=value"));
    };
    for (key, value) in rules.selector.iter() {
        if selector.get(key).is_some_and(|required| required != value) {
            return Err(format!("{NAME} and its nodeSelector disagree on {key}"));
        }
    }
    rules.selector = rules.selector.overlaid(&selector);
    Ok(())
}

fn parse_label(text: &str) -> Option<(Name, Name)> {
    let (key, value) = text.split_once('=')?;
    let key = key.trim();
    let value = value.trim();
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_./".contains(character);
    if key.is_empty() || !key.chars().chain(value.chars()).all(is_allowed) {
        return None;
    }
    Some((key.into(), value.into()))
}

fn add_tolerations(
    rules: &mut NodeRules,
    annotations: &NamespaceAnnotations,
    best_effort: bool,
) -> Result<(), String> {
    if annotations.default_tolerations.is_empty() && annotations.tolerations_whitelist.is_empty() {
        return Ok(());
    }
    let defaults = parse_tolerations("defaultTolerations", &annotations.default_tolerations)?;
    let whitelist = parse_tolerations("tolerationsWhitelist", &annotations.tolerations_whitelist)?;

    // `DefaultTolerationSeconds` runs first, and the whitelist applies to what it adds.
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        if !rules.tolerations.iter().any(|toleration| toleration.applies_to(key, "NoExecute")) {
            rules.tolerations.push(Toleration::of_any_value(key, "NoExecute", Some(300)));
        }
    }
    rules.tolerations.extend(defaults);
    if !best_effort {
        let key = "node.kubernetes.io/memory-pressure";
        rules.tolerations.push(Toleration::of_any_value(key, "NoSchedule", None));
    }

    if whitelist.is_empty() {
        return Ok(());
    }
    for toleration in &rules.tolerations {
        if !whitelist.iter().any(|allowed| allowed.includes(toleration)) {
            let key = if toleration.key.is_empty() { "every taint" } else { &toleration.key };
            return Err(format!(
                "scheduler.alpha.kubernetes.io/tolerationsWhitelist forbids its toleration of {key}"
            ));
        }
    }
    Ok(())
}

fn parse_tolerations(name: &str, annotation: &str) -> Result<Vec<Toleration>, String> {
    if annotation.is_empty() {
        return Ok(Vec::new());
    }
    match decode::<Option<Vec<Toleration>>>(annotation.as_bytes()) {
        Ok(tolerations) => Ok(tolerations.unwrap_or_default()),
        Err(_) => {
            Err(format!("scheduler.alpha.kubernetes.io/{name} is no JSON list of tolerations"))
        }
    }
}
