//! Judges each Function and Environment of the files.

use std::{
    collections::hash_map::Entry,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Environments,
    outcome::{Finding, Severity},
    spec_directories::{SpecDirectories, directory_of},
    validation::{Applier, Validation, Violation, kustomize_hint},
};
use crate::manifests::Manifest;
use autofission_core::{
    diagnostics::{self, Audience, bound, hpa, metadata, spec},
    fission::{Environment, Function},
    ledger::Kind,
    model::{HashMap, Key},
    plan::{Plans, WriteTo},
};

pub struct Judge<'a> {
    pub plans: &'a Plans,
    pub environments: &'a Environments,
    pub spec_directories: &'a SpecDirectories,
    /// The file and line of each object, among those that are applied together.
    pub seen: HashMap<(PathBuf, Kind, Key), String>,
}

impl Judge<'_> {
    pub fn function(&mut self, manifest: &Manifest, function: &Arc<Function>) -> Vec<Finding> {
        let finding = |severity, field: &str, message| Finding {
            file: manifest.file.clone(),
            line: Some(manifest.line(field)),
            severity,
            function: Some(function.key.to_string()),
            message,
        };
        let refusal = |each: Violation| finding(Severity::Refused, &each.field, each.message);
        let json = manifest.json(&function.key.namespace);
        let spec_directory = self.spec_directories.containing(manifest);
        let validation = Validation::new(&json, applier(spec_directory.as_deref()));
        if let Some(violation) = validation.missing_part(Kind::Function) {
            return vec![refusal(violation)];
        }

        let mut findings = Vec::new();
        let mut refused_fields = Vec::new();
        for each in self.admission_findings(manifest, function) {
            // As in the webhook, whatever is not refused is admitted with a warning.
            let mut severity = Severity::Warning;
            if each.severity == diagnostics::Severity::Refusal {
                severity = Severity::Refused;
                refused_fields.push(each.field.clone());
            }
            findings.push(finding(severity, &each.field, each.message));
        }
        let settings = &self.plans.settings;
        let fills_max_scale =
            settings.opt_in.includes(function) && settings.write_to == WriteTo::Function;
        let mut violations = validation.of_function(manifest, fills_max_scale);
        violations.retain(|violation| !refused_fields.contains(&violation.field));
        violations.extend(self.repetition(manifest, Kind::Function, &function.key, spec_directory));
        findings.extend(violations.into_iter().map(refusal));
        findings
    }

    pub fn environment(&mut self, manifest: &Manifest, environment: &Environment) -> Vec<Finding> {
        let key = &environment.key;
        let json = manifest.json(&key.namespace);
        let spec_directory = self.spec_directories.containing(manifest);
        let validation = Validation::new(&json, applier(spec_directory.as_deref()));
        let mut violations = match validation.missing_part(Kind::Environment) {
            Some(violation) => vec![violation],
            None => validation.of_environment(manifest),
        };
        // kubectl applies a shared Environment as often as it is given.
        if spec_directory.is_some() {
            violations.extend(self.repetition(manifest, Kind::Environment, key, spec_directory));
        }
        let finding = |Violation { field, message }| Finding {
            file: manifest.file.clone(),
            line: Some(manifest.line(&field)),
            severity: Severity::Refused,
            function: None,
            message: format!("Environment {key}: {message}"),
        };
        violations.into_iter().map(finding).collect()
    }

    fn admission_findings(
        &self,
        manifest: &Manifest,
        function: &Arc<Function>,
    ) -> Vec<diagnostics::Finding> {
        let opt_in = &self.plans.settings.opt_in;
        let mut found = metadata::all(function, opt_in);
        if !opt_in.includes(function) {
            found.extend(spec::unreadable(function));
            return found;
        }
        let plan = self.plans.plan(function.clone(), self.environments.nearest(function, manifest));
        if !plan.refusals.is_empty() {
            found.extend(spec::refusals(&plan, Audience::Author));
            return found;
        }
        found.extend(spec::unchecked_requests(&plan));
        found.extend(bound::nothing_to_manage(&plan));
        found.extend(hpa::unreachable_target(&plan));
        if let Ok(replica) = &plan.replica
            && let Some(cause) = &replica.rejection
        {
            found.push(spec::rejected_replica(function, cause));
        }
        found
    }

    /// Outside a spec directory, each directory may be for another cluster.
    fn repetition(
        &mut self,
        manifest: &Manifest,
        kind: Kind,
        key: &Key,
        spec_directory: Option<PathBuf>,
    ) -> Option<Violation> {
        const FIELD: &str = "metadata.name";
        manifest.metadata("name")?;
        let hint = if spec_directory.is_some() {
            String::new()
        } else {
            format!(". {}", kustomize_hint())
        };
        let directory = spec_directory.unwrap_or_else(|| directory_of(manifest));
        match self.seen.entry((directory, kind, key.clone())) {
            Entry::Vacant(entry) => {
                entry.insert(format!("{}:{}", manifest.file, manifest.line(FIELD)));
                None
            }
            Entry::Occupied(first) => Some(Violation {
                field: FIELD.to_owned(),
                message: format!(
                    "it is defined at {} too: remove or rename one{hint}",
                    first.get()
                ),
            }),
        }
    }
}

fn applier(spec_directory: Option<&Path>) -> Applier {
    if spec_directory.is_some() { Applier::SpecApply } else { Applier::Kubectl }
}
