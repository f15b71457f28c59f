//! What the API server, Fission's webhook and `fission spec apply` refuse, whether or not a Function
//! has opted in.

use serde_json::Value;

use crate::{cli::values, manifests::Manifest};
use autofission_core::{fission::excerpt, ledger::Kind};

const STRATEGY: &str = "spec.InvokeStrategy.ExecutionStrategy";

pub fn kustomize_hint() -> String {
    format!(
        "If this is a Kustomize patch or overlay, check what it builds: \
         kustomize build DIRECTORY | {} check -f -",
        crate::cli::program::name()
    )
}

/// The tool that will apply a manifest.
#[derive(Clone, Copy, PartialEq)]
pub enum Applier {
    Kubectl,
    /// It validates before it sends, and fills in namespaces and empty fields.
    SpecApply,
}

pub struct Violation {
    pub field: String,
    pub message: String,
}

pub struct Validation<'a> {
    json: &'a Value,
    applier: Applier,
    violations: Vec<Violation>,
}

impl<'a> Validation<'a> {
    /// `json` is the manifest's, with its namespace.
    pub fn new(json: &'a Value, applier: Applier) -> Self {
        Self { json, applier, violations: Vec::new() }
    }

    /// The first of the main fields that is missing. Other findings would then only be noise.
    pub fn missing_part(&self, kind: Kind) -> Option<Violation> {
        let required: &[&str] = match (kind, self.applier) {
            (Kind::Function, Applier::SpecApply) => &[],
            (Kind::Function, Applier::Kubectl) => {
                &["spec.environment", "spec.package", "spec.InvokeStrategy"]
            }
            (_, Applier::SpecApply) => &["spec.version"],
            (_, Applier::Kubectl) => &["spec.version", "spec.runtime.image"],
        };
        let field = required.iter().find(|field| self.get(field).is_none_or(Value::is_null))?;
        let remedy = if self.applier == Applier::Kubectl { &kustomize_hint() } else { "Add it" };
        Some(Violation { field: (*field).into(), message: format!("{field} is missing. {remedy}") })
    }

    /// `fills_max_scale` is whether Autofission's webhook would supply a missing one.
    pub fn of_function(mut self, manifest: &Manifest, fills_max_scale: bool) -> Vec<Violation> {
        self.check_identity(manifest);
        self.check_references();
        self.check_strategy(fills_max_scale);
        self.check_podspec("spec.podspec");
        self.violations
    }

    pub fn of_environment(mut self, manifest: &Manifest) -> Vec<Violation> {
        self.check_identity(manifest);
        self.check_number("spec.version", 1, Some(3));
        self.check_number("spec.poolsize", 0, None);
        self.check_number("spec.terminationGracePeriod", 0, None);
        self.check_podspec("spec.runtime.podspec");
        self.check_podspec("spec.builder.podspec");
        self.violations
    }

    fn check_identity(&mut self, manifest: &Manifest) {
        match manifest.api_version() {
            Some("fission.io/v1" | "fv1.io/v1") => {}
            None if self.applier == Applier::SpecApply || manifest.is_typed_by_its_list() => {}
            _ => self.refuse_value("apiVersion", "fission.io/v1"),
        }
        if manifest.metadata("name").is_some() {
            self.check_name("metadata.name");
        }
        self.check_name("metadata.namespace");
        for map in ["metadata.labels", "metadata.annotations"] {
            for (key, value) in self.get(map).and_then(Value::as_object).into_iter().flatten() {
                let field = format!("{map}.{key}");
                let is_label = map == "metadata.labels";
                // An annotation's key may have capitals in its prefix.
                let checked = if is_label { key.clone() } else { key.to_lowercase() };
                let value = value.as_str().filter(|value| is_label && !value.is_empty());
                if values::label_key(&checked).is_err() {
                    let message = format!("the key '{}' of {map} is not valid", excerpt(key));
                    self.refuse(&field, message + ": write it like example.com/team");
                } else if value.is_some_and(|value| values::label_value(value).is_err()) {
                    let wanted = "at most 63 letters, digits, dashes, dots and underscores";
                    self.refuse(&field, format!("the value of label {key} must be {wanted}"));
                }
            }
        }
    }

    fn check_references(&mut self) {
        const NAMESPACE: &str = "spec.environment.namespace";
        self.check_name("spec.environment.name");
        self.check_name("spec.package.packageref.name");
        if self.applier == Applier::Kubectl && self.get(NAMESPACE).is_none() {
            self.refuse_value(NAMESPACE, "the Function's own namespace");
        }
        let own = self.text("metadata.namespace");
        let mut references = vec!["spec.environment".to_owned(), "spec.package.packageref".into()];
        for list in ["spec.secrets", "spec.configmaps"] {
            for index in 0..self.get(list).and_then(Value::as_array).map_or(0, Vec::len) {
                self.check_name(&format!("{list}[{index}].name"));
                references.push(format!("{list}[{index}]"));
            }
        }
        for reference in references {
            let field = format!("{reference}.namespace");
            if !self.text(&field).is_empty() && self.text(&field) != own {
                let wanted = format!(
                    "the Function's own, {}. If that is not where it will be applied, pass -n",
                    excerpt(own)
                );
                self.refuse_value(&field, &wanted);
            }
        }
    }

