//! What the flags ask of the daemon.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use crate::{client::Connection, controller::Pacing};
use autofission_core::{capacity::Settings, model::Key};

pub struct Config {
    pub connection: Connection,
    pub settings: Arc<Settings>,
    pub interval: Duration,
    pub max_age: Duration,
    pub pacing: Pacing,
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
