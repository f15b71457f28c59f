//! Fission's CRDs, its version and its settings.

use super::{Findings, Status};
use crate::cli::installed::Installed;
use autofission_core::{
    capacity::Evaluator,
    fission::{EXECUTOR, FissionSettings, Overrides},
    ledger::Kind,
    model::Key,
};

/// The newest release that Autofission was tried with.
const TESTED: (u32, u32) = (1, 27);

/// The command that changes values of Fission's own release.
pub fn upgrade(evaluator: &Evaluator, arguments: &str) -> String {
    let version =
        version(evaluator).map(|(tag, _)| format!(" --version {tag}")).unwrap_or_default();
    let namespace = &evaluator.plans.settings.fission_namespace;
    format!(
        "helm upgrade fission fission-charts/fission-all -n {namespace}{version} --reuse-values {arguments}"
    )
}

pub fn absent(findings: &mut Findings) {
    let install = "kubectl create -k 'github.com/fission/fission/crds/v1?ref=v1.27.0'".to_owned();
    let message =
        "Fission's CRDs are missing: install Fission, or choose another cluster with --context";
    findings.add(Status::Failed, "fission", message, [install]);
}

pub fn examine(evaluator: &Evaluator, installed: Option<&Installed>, findings: &mut Findings) {
    let (catalog, settings) = (&evaluator.plans.catalog, &evaluator.plans.settings);
    let namespace = &settings.fission_namespace;
    findings.ok("fission", "its CRDs are installed");
    let Some(executor) = catalog.executors.get(&Key::new(namespace, EXECUTOR)) else {
        if catalog.unreadable.contains(&Kind::Executor) {
            return findings
                .skip("fission", format!("you may not list Deployments in {namespace}"));
        }
        let message = format!(
            "namespace {namespace} has no executor, so the fetcher's size and Fission's other settings \
             are assumed. Find it, and name its namespace"
        );
        let name = installed.map(|it| it.upgrade("--set controller.fissionNamespace=NAMESPACE"));
        let find = "kubectl get deployments -A -l svc=executor".to_owned();
        return findings.add(Status::Warning, "fission", message, [find].into_iter().chain(name));
    };
    match version(evaluator) {
        Some((tag, release)) if release > TESTED => {
            let message = format!(
                "{tag} is newer than 1.27, the last that was tried. Builds after 1.27 have shrunk busy \
                 Functions to MinScale after a MaxScale patch, and have published a FunctionVersion for \
                 each patch. Watch a busy Function for longer than its idle timeout"
            );
            let watch = "kubectl get deployments -A -l executorType=newdeploy --watch".to_owned();
            findings.add(Status::Warning, "fission", message, [watch]);
        }
        Some((tag, _)) => findings.ok("fission", format!("version {tag}")),
        None => findings.skip("fission", "the executor's image tag gives no version"),
    }

    let real = FissionSettings::new(Some(executor), None, &Overrides::default()).fetcher.requests;
    let (mut assumed, mut fine) = (real.clone(), true);
    assumed.overlay(&settings.overrides.fetcher_requests);
    for (resource, value) in
        assumed.iter().filter(|(resource, value)| real.get(resource) != Some(*value))
    {
        let real = real.get(resource).unwrap_or_default();
        let message = format!(
            "--fetcher-{resource}-request is {value}, but the executor gives the fetcher {real}"
        );
        let key = if *resource == "cpu" { "fetcherCpuRequest" } else { "fetcherMemoryRequest" };
        let remedy = installed.map(|it| it.upgrade(&format!("--set controller.{key}=")));
        let unset = || format!("unset AUTOFISSION_FETCHER_{}_REQUEST", resource.to_uppercase());
        findings.add(Status::Warning, "fetcher", message, [remedy.unwrap_or_else(unset)]);
        fine = false;
    }
    if fine {
        let requests: Vec<_> = real.iter().map(|(name, value)| format!("{name} {value}")).collect();
        let requests = if requests.is_empty() { "nothing".to_owned() } else { requests.join(", ") };
        findings.ok("fetcher", format!("requests {requests}, as the executor says"));
    }
    for note in &evaluator.plans.fission.notes {
        findings.add(
            Status::Failed,
            "fission",
            note,
            [upgrade(evaluator, "-f deploy/fission-values.yaml")],
        );
    }
}

/// The executor's image tag, and its major and minor numbers.
fn version(evaluator: &Evaluator) -> Option<(&str, (u32, u32))> {
    let key = Key::new(&evaluator.plans.settings.fission_namespace, EXECUTOR);
    let image = evaluator.plans.catalog.executors.get(&key)?.image.split('@').next()?;
    let tag = image.rsplit_once(':')?.1.trim_start_matches('v');
    let mut numbers = tag.split(['.', '-']).map(str::parse);
    Some((tag, (numbers.next()?.ok()?, numbers.next()?.ok()?)))
}
