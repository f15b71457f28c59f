//! The cluster that a subcommand looks at: live or from files, and with the settings that apply.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use clap::Args;

use super::{
    Error,
    flags::{CapacityFlags, ClusterFlags},
    installed::Installed,
    output::Format,
    values,
    what_if::WhatIf,
};
use crate::{
    client::{Api, list_all},
    manifests::{self, Problem},
};
use autofission_core::{
    capacity::{Evaluator, Settings},
    ledger::{Kind, Ledger, Object},
    model::{Key, Name, PriorityClass},
};

/// A dump of the largest cluster can be split by namespace.
pub const LARGEST_DUMP_MIB: u64 = 512;

/// The controller's flags, which may stand before or after a subcommand.
#[derive(Args)]
pub struct Shared {
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub capacity: CapacityFlags,
}

impl Shared {
    pub fn or(self, other: Self) -> Self {
        Self { cluster: self.cluster.or(other.cluster), capacity: self.capacity.or(other.capacity) }
    }

    pub async fn connect(&self) -> Result<Api, Error> {
        let mut connection = self.cluster.connection();
        // As with kubectl, and unlike the controller, a kubeconfig beats the Pod's own account.
        if !connection.in_cluster && connection.context.is_none() && connection.kubeconfig.is_none()
        {
            connection.context =
                kube::config::Kubeconfig::read().ok().and_then(|file| file.current_context);
        }
        connection.open().await.map_err(|error| Error::Usage(error.to_string()))
    }
}

/// What `status` and `explain` have in common.
#[derive(Args)]
pub struct View {
    /// The Function's namespace [default: the context's]
    #[arg(long, short, value_name = "NAME", value_parser = values::name)]
    pub namespace: Option<Name>,
    /// The form of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub output: Format,
    /// Read the cluster from a dump: a file, a directory or - for standard input; may be repeated
    #[arg(long, short, value_name = "PATH", num_args = 1, action = clap::ArgAction::Append)]
    pub filename: Vec<PathBuf>,
    #[command(flatten)]
    pub what_if: WhatIf,
}

pub struct ClusterInput {
    pub ledger: Ledger,
    pub settings: Arc<Settings>,
    /// The controller whose flags were taken.
    pub controller: Option<Key>,
    /// That of `-n`, or else the context's.
    pub namespace: Name,
    pub api: Option<Api>,
}

/// The survey to show, and that of the cluster as it is if the first is of a what-if.
pub struct Evaluators {
    pub after: Evaluator,
    pub before: Option<Evaluator>,
}

impl ClusterInput {
    pub async fn load(view: &View, shared: Shared) -> Result<Self, Error> {
        if !view.filename.is_empty() {
            return Self::from_files(view, shared.capacity);
        }
        let api = shared.connect().await?;
        let installed = Installed::find(&api, &shared.capacity).await;
        let settings = Installed::settings(installed.as_ref(), shared.capacity);
        let ledger = with_progress(list_all(&api, &settings.fission_namespace)).await;
        Ok(Self {
            ledger: ledger.map_err(|failure| Error::Failed(failure.to_string()))?,
            settings,
            controller: installed.map(|installed| installed.key),
            namespace: view.namespace.clone().unwrap_or_else(|| api.namespace().into()),
            api: Some(api),
        })
    }

    pub fn evaluators(&self, what_if: &WhatIf) -> Result<Evaluators, Error> {
        let now = Evaluator::new(self.ledger.snapshot(None), &self.settings, None);
        if what_if.is_empty() {
            return Ok(Evaluators { after: now, before: None });
        }
        let changed = what_if.apply(self, &now)?;
        Ok(Evaluators {
            after: Evaluator::new(changed.snapshot(None), &self.settings, None),
            before: Some(now),
        })
    }

    fn from_files(view: &View, flags: CapacityFlags) -> Result<Self, Error> {
        let namespace = view.namespace.clone().unwrap_or_else(|| "default".into());
        let (mut ledger, mut controllers, mut broken) = (Ledger::default(), Vec::new(), Vec::new());
        let mut problems = manifests::read(&view.filename, LARGEST_DUMP_MIB, |manifest| {
            if manifest.kind == Some(Kind::Deployment) {
                controllers.extend(Installed::of(&manifest.json(&namespace)));
            }
            match manifest.object(&namespace) {
                Some(Ok(object)) => drop(ledger.apply(object)),
                Some(Err(problem)) => broken.push(problem),
                None => {}
            }
        });
        problems.append(&mut broken);
        refuse(&problems)?;
        if ledger == Ledger::default() {
            let example = "kubectl get nodes,pods,functions,environments -A -o yaml";
            return Err(Error::Usage(format!(
                "-f gave no Kubernetes object. Make a dump with: {example}"
            )));
        }
        infer_priority_classes(&mut ledger);
        let installed = Installed::choose(controllers.into_iter(), &flags);
        let settings = Installed::settings(installed.as_ref(), flags);
        let controller = installed.map(|installed| installed.key);
        Ok(Self { ledger, settings, controller, namespace, api: None })
    }
}

/// Dumps often leave the classes out, but each Pod shows the value of its own.
fn infer_priority_classes(ledger: &mut Ledger) {
    let snapshot = ledger.snapshot(None);
    let shown = snapshot.pods().map(|pod| (&pod.info.usage.priority_class, pod.info.priority));
    for (name, value) in shown.filter(|(name, _)| !name.is_empty()).collect::<BTreeMap<_, _>>() {
        let key = Key::new("", name);
        if snapshot.catalog.priority_classes.get(&key).is_none() {
            ledger.apply(Object::PriorityClass(Arc::new(PriorityClass {
                key,
                value,
                ..PriorityClass::default()
            })));
        }
    }
}

/// A number from part of a cluster would look as good as the right one.
pub fn refuse(problems: &[Problem]) -> Result<(), Error> {
    let lines: Vec<_> = problems.iter().take(20).map(ToString::to_string).collect();
    if lines.is_empty() { Ok(()) } else { Err(Error::Usage(lines.join("\nerror: "))) }
}

/// Tells standard error that a long list is under way: once in a log, and each second on a terminal.
pub async fn with_progress<T>(work: impl Future<Output = T>) -> T {
    let (started, terminal, mut told) = (Instant::now(), io::stderr().is_terminal(), false);
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
            if told && terminal {
                let _ = write!(io::stderr(), "\r{:40}\r", "");
            }
            return result;
        }
        let seconds = started.elapsed().as_secs();
        if terminal {
            told = write!(io::stderr(), "\rReading the cluster... {seconds} s").is_ok();
        } else if !told && seconds >= 2 {
            told = writeln!(io::stderr(), "Reading the cluster...").is_ok();
        }
    }
}
