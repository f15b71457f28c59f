//! Finds the control plane's programs, or installs them under `target/`.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::download::{self, KUBERNETES};
use super::process::Process;
use super::sandbox::repository;

const VARIABLE: &str = "AUTOFISSION_TEST_TOOLS";

pub const PROGRAMS: [&str; 6] =
    ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "helm"];

/// The places to look, in order.
pub struct Search {
    /// If given, nothing else is tried.
    pub named: Option<PathBuf>,
    pub path: Vec<PathBuf>,
    /// Gets a `bin` directory with every program.
    pub prefix: PathBuf,
    pub releases: Vec<download::Release>,
}

/// Collecting garbage less often saves CPU, which is scarcer here than memory.
pub(super) const GO_GC: (&str, &str) = ("GOGC", "300");

/// A command for one of [`PROGRAMS`].
pub fn tool(name: &str) -> Command {
    static FOUND: LazyLock<Result<Vec<PathBuf>>> = LazyLock::new(|| {
        Search {
            named: env::var_os(VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from),
            path: env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
            prefix: target_directory().join(format!("control-plane-{KUBERNETES}")),
            releases: download::Upstream::default().releases(),
        }
        .find()
    });
    let found = FOUND.as_ref().unwrap_or_else(|error| panic!("{error:#}"));
    let program = found.iter().find(|path| path.ends_with(name)).expect("a known program");
    let mut command = Command::new(program);
    command.env(GO_GC.0, GO_GC.1);
    command
}

fn target_directory() -> PathBuf {
    let executable = env::current_exe().unwrap();
    let tagged = executable.ancestors().find(|path| path.join("CACHEDIR.TAG").is_file());
    tagged.map_or_else(|| repository("target"), Path::to_owned)
}

fn locate(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    directories.iter().map(|directory| directory.join(name)).find(|path| path.is_file())
}

fn locate_all(directories: &[PathBuf]) -> Result<Vec<PathBuf>> {
    PROGRAMS
        .iter()
        .map(|name| locate(name, directories).with_context(|| format!("{name} is missing")))
        .collect()
}

impl Search {
    /// The path of each of [`PROGRAMS`].
    pub fn find(&self) -> Result<Vec<PathBuf>> {
        if let Some(named) = &self.named {
            return locate_all(&[std::path::absolute(named)?])
                .with_context(|| format!("{VARIABLE} names {}", named.display()));
        }
        if let Ok(found) = locate_all(&self.path) {
            return Ok(found);
        }
        // Another test binary may be installing, or may have been killed halfway.
        fs::create_dir_all(self.prefix.parent().context("the prefix has no parent")?)?;
        let lock = File::create(self.prefix.with_added_extension("lock"))?;
        lock.lock()?;
        let complete = self.prefix.join("complete");
        if !complete.exists() {
            self.install()?;
            File::create(complete)?;
        }
        locate_all(&[self.prefix.join("bin")])
    }

    fn install(&self) -> Result<()> {
        eprintln!("Installing the control plane's programs in {}", self.prefix.display());
        let installers = ["micromamba", "mamba", "conda"].map(|name| locate(name, &self.path));
        let mut failures = Vec::new();
        for installer in installers.into_iter().flatten().map(Some).chain([None]) {
            let _ = fs::remove_dir_all(&self.prefix);
            let bin = self.prefix.join("bin");
            let installed = match installer {
                Some(installer) => self.install_with(&installer),
                None => download::install(&self.releases, &bin),
            };
            match installed.and_then(|()| locate_all(&[bin])) {
                Ok(_) => return Ok(()),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        bail!(
            "cannot install the control plane; put {} on PATH or in a directory named by {VARIABLE}\n{}",
            PROGRAMS.join(", "),
            failures.join("\n"),
        )
    }

    fn install_with(&self, installer: &Path) -> Result<()> {
        let mut command = Command::new(installer);
        command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
        command.arg("--prefix").arg(&self.prefix);
        command.args(["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES}")));
        command.args(["kubernetes-helm=4", "etcd"]);
        let finished = Process::spawn(&mut command).wait_for(Duration::from_mins(30));
        ensure!(finished.code == Some(0), "{}: {}", installer.display(), finished.stderr.trim());
        Ok(())
    }
}
