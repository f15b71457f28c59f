//! `autofission doctor`: is the installation sound, and what mends it.

mod access;
mod controller;
mod fission;
mod functions;
mod webhook;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Args;
use serde::Serialize;

use super::{
    error::Error,
    input::{Shared, with_progress},
    installed::Installed,
    output::{BAD, DIM, Format, GOOD, WARN, paragraph, plural, styled},
    values,
};
use crate::client::list_all;
use autofission_core::{capacity::Evaluator, model::Name};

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
    shared: Shared,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Skipped,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    message: String,
    /// Shell commands, in order.
    remedy: Vec<String>,
}

#[derive(Default, Serialize)]
struct Findings {
    findings: Vec<Finding>,
}

impl Findings {
    fn ok(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Status::Ok, check, message, []);
    }

    fn skip(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Status::Skipped, check, message, []);
    }

    fn add(
        &mut self,
        status: Status,
        check: &'static str,
        message: impl Into<String>,
        remedy: impl IntoIterator<Item = String>,
    ) {
        self.findings.push(Finding {
            check,
            status,
            message: message.into(),
            remedy: remedy.into_iter().collect(),
        });
    }

    fn count(&self, status: Status) -> usize {
        self.findings.iter().filter(|finding| finding.status == status).count()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for Finding { check, status, message, remedy } in &self.findings {
            let status = match status {
                Status::Ok => styled(GOOD, "ok  "),
                Status::Skipped => styled(DIM, "skip"),
                Status::Warning => styled(WARN, "warn"),
                Status::Failed => styled(BAD, "FAIL"),
            };
            paragraph(out, &format!("{status}  {check:<12}"), message)?;
            // Never wrapped, so that they can be pasted.
            remedy.iter().try_for_each(|command| writeln!(out, "      $ {command}"))?;
        }
        let [failures, warnings] = [(Status::Failed, "failure"), (Status::Warning, "warning")]
            .map(|(status, noun)| plural(self.count(status), noun));
        writeln!(out, "\n{failures}, {warnings}, {} skipped", self.count(Status::Skipped))
    }
}

impl Doctor {
    pub async fn run(self, outer: Shared, out: &mut impl Write) -> Result<ExitCode, Error> {
        let shared = self.shared.or(outer);
        let api = shared.connect().await?;
        let installed = Installed::find(&api, &shared.capacity).await;
        let settings = Installed::settings(installed.as_ref(), shared.capacity);
        let (installed, mut findings) = (installed.as_ref(), Findings::default());
        let namespace = self.namespace.filter(|_| !self.all_namespaces);

        match with_progress(list_all(&api, &settings.fission_namespace)).await {
            Ok(ledger) => {
                let evaluator = Evaluator::new(ledger.snapshot(None), &settings, None);
                fission::examine(&evaluator, installed, &mut findings);
                controller::examine(&api, installed, &settings, &mut findings).await;
                access::examine(&api, installed, &evaluator, &mut findings).await;
                webhook::examine(&api, installed, &evaluator, namespace.as_ref(), &mut findings)
                    .await;
                functions::examine(&evaluator, namespace.as_ref(), &mut findings);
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
