//! What the flags ask of the daemon.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use crate::client::Connection;
use autofission_core::{model::Key, plan::Settings};

pub struct Config {
    pub connection: Connection,
    pub settings: Arc<Settings>,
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

pub struct WebhookConfig {
    pub address: SocketAddr,
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub shutdown_delay: Duration,
}
