//! The result of each check, as `doctor` prints it.

use std::io;

use serde::Serialize;

use crate::cli::{
    line::styled,
    output::{BAD, DIM, GOOD, WARN, plural},
    printer::Printer,
    program,
};
use autofission_core::{
    diagnostics::{Finding, Remedy, Severity},
    plan::Plan,
};

/// Just after an upgrade, every Function has the same fault.
const MAX_FUNCTIONS: usize = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Skipped,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Entry {
    check: &'static str,
    status: Status,
    message: String,
    /// Shell commands, in order.
    remedy: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Findings {
    findings: Vec<Entry>,
}

impl Findings {
    pub fn ok(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Status::Ok, check, message, []);
    }

    pub fn skip(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Status::Skipped, check, message, []);
    }

    pub fn add(
        &mut self,
        status: Status,
        check: &'static str,
        message: impl Into<String>,
        remedy: impl IntoIterator<Item = String>,
    ) {
        self.findings.push(Entry {
            check,
            status,
            message: message.into(),
            remedy: remedy.into_iter().collect(),
        });
    }

    /// `lead` goes before the finding's message.
    pub fn report(&mut self, check: &'static str, lead: &str, finding: &Finding) {
        let status = match finding.severity {
            Severity::Warning => Status::Warning,
            Severity::Failure | Severity::Refusal => Status::Failed,
        };
        let mut message = format!("{lead}{}", finding.message);
        if let Remedy::Alternatives(_) = finding.remedy {
            message.push_str(". Run one of these");
        }
        self.add(status, check, message, finding.remedy.commands().to_vec());
    }

    /// Reports the first few, and counts the Functions whose replicas `have` the fault too.
    pub fn report_first(&mut self, check: &'static str, found: &[(&Plan, Finding)], have: &str) {
        for (plan, finding) in found.iter().take(MAX_FUNCTIONS) {
            self.report(check, &format!("{}: ", plan.function.key), finding);
        }
        if found.len() > MAX_FUNCTIONS {
            let others = plural(found.len() - MAX_FUNCTIONS, "more Function");
            let message = format!("replicas of {others} {have}. Mend the above, and ask again");
            self.add(Status::Warning, check, message, ["autofission doctor".to_owned()]);
        }
    }

    pub fn total(&self) -> usize {
        self.findings.len()
    }

    pub fn count(&self, status: Status) -> usize {
        self.findings.iter().filter(|finding| finding.status == status).count()
    }

    pub fn write(&self, out: &mut Printer) -> io::Result<()> {
        for Entry { check, status, message, remedy } in &self.findings {
            let status = match status {
                Status::Ok => styled(GOOD, "ok  "),
                Status::Skipped => styled(DIM, "skip"),
                Status::Warning => styled(WARN, "warn"),
                Status::Failed => styled(BAD, "FAIL"),
            };
            out.paragraph(status + format!("  {check:<12}"), message)?;
            // Never wrapped, so that they can be pasted.
            for command in remedy {
                writeln!(out, "      $ {}", program::in_command(command))?;
            }
        }
        let failures = plural(self.count(Status::Failed), "failure");
        let warnings = plural(self.count(Status::Warning), "warning");
        writeln!(out)?;
        writeln!(out, "{failures}, {warnings}, {} skipped", self.count(Status::Skipped))
    }
}
