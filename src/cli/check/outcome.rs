//! What `check` found, and its text.

use std::{io, process::ExitCode, sync::Arc};

use serde::Serialize;

use crate::{
    cli::{
        line::styled,
        output::{BAD, BOLD, WARN, plural},
        printer::Printer,
    },
    manifests::Problem,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub functions: usize,
    pub opted_in: usize,
    /// Functions and Environments.
    pub refused: usize,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub file: Arc<str>,
    pub line: Option<usize>,
    pub severity: Severity,
    pub function: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Refused,
    Warning,
    /// It could not be read.
    Error,
}

impl Outcome {
    pub fn errors(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for Problem { file, line, cause, .. } in problems {
            let severity = Severity::Error;
            self.findings.push(Finding { file, line, severity, function: None, message: cause });
        }
    }

    /// Takes all the findings of one object.
    pub fn add(&mut self, findings: Vec<Finding>) {
        if findings.iter().any(|finding| finding.severity == Severity::Refused) {
            self.refused += 1;
        }
        self.findings.extend(findings);
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.refused > 0 {
            ExitCode::from(1)
        } else if self.count(Severity::Error) > 0 {
            ExitCode::from(2)
        } else {
            ExitCode::SUCCESS
        }
    }

    fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn write(&self, out: &mut Printer) -> io::Result<()> {
        for Finding { file, line, severity, function, message } in &self.findings {
            let place = line.map_or_else(|| file.to_string(), |line| format!("{file}:{line}"));
            let severity = match severity {
                Severity::Refused => styled(BAD, "refused"),
                Severity::Warning => styled(WARN, "warning"),
                Severity::Error => styled(BAD, "error"),
            };
            let function =
                function.as_ref().map(|key| format!("Function {key}: ")).unwrap_or_default();
            out.line(styled(BOLD, place) + ": " + severity + ": " + function + message)?;
        }
        let Self { opted_in, refused, .. } = self;
        let functions = plural(self.functions, "Function");
        let mut totals = vec![format!("{functions}: {opted_in} opted in, {refused} refused")];
        for (severity, noun) in [(Severity::Warning, "warning"), (Severity::Error, "error")] {
            if self.count(severity) > 0 {
                totals.push(plural(self.count(severity), noun));
            }
        }
        out.line(totals.join(", "))
    }
}
