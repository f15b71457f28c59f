//! The binary without a subcommand: the controller, or a probe of it.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use clap::Args;

use super::{
    flags::{CapacityFlags, ClusterFlags, RARE},
    values,
};
use crate::{
    client::Caller,
    daemon::{self, Config, WebhookConfig},
    telemetry::{FATAL, LogFormat, LogLevel, Marker, start_log},
};
use autofission_core::model::{Key, Name};

#[derive(Debug, Args)]
#[command(next_help_heading = "Reconciling")]
pub struct ControllerFlags {
    /// Write every difference once, and exit
    #[arg(long)]
    once: bool,
    /// Change and refuse nothing: log what would be written, and let the webhooks only warn
    #[arg(long, value_parser = values::switch)]
    pub dry_run: bool,
    /// Between full passes, and between lists of a kind that may not be watched
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = values::positive_seconds, help_heading = RARE)]
    interval_seconds: Duration,
    /// How long another Pod must need the room before a ceiling falls below the running replicas
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = values::seconds, help_heading = RARE)]
    yield_seconds: Duration,
    /// Between minor writes to one Function; 0 writes each at once
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = values::seconds, help_heading = RARE)]
    settle_seconds: Duration,
    /// The age at which the view of the cluster, or a marker file, is stale
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = values::positive_seconds, help_heading = RARE)]
    max_age_seconds: Duration,
    /// Reconcile only while holding a Lease
    #[arg(long, value_parser = values::switch)]
    pub leader_elect: bool,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = "autofission", value_parser = values::name, help_heading = RARE)]
    pub lease_name: Name,
    /// The Lease's namespace [default: the Pod's, or the context's]
    #[arg(long, value_name = "NAME", value_parser = values::name, help_heading = RARE)]
    pub lease_namespace: Option<Name>,

    /// A PEM certificate chain. With it, the webhook listens
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file", help_heading = "Webhook")]
    pub tls_cert_file: Option<PathBuf>,
    /// Its key, in PKCS1, SEC1 or PKCS8
    #[arg(long, value_name = "FILE", requires = "tls_cert_file", help_heading = "Webhook")]
    tls_private_key_file: Option<PathBuf>,
    /// Where the webhook listens
    #[arg(long, value_name = "ADDRESS", default_value = "[::]:10250", value_parser = values::address, help_heading = "Webhook")]
    webhook_address: SocketAddr,
    /// How long reviews are still answered after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = values::seconds, help_heading = RARE)]
    shutdown_delay_seconds: Duration,

    /// Serve /metrics, /healthz and /readyz there, in plain HTTP
    #[arg(long, value_name = "ADDRESS", value_parser = values::address, help_heading = "Observing")]
    metrics_address: Option<SocketAddr>,
    /// The least severe messages to log
    #[arg(long, value_name = "LEVEL", default_value = "INFO", help_heading = "Observing")]
    log_level: LogLevel,
    /// The form of the log, on standard error
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true,
        help_heading = "Observing"
    )]
    log_format: LogFormat,
    /// Where the marker files go [default: autofission, in the temporary directory]
    #[arg(long, value_name = "DIRECTORY", help_heading = RARE)]
    state_directory: Option<PathBuf>,
    /// Exit 0 if the readiness or the liveness marker is fresh, and else 1
    #[arg(long, value_name = "KIND", hide_possible_values = true, help_heading = RARE)]
    probe: Option<Marker>,
}

impl ControllerFlags {
    pub async fn run(self, cluster: &ClusterFlags, capacity: CapacityFlags) -> ExitCode {
        let state_directory =
            self.state_directory.unwrap_or_else(|| std::env::temp_dir().join("autofission"));
        if let Some(marker) = self.probe {
            let fresh = marker.is_fresh(&state_directory, self.max_age_seconds);
            return if fresh { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        start_log(self.log_level, self.log_format);
        let tls_files = self.tls_cert_file.zip(self.tls_private_key_file);
        let config = Config {
            connection: cluster.connection(Caller::Controller),
            write_to_is_auto: capacity.write_to_is_auto(),
            settings: Arc::new(capacity.settings()),
            interval: self.interval_seconds,
            max_age: self.max_age_seconds,
            yield_after: self.yield_seconds,
            settle: self.settle_seconds,
            once: self.once,
            dry_run: self.dry_run,
            state_directory,
            webhook: tls_files.map(|(certificate, key)| WebhookConfig {
                address: self.webhook_address,
                certificate,
                key,
                shutdown_delay: self.shutdown_delay_seconds,
            }),
            metrics_address: self.metrics_address,
            lease: (self.leader_elect)
                .then(|| Key::new(&self.lease_namespace.unwrap_or_default(), &self.lease_name)),
        };
        match daemon::run(&config).await {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(error) => {
                tracing::error!(target: FATAL, "{error}");
                if error.is_configuration() { 2 } else { 1 }.into()
            }
        }
    }
}
