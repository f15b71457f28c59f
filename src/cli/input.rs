//! The cluster that a subcommand looks at: live or from files, and with the settings that apply.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use clap::Args;

use super::{
    discovery::{Candidates, Discovery},
    dump::Dump,
    error::Error,
    flags::{CapacityFlags, ClusterFlags},
    installed::Installed,
    output::Format,
    printer, values,
    what_if::{Change, WhatIf},
};
use crate::client::{Api, Caller, has_function_versions, list_all};
use autofission_core::{
    decide::Decisions,
    ledger::Ledger,
    model::{Key, Name},
    plan::Settings,
};

/// The controller's flags, which may stand before or after a subcommand.
#[derive(Args, Default)]
pub struct SharedFlags {
    /// The controller's Deployment, whose flags apply [default: the one that its release points to]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = values::namespaced_name)]
    pub installation: Option<Key>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub capacity: CapacityFlags,
}

impl SharedFlags {
    pub fn or(self, other: Self) -> Self {
        Self {
            installation: self.installation.or(other.installation),
            cluster: self.cluster.or(other.cluster),
            capacity: self.capacity.or(other.capacity),
        }
    }

    pub async fn discover(&self, api: &Api) -> Result<Discovery, Error> {
        let named = self.installation.as_ref();
        Candidates::fetch(api, &self.capacity, named).await?.choose(&self.capacity, named)
    }

    pub async fn connect(&self) -> Result<Api, Error> {
        let connection = self.cluster.connection(Caller::Subcommand);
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
    change: Option<Change>,
}

pub struct Comparison {
    /// The cluster to show, with any what-if applied.
    pub after: Decisions,
    /// The cluster as it is, if there is a what-if.
    pub before: Option<Decisions>,
}

impl ClusterInput {
    pub async fn load(view: &View, shared: SharedFlags) -> Result<Self, Error> {
        if !view.filename.is_empty() {
            return Self::from_files(view, shared);
        }
        let api = shared.connect().await?;
        let namespace = view.namespace.clone().unwrap_or_else(|| api.namespace().into());
        let mut change = view.what_if.read(&namespace)?;
        let Discovery { installed, warnings } = shared.discover(&api).await?;
        warnings.iter().for_each(printer::warn);
        let has_versions = has_function_versions(&api).await.unwrap_or(false);
        let settings = Installed::settings(installed.as_ref(), shared.capacity, has_versions);
        if installed.as_ref().is_some_and(|installed| installed.cli.controller.dry_run) {
            printer::warn("the controller is in a dry run, so it writes none of these ceilings");
        }
        let ledger = with_progress(list_all(&api, &settings.fission_namespace)).await;
        let ledger = ledger.map_err(|failure| Error::Failed(failure.to_string()))?;
        if let Some(change) = &mut change {
            change.stored.fetch(&api).await;
        }
        Ok(Self {
            ledger,
            change,
            settings,
            controller: installed.map(|installed| installed.key),
            namespace,
            api: Some(api),
        })
    }

    pub fn comparison(&self) -> Result<Comparison, Error> {
        let current = Decisions::at_once(self.ledger.snapshot(None), &self.settings);
        let Some(change) = &self.change else {
            return Ok(Comparison { after: current, before: None });
        };
        let changed = change.apply(self.ledger.clone(), &current, &self.settings)?;
        Ok(Comparison {
            after: current.after_change(changed.snapshot(None)),
            before: Some(current),
        })
    }

    fn from_files(view: &View, shared: SharedFlags) -> Result<Self, Error> {
        let namespace = view.namespace.clone().unwrap_or_else(|| "default".into());
        let mut change = view.what_if.read(&namespace)?;
        let observed = change.as_ref().map(|change| change.stored.namespaces()).unwrap_or_default();
        let Dump { ledger, candidates, has_function_versions } =
            Dump::read(&view.filename, &namespace, &observed, |manifest| {
                if let Some(change) = &mut change {
                    change.stored.observe(manifest, &namespace);
                }
            })?;
        let Discovery { installed, warnings } =
            candidates.choose(&shared.capacity, shared.installation.as_ref())?;
        warnings.iter().for_each(printer::warn);
        let settings =
            Installed::settings(installed.as_ref(), shared.capacity, has_function_versions);
        let controller = installed.map(|installed| installed.key);
        Ok(Self { ledger, settings, controller, namespace, api: None, change })
    }
}

/// Tells standard error that a long list is under way: once in a log, and each second on a terminal.
pub async fn with_progress<T>(work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let is_terminal = io::stderr().is_terminal();
    let mut printed = false;
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
            if printed && is_terminal {
                let _ = write!(io::stderr(), "\r{:40}\r", "");
            }
            return result;
        }
        let seconds = started.elapsed().as_secs();
        if is_terminal {
            printed = write!(io::stderr(), "\rReading the cluster... {seconds} s").is_ok();
        } else if !printed && seconds >= 2 {
            printed = writeln!(io::stderr(), "Reading the cluster...").is_ok();
        }
    }
}
