//! Runs the `autofission` binary.

use std::ffi::OsStr;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::http::Http;
use super::metrics::Metrics;
use super::plane::ControlPlane;
use super::process::{Finished, Process, run};
use super::sandbox::{free_port, scratch};
use super::wait::eventually;

/// Cargo builds no binary for an example. So an example is started again with this variable
/// set, and must then call `autofission::run()`.
pub const RUN_AS_BINARY: &str = "RUN_AS_AUTOFISSION";

/// A command line in the making. It inherits no variable, and so finds no cluster unless given one.
pub struct Autofission {
    command: Command,
    /// Its working directory and `HOME`. The marker files go to `state` in it.
    pub directory: PathBuf,
}

/// A running daemon, with its metrics port open. Its [`Process`] has the log and the signals.
pub struct Daemon {
    process: Process,
    /// For `/metrics`, `/healthz` and `/readyz`.
    pub http: Http,
    pub state_directory: PathBuf,
}

impl ControlPlane {
    /// The binary, as a user of its own who may do anything.
    pub fn autofission(&self) -> Autofission {
        Autofission::new().kubeconfig(&self.kubeconfig_for(self.port, &self.autofission_token))
    }
}

impl Default for Autofission {
    fn default() -> Self {
        Self::new()
    }
}

impl Autofission {
    pub fn new() -> Self {
        let own = std::env::current_exe().unwrap();
        let directory = own.parent().unwrap();
        if directory.ends_with("examples") {
            return Self::from_path(&own);
        }
        // Cargo puts tests and benchmarks in `deps`, beside the binary.
        Self::from_path(&directory.with_file_name("autofission"))
    }

    /// Another program with the same interface.
    pub fn from_path(program: &Path) -> Self {
        let directory = scratch("autofission");
        let mut command = Command::new(program);
        command.current_dir(&directory).env_clear().env("HOME", &directory).env(RUN_AS_BINARY, "1");
        command.env("AUTOFISSION_STATE_DIRECTORY", directory.join("state"));
        Self { command, directory }
    }

    /// Sets `KUBECONFIG`, which serves the daemon and every subcommand alike.
    pub fn kubeconfig(self, path: &Path) -> Self {
        self.env("KUBECONFIG", path)
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs it to its end.
    pub fn run(mut self) -> Finished {
        run(&mut self.command)
    }

    pub fn once(self) -> Finished {
        self.arg("--once").run()
    }

    /// Starts it with no flag added.
    pub fn spawn(mut self) -> Process {
        Process::spawn(&mut self.command)
    }

    /// Starts it with a metrics port, and does not wait.
    pub fn unready_daemon(self) -> Daemon {
        let port = free_port();
        let state_directory = self.directory.join("state");
        let process = self.arg(format!("--metrics-address=127.0.0.1:{port}")).spawn();
        Daemon { process, http: Http::plain(port), state_directory }
    }

    /// Starts it with a metrics port, and waits for `/readyz`.
    pub fn daemon(self) -> Daemon {
        let mut daemon = self.unready_daemon();
        daemon.wait_until_ready();
        daemon
    }
}

impl Daemon {
    pub fn wait_until_ready(&mut self) {
        self.process.wait_until("/readyz", || self.http.answers("/readyz"));
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        eventually(&format!("`{text}` in the log"), || self.log().contains(text));
    }

    pub fn metrics(&self) -> Metrics {
        Metrics(self.http.get("/metrics").expect("the metrics port answers").text)
    }
}

impl Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Daemon {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
