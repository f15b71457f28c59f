//! `autofission doctor`: is the installation sound, and what mends it.

mod access;
mod certificates;
mod controller;
mod drain;
mod findings;
mod fission;
mod functions;
mod karpenter;
mod priority;
mod probe_pod;
mod subject;
mod tiers;
mod webhook;

use std::process::ExitCode;

use clap::Args;

use self::{
    findings::{Findings, Status},
    subject::Subject,
};
use super::{
    discovery::Discovery,
    error::Error,
    input::{SharedFlags, with_progress},
    installed::Installed,
    output::Format,
    printer::Printer,
    values,
};
use crate::client::{has_function_versions, list_all};
use autofission_core::{decide::Decisions, model::Name};

const EXAMPLES: &str = "\
It changes nothing, and exits 1 if a check fails. A check that your role does not allow is skipped.

Examples:
  autofission doctor
  autofission doctor --context staging -o json";

/// Check the installation, and give the command that mends each fault
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Doctor {
    /// Examine only this namespace's Functions, and try the webhook there
    #[arg(long, short, value_name = "NAME", value_parser = values::name)]
    namespace: Option<Name>,
    /// Examine every namespace's Functions, the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// The form of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    shared: SharedFlags,
}

impl Doctor {
    pub async fn run(self, outer: SharedFlags, out: &mut Printer) -> Result<ExitCode, Error> {
        let shared = self.shared.or(outer);
        let api = shared.connect().await?;
        let Discovery { installed, warnings } = shared.discover(&api).await?;
        let has_versions = has_function_versions(&api).await.unwrap_or(false);
        let settings = Installed::settings(installed.as_ref(), shared.capacity, has_versions);
        let installed = installed.as_ref();
        let mut findings = Findings::default();
        let namespace = if self.all_namespaces { None } else { self.namespace };

        match with_progress(list_all(&api, &settings.fission_namespace)).await {
            Ok(ledger) => {
                let decisions = Decisions::at_once(ledger.snapshot(None), &settings);
                fission::examine(&decisions, installed, &mut findings);
                for warning in warnings {
                    let list = "kubectl get deployments -A -l app.kubernetes.io/name=autofission";
                    findings.add(Status::Warning, "controller", warning, [list.to_owned()]);
                }
                fission::examine_writes(&api, &decisions, installed, &mut findings).await;
                controller::examine(&api, installed, &settings, &mut findings).await;
                access::examine(&api, installed, &decisions, &mut findings).await;
                let has_webhook = webhook::examine(
                    &api,
                    installed,
                    &decisions,
                    namespace.as_ref(),
                    &mut findings,
                )
                .await;
                let subject = Subject::new(&decisions, installed, namespace);
                priority::examine(&api, &subject, has_webhook, &mut findings).await;
                tiers::examine(&subject, &mut findings);
                drain::examine(&subject, &mut findings);
                karpenter::examine(&api, &subject, &mut findings).await;
                functions::examine(&subject, &mut findings);
            }
            Err(failure) if failure.error.code() == Some(404) => fission::absent(&mut findings),
            Err(failure) => return Err(Error::Failed(failure.to_string())),
        }
        if !self.output.serialize(out, &findings)? {
            findings.write(out)?;
        }
        Ok(u8::from(findings.count(Status::Failed) > 0).into())
    }
}