    fn check_strategy(&mut self, fills_max_scale: bool) {
        const TYPE: &str = "spec.InvokeStrategy.StrategyType";
        let executor_field = format!("{STRATEGY}.ExecutorType");
        let executor = self.text(&executor_field);
        let needs_type = self.applier == Applier::SpecApply && !executor.is_empty();
        if self.text(TYPE) != "execution" && (needs_type || !self.text(TYPE).is_empty()) {
            self.refuse_value(TYPE, "execution");
        }
        let may_be_empty = match self.applier {
            Applier::Kubectl => self.get(STRATEGY).is_none() || self.get(&executor_field).is_some(),
            Applier::SpecApply => self.text(TYPE).is_empty(),
        };
        match executor {
            "poolmgr" => {}
            "" if may_be_empty => {}
            "newdeploy" | "container" => self.check_scale(fills_max_scale),
            _ => self.refuse_value(&executor_field, "poolmgr, newdeploy or container"),
        }
        if executor == "container" && self.get("spec.podspec").is_none() {
            self.refuse_value("spec.podspec", "a Pod spec, for the container executor");
        }
    }

    fn check_scale(&mut self, fills_max_scale: bool) {
        let min_field = format!("{STRATEGY}.MinScale");
        let max_field = format!("{STRATEGY}.MaxScale");
        self.check_number(&min_field, 0, None);
        self.check_number(&format!("{STRATEGY}.TargetCPUPercent"), 0, Some(100));
        let number = |field| self.get(field).and_then(Value::as_i64).unwrap_or(0);
        let min_scale = number(&min_field);
        match number(&max_field) {
            0 if self.applier == Applier::SpecApply => {
                self.refuse_value(&max_field, "at least 1: fission spec apply demands it");
            }
            0 if fills_max_scale => {}
            ..=0 => self.refuse_value(&max_field, "at least 1"),
            max_scale if max_scale < min_scale => {
                self.refuse_value(&max_field, &format!("at least MinScale, {min_scale}"));
            }
            _ => {}
        }
    }

    fn check_podspec(&mut self, podspec: &str) {
        if self.get(podspec).is_none_or(Value::is_null) {
            return;
        }
        let containers = format!("{podspec}.containers");
        if self.get(&containers).is_none_or(Value::is_null) {
            self.refuse_value(&containers, "a list, even an empty one");
        }
        for name in ["hostNetwork", "hostPID", "hostIPC", "serviceAccountName", "serviceAccount"] {
            let field = format!("{podspec}.{name}");
            if self.get(&field) == Some(&Value::Bool(true)) || !self.text(&field).is_empty() {
                self.refuse(&field, format!("Fission does not allow {field}: remove it"));
            }
        }
    }

    /// Fission makes labels and a Service's name of these, so no dot is allowed.
    fn check_name(&mut self, field: &str) {
        let name = self.text(field);
        if !name.is_empty()
            && (name.len() > 63 || name.contains('.') || values::name(name).is_err())
        {
            let wanted = "at most 63 lowercase letters, digits and dashes, with no dash at an end";
            self.refuse_value(field, wanted);
        }
    }

    fn check_number(&mut self, field: &str, least: i64, most: Option<i64>) {
        let Some(value) = self.get(field).filter(|value| !value.is_null()) else { return };
        let range = least..=most.unwrap_or(i64::MAX);
        if !value.as_i64().is_some_and(|number| range.contains(&number)) {
            let end = most.map(|most| format!(" to {most}")).unwrap_or_default();
            self.refuse_value(field, &format!("a whole number from {least}{end}"));
        }
    }

    fn refuse_value(&mut self, field: &str, wanted: &str) {
        let found = match self.get(field) {
            None | Some(Value::Null) => "missing".to_owned(),
            Some(Value::String(text)) => format!("'{}'", excerpt(text)),
            Some(other) => excerpt(&other.to_string()),
        };
        let name = field.strip_prefix(STRATEGY).map_or(field, |name| name.trim_start_matches('.'));
        self.refuse(field, format!("{name} is {found} but must be {wanted}"));
    }

    fn refuse(&mut self, field: &str, message: String) {
        self.violations.push(Violation { field: field.to_owned(), message });
    }

    /// `field` is a path such as `spec.secrets[0].name`.
    fn get(&self, field: &str) -> Option<&'a Value> {
        self.json.pointer(&format!("/{}", field.replace(['.', '['], "/").replace(']', "")))
    }

    fn text(&self, field: &str) -> &'a str {
        self.get(field).and_then(Value::as_str).unwrap_or_default()
    }
}
