//! `autofission check`: the admission rules over manifests.

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use clap::Args;
use serde::Serialize;

use super::{
    error::Error,
    flags::CapacityFlags,
    line::styled,
    output::{BAD, BOLD, Format, WARN, plural},
    printer::Printer,
    values,
};
use crate::manifests::{self, Manifest, Problem};
use autofission_core::{
    capacity::Plans,
    diagnostics::{self, Audience, bound, metadata, spec},
    fission::{Environment, Function},
    ledger::{Kind, Ledger, Object},
    model::{HashMap, Name},
};

const LARGEST_MIB: u64 = 16;

/// The kinds that the rules read.
const KINDS: [Kind; 5] =
    [Kind::Function, Kind::Environment, Kind::LimitRange, Kind::Executor, Kind::ConfigMap];

const EXAMPLES: &str = "\
Exits 1 if a Function would be refused, or else 2 if something is unreadable.

Examples:
  # Check a Fission spec directory
  autofission check -f specs/

  # Check standard input
  kustomize build . | autofission check -f -";

/// Apply the admission rules to manifests, with no cluster
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// A file, a directory or - for standard input; may be repeated
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
    /// The namespace of objects that name none
    #[arg(long, short, value_name = "NAME", default_value = "default", value_parser = values::name)]
    namespace: Name,
    /// The form of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Format,
    /// Accepted as kubectl's is. Directories are always searched in depth
    #[arg(long, short = 'R', hide = true)]
    recursive: bool,
    #[command(flatten)]
    capacity: CapacityFlags,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    functions: usize,
    opted_in: usize,
    refused: usize,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    file: Arc<str>,
    line: Option<usize>,
    severity: Severity,
    function: Option<String>,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Refused,
    Warning,
    /// It could not be read.
    Error,
}

/// By name. Spec directories often repeat one.
type Environments = HashMap<Arc<str>, Vec<(Manifest, Arc<Environment>)>>;

impl Check {
    pub fn run(self, outer: CapacityFlags, out: &mut Printer) -> Result<ExitCode, Error> {
        let mut ledger = Ledger::default();
        let mut outcome = Outcome::default();
        let mut functions = Vec::new();
        let mut environments = Environments::default();
        // Manifests are no whole cluster, so a class that they lack may well exist.
        ledger.set_readable(Kind::PriorityClass, false);
        ledger.set_readable(Kind::RuntimeClass, false);
        let problems = manifests::read(&self.filename, LARGEST_MIB, |manifest| {
            if !manifest.kind.is_some_and(|kind| KINDS.contains(&kind)) {
                return;
            }
            match manifest.object(&self.namespace) {
                Some(Ok(Object::Function(function))) => functions.push((manifest, function)),
                Some(Ok(Object::Environment(environment))) => {
                    outcome.errors(
                        environment.spec_error.iter().map(|error| manifest.undecodable(error)),
                    );
                    environments
                        .entry(environment.key.name.clone())
                        .or_default()
                        .push((manifest, environment));
                }
                Some(Ok(object)) => {
                    ledger.apply(object);
                }
                Some(Err(problem)) => outcome.errors([problem]),
                None => {}
            }
        });
        outcome.errors(problems);
        let settings = Arc::new(self.capacity.or(outer).settings());
        let plans = Plans::new(ledger.snapshot(None).catalog, settings, None);
        for (manifest, function) in functions {
            let environment = environment_of(&function, &manifest, &environments);
            outcome.judge(&plans, &manifest, &function, environment);
        }
        outcome.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let unread = outcome.findings.iter().any(|finding| finding.severity == Severity::Error);
        let written = self
            .output
            .serialize(out, &outcome)
            .and_then(|done| if done { Ok(()) } else { outcome.write(out) });
        match written {
            // The exit code is the result, whoever reads the rest.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ if outcome.refused > 0 => Ok(1.into()),
            _ => Ok(if unread { 2 } else { 0 }.into()),
        }
    }
}

/// The one of that name in the nearest file. One without a namespace goes wherever it is applied.
fn environment_of(
    function: &Function,
    place: &Manifest,
    all: &Environments,
) -> Option<Arc<Environment>> {
    let key = function.environment_key();
    let candidates = all.get(&key.name)?.iter();
    let candidates = candidates
        .filter(|(manifest, found)| found.key == key || manifest.metadata("namespace").is_none());
    let nearest = candidates.max_by_key(|(manifest, found)| {
        let common = Path::new(&*place.file).iter().zip(Path::new(&*manifest.file));
        (found.key == key, common.take_while(|(ours, theirs)| ours == theirs).count())
    });
    nearest.map(|(_, environment)| environment.clone())
}

impl Outcome {
    fn errors(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.findings.extend(problems.into_iter().map(|Problem { file, line, cause }| Finding {
            file,
            line,
            severity: Severity::Error,
            function: None,
            message: cause,
        }));
    }

    fn judge(
        &mut self,
        plans: &Plans,
        manifest: &Manifest,
        function: &Arc<Function>,
        environment: Option<Arc<Environment>>,
    ) {
        let opt_in = &plans.settings.opt_in;
        let mut found = metadata::all(function, opt_in);
        self.functions += 1;
        if opt_in.includes(function) {
            self.opted_in += 1;
            let plan = plans.plan(function.clone(), environment);
            if plan.refusals.is_empty() {
                found.extend(spec::unchecked_requests(&plan));
                found.extend(bound::nothing_to_manage(&plan));
                if let Ok(replica) = &plan.replica
                    && let Some(cause) = &replica.rejection
                {
                    found.push(spec::rejected_replica(function, cause));
                }
            } else {
                self.refused += 1;
                found.extend(spec::refusals(&plan, Audience::Author));
            }
        }
        for finding in found {
            // As in the webhook, whatever is not refused is admitted with a warning.
            let refused = finding.severity == diagnostics::Severity::Refusal;
            self.findings.push(Finding {
                file: manifest.file.clone(),
                line: Some(manifest.line(&finding.field)),
                severity: if refused { Severity::Refused } else { Severity::Warning },
                function: Some(function.key.to_string()),
                message: finding.message,
            });
        }
    }

    fn write(&self, out: &mut Printer) -> io::Result<()> {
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
        let count =
            |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        let Self { opted_in, refused, .. } = self;
        let functions = plural(self.functions, "Function");
        let mut totals = vec![format!("{functions}: {opted_in} opted in, {refused} refused")];
        for (severity, noun) in [(Severity::Warning, "warning"), (Severity::Error, "error")] {
            if count(severity) > 0 {
                totals.push(plural(count(severity), noun));
            }
        }
        out.line(totals.join(", "))
    }
}
