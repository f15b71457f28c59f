//! Fission's CRDs, its version and its settings.

use super::findings::{Findings, Status};
use crate::{
    cli::installed::Installed,
    client::{Api, FUNCTION_VERSIONS_WARNING, has_function_versions},
};
use autofission_core::{
    decide::Decisions,
    diagnostics::commands::{FissionVersion, upgrade_fission},
    fission::{EXECUTOR, Executor, FissionSettings, Overrides},
    ledger::Kind,
    model::Key,
    plan::WriteTo,
};

/// The newest release that Autofission was tried with.
const TESTED: (u32, u32) = (1, 27);

pub fn absent(findings: &mut Findings) {
    let install = "kubectl create -k 'github.com/fission/fission/crds/v1?ref=v1.27.0'".to_owned();
    let message =
        "Fission's CRDs are missing: install Fission, or choose another cluster with --context";
    findings.add(Status::Failed, "fission", message, [install]);
}

pub fn examine(decisions: &Decisions, installed: Option<&Installed>, findings: &mut Findings) {
    let plans = &decisions.plans;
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
    examine_version(decisions, findings);
    examine_fetcher(executor, &plans.settings.overrides, installed, findings);
    for note in &plans.fission.notes {
        let remedy = upgrade_fission(plans, "-f deploy/fission-values.yaml");
        findings.add(Status::Failed, "fission", note, [remedy]);
    }
}

/// Whether this Fission can bear writes to its Functions.
pub async fn examine_writes(
    api: &Api,
    decisions: &Decisions,
    installed: Option<&Installed>,
    findings: &mut Findings,
) {
    if decisions.plans.settings.write_to == WriteTo::Hpa {
        return findings.ok("fission", "ceilings go to its HPAs, and no Function is written");
    }
    match has_function_versions(api).await {
        Ok(false) => {}
        Ok(true) => {
            let remedy = match installed {
                Some(installed) => installed.upgrade("--set controller.writeTo=auto"),
                None => "export AUTOFISSION_WRITE_TO=auto".to_owned(),
            };
            findings.add(Status::Failed, "fission", FUNCTION_VERSIONS_WARNING, [remedy]);
        }
        Err(error) => findings.skip("fission", format!("cannot ask which CRDs it has: {error}")),
    }
}

fn examine_version(decisions: &Decisions, findings: &mut Findings) {
    let writes_functions = decisions.plans.settings.write_to == WriteTo::Function;
    match FissionVersion::of(&decisions.plans) {
        Some(FissionVersion { tag, major_minor }) if major_minor > TESTED && writes_functions => {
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
