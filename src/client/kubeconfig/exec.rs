//! Runs a credential plugin.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{cluster::Cluster, error::KubeconfigError};
use autofission_core::model::decode;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    api_version: String,
    command: PathBuf,
    args: Vec<String>,
    env: Vec<Variable>,
    install_hint: String,
    interactive_mode: String,
    provide_cluster_info: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Issued {
    pub token: String,
    pub client_certificate_data: String,
    pub client_key_data: String,
    expiration_timestamp: Option<Timestamp>,
}

impl Issued {
    pub fn expires(&self) -> Option<Instant> {
        let left = self.expiration_timestamp?.duration_since(Timestamp::now());
        // One that has expired already is used until it is refused.
        Instant::now().checked_add(Duration::try_from(left).ok()?)
    }
}

impl Plugin {
    /// A bare name is looked up in `PATH`.
    pub fn resolve_path(&mut self, directory: &Path) {
        if self.command.components().count() > 1 {
            self.command = directory.join(&self.command);
        }
    }

    pub fn run(&self, cluster: &Cluster) -> Result<Issued, KubeconfigError> {
        let interactive = self.interactive_mode != "Never" && io::stdin().is_terminal();
        let mut spec = json!({"interactive": interactive});
        if self.provide_cluster_info {
            spec["cluster"] = cluster.exec_info()?;
        }
        let request =
            json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec});
        let output = Command::new(&self.command)
            .args(&self.args)
            .envs(self.env.iter().map(|variable| (&variable.name, &variable.value)))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| self.not_started(&error))?;
        if !output.status.success() {
            return Err(self.error(format!("failed ({}): sign in again", output.status)));
        }
        let credential = serde_saphyr::from_slice::<serde_json::Value>(&output.stdout).ok();
        match credential.map(|value| decode(value.to_string().as_bytes())) {
            Some(Ok(ExecCredential { status })) => Ok(status),
            _ => Err(self.error("printed no ExecCredential with a status".to_owned())),
        }
    }

    fn not_started(&self, error: &io::Error) -> KubeconfigError {
        if error.kind() != io::ErrorKind::NotFound {
            return self.error(format!("cannot be started: {error}"));
        }
        let hint: Vec<_> = self.install_hint.split_whitespace().collect();
        let remedy = if hint.is_empty() { "install it in PATH".into() } else { hint.join(" ") };
        self.error(format!("is not installed: {}", remedy.trim_end_matches('.')))
    }

    fn error(&self, cause: String) -> KubeconfigError {
        KubeconfigError::Plugin { command: self.command.display().to_string(), cause }
    }
}
