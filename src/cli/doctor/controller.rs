//! Whether the controller runs, and who leads.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use super::findings::{Findings, Status};
use crate::{
    cli::{installed::Installed, output::plural},
    client::Api,
};
use autofission_core::{model::Key, plan::Settings};

/// For the difference between this machine's clock and the leader's.
const SKEW_SECONDS: i64 = 15;

pub async fn examine(
    api: &Api,
    installed: Option<&Installed>,
    settings: &Settings,
    findings: &mut Findings,
) {
    let Some(installed) = installed else {
        let namespace = &settings.fission_namespace;
        let install = format!("helm install autofission deploy/helm/autofission -n {namespace}");
        let message = "no Deployment of Autofission is visible, so default settings are assumed";
        findings.add(Status::Warning, "controller", message, [install]);
        return examine_lease(api, &Key::new(namespace, "autofission"), None, findings).await;
    };
    if installed.ready_replicas == 0 {
        let message = format!("Deployment {} has no ready replica", installed.key);
        let remedy = [installed.kubectl("describe"), installed.kubectl("logs")];
        findings.add(Status::Failed, "controller", message, remedy);
    } else {
        let replicas = plural(installed.ready_replicas, "ready replica");
        findings.ok("controller", format!("{} has {replicas}", installed.key));
    }

    let flags = &installed.cli.controller;
    if flags.dry_run {
        let message = "it runs with --dry-run, so nothing reconciles";
        let remedy = installed.upgrade("--set controller.dryRun=false");
        findings.add(Status::Warning, "leader", message, [remedy]);
    } else if flags.leader_elect {
        let namespace = flags.lease_namespace.as_ref().unwrap_or(&installed.key.namespace);
        let key = Key::new(namespace, &flags.lease_name);
        examine_lease(api, &key, Some(installed), findings).await;
    } else {
        findings.ok("leader", "it runs without an election");
    }
}

async fn examine_lease(
    api: &Api,
    key: &Key,
    installed: Option<&Installed>,
    findings: &mut Findings,
) {
    let Key { namespace, name } = key;
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}");
    let trouble = match api.get::<Lease>(&path).await {
        Ok(lease) => match current_holder(key, lease.spec.unwrap_or_default()) {
            Ok(holder) => return findings.ok("leader", format!("{holder} holds Lease {key}")),
            Err(trouble) => trouble,
        },
        Err(error) if error.code() == Some(404) && installed.is_some() => {
            format!("Lease {key} does not exist")
        }
        Err(error) => return findings.skip("leader", format!("cannot read Lease {key}: {error}")),
    };
    let remedy = match installed {
        Some(installed) => vec![installed.kubectl("logs"), installed.kubectl("rollout restart")],
        None => {
            vec![format!("kubectl get pods -n {namespace} -l app.kubernetes.io/name=autofission")]
        }
    };
    findings.add(Status::Failed, "leader", format!("{trouble}, so nothing reconciles"), remedy);
}

/// The error says why there is none.
fn current_holder(key: &Key, lease: LeaseSpec) -> Result<String, String> {
    let holder = lease.holder_identity.unwrap_or_default();
    if holder.is_empty() {
        return Err(format!("nobody holds Lease {key}"));
    }
    let renewed = lease.renew_time.map_or(0, |time| time.0.as_second());
    let age = (jiff::Timestamp::now().as_second() - renewed).max(0);
    if age > i64::from(lease.lease_duration_seconds.unwrap_or(0)) + SKEW_SECONDS {
        return Err(format!("{holder} last renewed Lease {key} {age} s ago"));
    }
    Ok(holder)
}
