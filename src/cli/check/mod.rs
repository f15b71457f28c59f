//! `autofission check`: whether manifests will deploy.

mod environments;
mod judge;
mod outcome;
mod spec_directories;
mod validation;

use std::{io, path::PathBuf, process::ExitCode, sync::Arc};

use clap::Args;

use self::{
    environments::Environments, judge::Judge, outcome::Outcome, spec_directories::SpecDirectories,
};
use super::{error::Error, flags::CapacityFlags, output::Format, printer::Printer, values};
use crate::manifests::{self, Manifest, Problem};
use autofission_core::{
    fission::Function,
    ledger::{Kind, Ledger, Object},
    model::{HashMap, Name},
    plan::Plans,
};

const LARGEST_MIB: u64 = 16;

/// The kinds that the rules read.
const KINDS: [Kind; 5] =
    [Kind::Function, Kind::Environment, Kind::LimitRange, Kind::Executor, Kind::ConfigMap];

const EXAMPLES: &str = "\
Exits 1 if something would be refused, or else 2 if the input is unreadable or empty.

Examples:
  # Check a Fission spec directory
  autofission check -f specs/

  # Check standard input
  kustomize build . | autofission check -f -";

/// Check that manifests will deploy, with no cluster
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

/// What the files hold.
#[derive(Default)]
struct Input {
    functions: Vec<(Manifest, Arc<Function>)>,
    environments: Environments,
    others: Ledger,
    spec_directories: SpecDirectories,
    problems: Vec<Problem>,
    has_object: bool,
    stdin_has_object: bool,
}

impl Check {
    pub fn run(self, outer: CapacityFlags, out: &mut Printer) -> Result<ExitCode, Error> {
        let input = self.read();
        let settings = Arc::new(self.capacity.or(outer).settings());
        let plans = Plans::new(input.others.snapshot(None).catalog, settings, None);
        let mut judge = Judge {
            plans: &plans,
            environments: &input.environments,
            spec_directories: &input.spec_directories,
            seen: HashMap::default(),
        };
        let mut outcome = Outcome::default();
        outcome.errors(input.problems);
        for (manifest, environment) in &input.environments.all {
            outcome.add(judge.environment(manifest, environment));
        }
        for (manifest, function) in &input.functions {
            outcome.functions += 1;
            outcome.opted_in += usize::from(plans.settings.opt_in.includes(function));
            outcome.add(judge.function(manifest, function));
        }
        outcome.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let written = self
            .output
            .serialize(out, &outcome)
            .and_then(|done| if done { Ok(()) } else { outcome.write(out) });
        match written {
            // The exit code is the result, whoever reads the rest.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(outcome.exit_code()),
        }
    }

    fn read(&self) -> Input {
        let mut input = Input::default();
        // Manifests are no whole cluster, so a class that they lack may well exist.
        input.others.set_readable(Kind::PriorityClass, false);
        input.others.set_readable(Kind::RuntimeClass, false);
        let problems = manifests::read(&self.filename, LARGEST_MIB, |manifest| {
            input.add(manifest, &self.namespace);
        });
        input.problems.extend(problems);
        if input.problems.is_empty() {
            let is_empty = |path: &&PathBuf| {
                !input.has_object || (manifests::is_stdin(path) && !input.stdin_has_object)
            };
            let cause = "it holds no Kubernetes object. Did the command that makes it fail?";
            let empty = self.filename.iter().filter(is_empty);
            input.problems = empty.map(|path| Problem::of_file(path, cause.to_owned())).collect();
        }
        input
    }
}

impl Input {
    fn add(&mut self, manifest: Manifest, namespace: &str) {
        if !manifest.kind_name.is_empty() {
            self.has_object = true;
            self.stdin_has_object |= manifest.is_from_stdin();
        }
        self.spec_directories.observe(&manifest);
        if !manifest.kind.is_some_and(|kind| KINDS.contains(&kind)) {
            return;
        }
        match manifest.object(namespace) {
            Some(Ok(Object::Function(function))) => self.functions.push((manifest, function)),
            Some(Ok(Object::Environment(environment))) => {
                let error = environment.spec_error.as_ref();
                self.problems.extend(error.map(|error| manifest.undecodable(error)));
                self.environments.add(manifest, environment);
            }
            Some(Ok(object)) => {
                self.others.apply(object);
            }
            Some(Err(problem)) => self.problems.push(problem),
            None => {}
        }
    }
}
