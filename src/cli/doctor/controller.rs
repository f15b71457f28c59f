//! Whether the controller runs, and who leads.

use k8s_openapi::api::coordination::v1::Lease;

use super::{Findings, Status};
use crate::{
    cli::{installed::Installed, output::plural},
    client::Api,
};
use autofission_core::{capacity::Settings, model::Key};

/// For the difference between this machine's clock and the leader's.
const SKEW_SECONDS: i64 = 15;

pub async fn examine(
    api: &Api,
    installed: Option<&Installed>,
    settings: &Settings,
    findings: &mut Findings,
) {
    let mut key = Key::new(&settings.fission_namespace, "autofission");
    match installed {
        None => {
            let install =
                format!("helm install autofission deploy/helm/autofission -n {}", key.namespace);
            let message =
                "no Deployment of Autofission is visible, so default settings are assumed";
            findings.add(Status::Warning, "controller", message, [install]);
        }
        Some(it) => {
            let flags = &it.cli.controller;
            if it.ready_replicas == 0 {
                let message = format!("Deployment {} has no ready replica", it.key);
                findings.add(
                    Status::Failed,
                    "controller",
                    message,
                    [it.kubectl("describe"), it.kubectl("logs")],
                );
            } else {
                findings.ok(
                    "controller",
                    format!("{} has {}", it.key, plural(it.ready_replicas, "ready replica")),
                );
            }
            if flags.dry_run {
                let remedy = it.upgrade("--set controller.dryRun=false");
                return findings.add(
                    Status::Warning,
                    "leader",
                    "it runs with --dry-run, so nothing reconciles",
                    [remedy],
                );
            }
            if !flags.leader_elect {
                return findings.ok("leader", "it runs without an election");
            }
            key = Key::new(
                flags.lease_namespace.as_ref().unwrap_or(&it.key.namespace),
                &flags.lease_name,
            );
        }
    }
    let path =
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}", key.namespace, key.name);
    let trouble = match api.get::<Lease>(&path).await.map(|lease| lease.spec.unwrap_or_default()) {
        Ok(lease) => {
            let renewed = lease.renew_time.map_or(0, |time| time.0.as_second());
            let age = (jiff::Timestamp::now().as_second() - renewed).max(0);
            match lease.holder_identity.filter(|holder| !holder.is_empty()) {
                Some(holder)
                    if age
                        <= i64::from(lease.lease_duration_seconds.unwrap_or(0)) + SKEW_SECONDS =>
                {
                    return findings.ok("leader", format!("{holder} holds Lease {key}"));
                }
                Some(holder) => format!("{holder} last renewed Lease {key} {age} s ago"),
                None => format!("nobody holds Lease {key}"),
            }
        }
        Err(error) if error.code() == Some(404) && installed.is_some() => {
            format!("Lease {key} does not exist")
        }
        Err(error) => return findings.skip("leader", format!("cannot read Lease {key}: {error}")),
    };
    let remedy = installed.map_or_else(
        || {
            vec![format!(
                "kubectl get pods -n {} -l app.kubernetes.io/name=autofission",
                key.namespace
            )]
        },
        |it| vec![it.kubectl("logs"), it.kubectl("rollout restart")],
    );
    findings.add(Status::Failed, "leader", format!("{trouble}, so nothing reconciles"), remedy);
}
