//! What the flags ask of the daemon.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use crate::client::Connection;
use autofission_core::{
    model::Key,
    plan::{Settings, WriteTo},
};

#[derive(Clone)]
pub struct Config {
    pub connection: Connection,
    pub settings: Arc<Settings>,
    /// Whether `write_to` is to follow the Fission that is installed.
    pub write_to_is_auto: bool,
    pub interval: Duration,
    pub max_age: Duration,
    /// How long a claim must last before its cut is due.
    pub yield_after: Duration,
    /// The pause between minor writes.
    pub settle: Duration,
    pub once: bool,
    pub dry_run: bool,
    pub state_directory: PathBuf,
    pub webhook: Option<WebhookConfig>,
    pub metrics_address: Option<SocketAddr>,
    /// An empty namespace is the client's own.
    pub lease: Option<Key>,
}

#[derive(Clone)]
pub struct WebhookConfig {
    pub address: SocketAddr,
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub shutdown_delay: Duration,
}

impl Config {
    pub(super) fn writing_to(&self, write_to: WriteTo) -> Self {
        Self {
            settings: Arc::new(Settings { write_to, ..Settings::clone(&self.settings) }),
            ..self.clone()
        }
    }
}
