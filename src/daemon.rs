//! Wires the source, the servers and the reconciler together, and stops them in order.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use futures::future::{OptionFuture, try_join_all};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::{Notify, oneshot, watch},
};

use crate::{
    client::{Api, ConnectError, Connection, Failure, Store, Watcher, list_all},
    controller::{self, Elector, Pacing, Pass, Reconciler, Writer},
    server::{Certificate, CertificateError, Phase, Phases, Server, Webhook, listen},
    telemetry::{FATAL, Gauges, Marker, Markers, Metrics, Readiness},
};
use autofission_core::{
    capacity::{Evaluator, Settings},
    model::Key,
};

const WEBHOOK_CONNECTIONS: usize = 512;
/// Fewer, since each may hold a whole page of metrics.
const METRICS_CONNECTIONS: usize = 32;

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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error("cannot use {0} for marker files: {1}. Choose another --state-directory")]
    State(PathBuf, io::Error),
    #[error("cannot listen on {address}: {error}. Choose another {flag}")]
    Listen { address: SocketAddr, flag: &'static str, error: io::Error },
    #[error(transparent)]
    Read(#[from] Failure),
    #[error("cannot start a thread or a signal handler: {0}")]
    System(#[from] io::Error),
    #[error("stopping, because {0} ended unexpectedly")]
    Died(&'static str),
}

impl Error {
    pub fn is_configuration(&self) -> bool {
        matches!(
            self,
            Self::Connect(_) | Self::Certificate(_) | Self::State(..) | Self::Listen { .. }
        )
    }
}

/// Returns whether all went well.
pub async fn run(config: &Config) -> Result<bool, Error> {
    // A process that lost a task would stay Ready and do nothing.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(target: FATAL, "stopping, because a task {panic}");
        std::process::exit(1);
    }));
    let mut stop = Stop([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    let directory = &config.state_directory;
    let mut markers = Markers::reset(directory).map_err(|e| Error::State(directory.clone(), e))?;
    let (api, metrics) = (config.connection.open().await?, Metrics::new());
    let opt_in = config.settings.opt_in.clone();
    let writer = Writer::new(api.clone(), opt_in, metrics.clone(), config.dry_run);
    if !config.once {
        return serve(config, &api, &writer, metrics, markers, stop).await.map(|()| true);
    }
    let pass = async {
        let ledger = list_all(&api, &config.settings.fission_namespace).await?;
        let evaluator = Evaluator::new(ledger.snapshot(None), &config.settings, None);
        let clean = controller::once(&evaluator, &writer).await;
        // The process ends next, which frees them far sooner.
        std::mem::forget((ledger, evaluator));
        Ok(clean)
    };
    let result = tokio::select! {
        result = pass => result,
        () = stop.next() => return Ok(true),
    };
    markers.touch(Marker::Liveness);
    if matches!(result, Ok(true)) {
        markers.touch(Marker::Readiness);
    }
    result
}

async fn serve(
    config: &Config,
    api: &Api,
    writer: &Writer,
    metrics: Metrics,
    markers: Markers,
    mut stop: Stop,
) -> Result<(), Error> {
    let store = Arc::new(Store::new(config.max_age));
    let recorder = metrics.clone();
    let timed = move |took| recorder.record_pass(took);
    let passes = Pass::follow(store.clone(), config.settings.clone(), config.interval, timed)?;
    // A dry run that led would keep the real one from writing.
    let mut elector = config.lease.as_ref().filter(|_| !config.dry_run).map(|key| {
        let namespace = key.namespace.non_empty().map_or(api.namespace(), |namespace| namespace);
        Elector::new(api.clone(), Key::new(namespace, &key.name))
    });
    let leadership = elector.as_ref().map(Elector::leadership).unwrap_or_default();

    let (phase, phases) = watch::channel(Phase::Serving);
    let health = Readiness { passes: passes.clone(), phases: phases.clone() }.routes();
    let (mut servers, mut webhook, mut certificate) = (Vec::new(), None, None);
    if let Some(config) = &config.webhook {
        let tls =
            certificate.insert(Certificate::load(&config.certificate, &config.key)?).acceptor()?;
        let routes =
            webhook.insert(Webhook::new(api.clone(), passes.clone(), metrics.clone())).routes();
        let listener = bind(config.address, "--webhook-address")?;
        let (tls, routes) = (Some(tls), routes.merge(health.clone()));
        servers.push(Server { listener, tls, routes, most_connections: WEBHOOK_CONNECTIONS });
    }
    if let Some(address) = config.metrics_address {
        let gauges =
            Gauges { passes: passes.clone(), store: store.clone(), leadership: leadership.clone() };
        let routes = metrics.clone().routes(gauges, certificate.is_some()).merge(health);
        let listener = bind(address, "--metrics-address")?;
        servers.push(Server { listener, tls: None, routes, most_connections: METRICS_CONNECTIONS });
    }
    let mut served = start(servers, phases)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), dry_run = config.dry_run, "started");

    // These go on during the shutdown delay, while reviews are still answered.
    let mut background = std::pin::pin!(async {
        let identified = Notify::new();
        let identify = async {
            match &webhook {
                Some(webhook) => webhook.identify(|| identified.notify_one()).await,
                None => identified.notify_one(),
            }
            std::future::pending().await
        };
        let feeds = async {
            identified.notified().await;
            Watcher::run_all(api, &store, &config.settings.fission_namespace, config.interval).await
        };
        tokio::select! {
            never = identify => never,
            _ = feeds => Error::Died("a watch"),
            Some(never) = OptionFuture::from(certificate.as_ref().map(|c| c.follow(&metrics))) => match never {},
        }
    });
    let election = elector.as_mut().map(|elector| elector.run(passes.clone()));
    let result = tokio::select! {
        () = stop.next() => Ok(()),
        error = &mut background => Err(error),
        _ = &mut served => Err(Error::Died("a server")),
        () = Reconciler::new(config.pacing, leadership, markers).run(passes, writer) => Err(Error::Died("the passes")),
        Some(never) = OptionFuture::from(election) => match never {},
    };
    phase.send_replace(Phase::Leaving);
    OptionFuture::from(elector.as_ref().map(Elector::resign)).await;
    result?;

    tracing::info!("stopping");
    let drained = async {
        tokio::time::sleep(config.webhook.as_ref().map_or(Duration::ZERO, |w| w.shutdown_delay))
            .await;
        phase.send_replace(Phase::Draining);
        let _ = served.await;
    };
    tokio::select! {
        () = drained => Ok(()),
        () = stop.next() => Ok(()),
        error = background => Err(error),
    }
}

fn bind(address: SocketAddr, flag: &'static str) -> Result<std::net::TcpListener, Error> {
    let listener = listen(address).map_err(|error| Error::Listen { address, flag, error })?;
    tracing::info!("listening on {} ({flag})", listener.local_addr()?);
    Ok(listener)
}

/// Servers get a thread of their own, so that no review waits for a list to be decoded. The
/// receiver closes when they have ended.
fn start(servers: Vec<Server>, mut phases: Phases) -> io::Result<oneshot::Receiver<()>> {
    let (ended, receiver) = oneshot::channel();
    if servers.is_empty() {
        tokio::spawn(async move {
            let _ = phases.wait_for(|phase| *phase == Phase::Draining).await;
            drop(ended);
        });
        return Ok(receiver);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name("servers".to_owned()).spawn(move || {
        let all = try_join_all(servers.into_iter().map(|server| server.run(phases.clone())));
        if let Err(error) = runtime.block_on(all) {
            tracing::error!("cannot serve: {error}");
        }
        drop(ended);
    })?;
    Ok(receiver)
}

struct Stop([Signal; 2]);

impl Stop {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(test)]
mod tests;
