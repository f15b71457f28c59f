//! Labels and annotations that do not do what they seem to.

use super::finding::{Finding, Severity};
use crate::{
    cluster::MalformedWeight,
    decide::Decisions,
    fission::{Function, OptIn, annotation, excerpt},
    model::Name,
};

/// A Function can have thousands of annotations.
const MAX_UNKNOWN_KEYS: usize = 8;

pub fn all(function: &Function, opt_in: &OptIn) -> Vec<Finding> {
    let mut findings = Vec::from_iter(near_miss(function, opt_in));
    findings.extend(ignored_keys(function, opt_in));
    findings
}

/// A value that was probably meant to opt the Function in.
pub fn near_miss(function: &Function, opt_in: &OptIn) -> Option<Finding> {
    let written = opt_in.near_miss(function)?;
    let OptIn { key, value } = opt_in;
    let map = if function.annotation(key).is_some() { "annotations" } else { "labels" };
    let message = format!("{key} is '{written}', but only '{value}' opts a Function in");
    let finding = Finding::new(Severity::Warning, &format!("metadata.{map}.{key}"), message);
    Some(finding.with_steps([function.annotate_command(&format!("{key}={value}"))]))
}

/// Unknown annotations under Autofission's prefix, and policy that was set as a label.
pub fn ignored_keys(function: &Function, opt_in: &OptIn) -> Vec<Finding> {
    let keys = function.annotations.keys().filter(|key| **key != opt_in.key);
    let unknown = keys.filter_map(|key| unknown_annotation(key)).take(MAX_UNKNOWN_KEYS);
    let misplaced = annotation::POLICY.into_iter().filter_map(|key| policy_label(function, key));
    unknown.chain(misplaced).collect()
}

/// Only where namespaces share.
pub fn malformed_namespace_weight(decisions: &Decisions, namespace: &Name) -> Option<Finding> {
    let MalformedWeight { value, wanted } = decisions.namespace_weight(namespace)?.err()?;
    let key = annotation::WEIGHT;
    let message = format!(
        "{key} of Namespace {namespace} is '{value}', which counts as 1: it must be {wanted}"
    );
    let command = format!("kubectl annotate namespace {namespace} --overwrite {key}=1");
    Some(Finding::new(Severity::Warning, "metadata.namespace", message).with_steps([command]))
}

fn unknown_annotation(key: &str) -> Option<Finding> {
    let nearest = annotation::nearest_known(key)?;
    let message =
        format!("the annotation {} is unknown and ignored: the nearest is {nearest}", excerpt(key));
    Some(Finding::new(Severity::Warning, &format!("metadata.annotations.{key}"), message))
}

fn policy_label(function: &Function, key: &str) -> Option<Finding> {
    function.labels.find(key)?;
    let message = format!("{key} is ignored as a label: make it an annotation");
    Some(Finding::new(Severity::Warning, &format!("metadata.labels.{key}"), message))
}
