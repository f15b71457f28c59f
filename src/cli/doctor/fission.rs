//! Fission's CRDs, its version and its settings.

use super::findings::{Findings, Status};
use crate::cli::installed::Installed;
use autofission_core::{
    capacity::Evaluator,
    diagnostics::commands::{FissionVersion, upgrade_fission},
    fission::{EXECUTOR, Executor, FissionSettings, Overrides},
    ledger::Kind,
    model::Key,
};

/// The newest release that Autofission was tried with.
const TESTED: (u32, u32) = (1, 27);

pub fn absent(findings: &mut Findings) {
    let install = "kubectl create -k 'github.com/fission/fission/crds/v1?ref=v1.27.0'".to_owned();
    let message =
        "Fission's CRDs are missing: install Fission, or choose another cluster with --context";
    findings.add(Status::Failed, "fission", message, [install]);
}

pub fn examine(evaluator: &Evaluator, installed: Option<&Installed>, findings: &mut Findings) {
    let plans = &evaluator.plans;
    let catalog = &plans.catalog;
    let namespace = &plans.settings.fission_namespace;
    findings.ok("fission", "its CRDs are installed");
    let Some(executor) = catalog.executors.get(&Key::new(namespace, EXECUTOR)) else {
        if catalog.unreadable.contains(&Kind::Executor) {
            return findings
                .skip("fission", format!("you may not list Deployments in {namespace}"));
        }
        let message = format!(
            "namespace {namespace} has no executor, so the fetcher's size and Fission's other settings \
             are assumed. Find it, and name its namespace. Any tenant can make a look-alike, so check \
             who owns that namespace"
        );
        let name = installed
            .map(|installed| installed.upgrade("--set controller.fissionNamespace=NAMESPACE"));
        let find = "kubectl get deployments -A -l svc=executor".to_owned();
        return findings.add(Status::Warning, "fission", message, [find].into_iter().chain(name));
    };
    examine_version(evaluator, findings);
    examine_fetcher(executor, &plans.settings.overrides, installed, findings);
    for note in &plans.fission.notes {
        let remedy = upgrade_fission(plans, "-f deploy/fission-values.yaml");
        findings.add(Status::Failed, "fission", note, [remedy]);
    }
}

fn examine_version(evaluator: &Evaluator, findings: &mut Findings) {
    match FissionVersion::of(&evaluator.plans) {
        Some(FissionVersion { tag, major_minor }) if major_minor > TESTED => {
            let message = format!(
                "{tag} is newer than 1.27, the last that was tried. Builds after 1.27 have shrunk busy \
                 Functions to MinScale after a MaxScale patch, and have published a FunctionVersion for \
                 each patch. Watch a busy Function for longer than its idle timeout"
            );
            let watch = "kubectl get deployments -A -l executorType=newdeploy --watch".to_owned();
            findings.add(Status::Warning, "fission", message, [watch]);
        }
        Some(FissionVersion { tag, .. }) => findings.ok("fission", format!("version {tag}")),
        None => findings.skip("fission", "the executor's image tag gives no version"),
    }
}

fn examine_fetcher(
    executor: &Executor,
    overrides: &Overrides,
    installed: Option<&Installed>,
    findings: &mut Findings,
) {
    let real = FissionSettings::new(Some(executor), None, &Overrides::default()).fetcher.requests;
    let mut assumed = real.clone();
    assumed.overlay(&overrides.fetcher_requests);
    let mut all_agree = true;
    for (resource, value) in assumed.iter() {
        if real.get(resource) == Some(value) {
            continue;
        }
        all_agree = false;
        let real = real.get(resource).unwrap_or_default();
        let message = format!(
            "--fetcher-{resource}-request is {value}, but the executor gives the fetcher {real}"
        );
        let key = if *resource == "cpu" { "fetcherCpuRequest" } else { "fetcherMemoryRequest" };
        let remedy = match installed {
            Some(installed) => installed.upgrade(&format!("--set controller.{key}=")),
            None => format!("unset AUTOFISSION_FETCHER_{}_REQUEST", resource.to_uppercase()),
        };
        findings.add(Status::Warning, "fetcher", message, [remedy]);
    }
    if all_agree {
        let requests: Vec<_> = real.iter().map(|(name, value)| format!("{name} {value}")).collect();
        let requests = if requests.is_empty() { "nothing".to_owned() } else { requests.join(", ") };
        findings.ok("fetcher", format!("requests {requests}, as the executor says"));
    }
}
