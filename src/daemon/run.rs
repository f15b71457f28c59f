//! Wires the watchers, the servers and the reconciler together, and stops them in order.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::Router;
use futures::future::{OptionFuture, try_join_all};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::{config::Config, error::Error, function_versions, signals::StopSignals};
use crate::{
    client::{Api, Store, Watcher, list_all},
    controller::{
        self, Confirmer, Elector, HpaCorrector, Keeper, Leadership, Pass, Passes, Reconciler,
        Schedule, Writer,
    },
    server::{Certificate, Phase, Phases, PodWebhook, Server, Webhook, listen},
    telemetry::{FATAL, Gauges, LogOnce, Marker, Markers, Metrics, Readiness, health_routes},
};
use autofission_core::{decide::Decisions, model::Key, plan::WriteTo, reclaim::UndoneCut};

const WEBHOOK_CONNECTIONS: usize = 512;
/// Fewer, since each may hold a whole page of metrics.
const METRICS_CONNECTIONS: usize = 32;
const METERING_PERIOD: Duration = Duration::from_secs(5);

/// Returns whether all went well.
pub async fn run(config: &Config) -> Result<bool, Error> {
    // A process that lost a task would stay Ready and do nothing.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(target: FATAL, "stopping, because a task {panic}");
        std::process::exit(1);
    }));
    let mut stop = StopSignals::new()?;
    let directory = &config.state_directory;
    let reset_markers =
        || Markers::reset(directory).map_err(|e| Error::State(directory.clone(), e));
    let mut markers = reset_markers()?;
    let api = config.connection.open().await?;
    let metrics = Metrics::new();
    let opt_in = config.settings.opt_in.clone();
    let writer = Writer::new(api.clone(), opt_in, metrics.clone(), config.dry_run);
    if !config.once {
        let mut config = config.clone();
        while let Some(write_to) =
            Box::pin(serve(&config, &api, &writer, metrics.clone(), markers, &mut stop)).await?
        {
            tracing::info!(
                "starting again, with ceilings going to each {write_to:?} as this Fission needs"
            );
            config = config.writing_to(write_to);
            markers = reset_markers()?;
        }
        return Ok(true);
    }
    let pass = async {
        let ledger = list_all(&api, &config.settings.fission_namespace).await?;
        let ask =
            || async { function_versions::write_to(config, &api, &mut LogOnce::default()).await };
        let write_to = match api.retrying(ask).await {
            Err(error) if error.is_transient() => {
                return Err(api.failure("get", "Fission's API", error).into());
            }
            answer => answer.unwrap_or(config.settings.write_to),
        };
        let decisions =
            Decisions::at_once(ledger.snapshot(None), &config.writing_to(write_to).settings);
        let clean = controller::once(&api, &decisions, &writer).await;
        // The process ends next, which frees them far sooner.
        std::mem::forget((ledger, decisions));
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

/// Returns where ceilings are to go from now on, unless it was told to stop.
async fn serve(
    config: &Config,
    api: &Api,
    writer: &Writer,
    metrics: Metrics,
    markers: Markers,
    stop: &mut StopSignals,
) -> Result<Option<WriteTo>, Error> {
    let store = Arc::new(Store::new(config.max_age));
    let (passes, undone_cuts) = start_passes(config, &store, &metrics)?;
    let mut elector = elector(config, api);
    let leadership = elector.as_ref().map(Elector::leadership).unwrap_or_default();

    let (phase, phases) = watch::channel(Phase::Serving);
    let health = health(passes.clone(), phases.clone());
    let mut servers = Vec::new();
    let mut admission = None;
    if let Some(config) = &config.webhook {
        let certificate = Certificate::load(&config.certificate, &config.key)?;
        let webhook =
            Webhook::new(api.clone(), passes.clone(), metrics.clone(), writer.is_dry_run());
        let pod_webhook =
            PodWebhook::new(store.clone(), passes.clone(), metrics.clone(), writer.is_dry_run());
        servers.push(Server {
            tls: Some(certificate.acceptor()?),
            listener: bind(config.address, "--webhook-address")?,
            routes: webhook.routes().merge(pod_webhook.routes()).merge(health.clone()),
            max_connections: WEBHOOK_CONNECTIONS,
        });
        admission = Some(Admission { webhook, certificate });
    }
    if let Some(address) = config.metrics_address {
        let gauges = gauges(passes.clone(), store.clone(), leadership.clone());
        servers.push(Server {
            tls: None,
            listener: bind(address, "--metrics-address")?,
            routes: metrics.clone().routes(gauges, admission.is_some()).merge(health),
            max_connections: METRICS_CONNECTIONS,
        });
    }
    let mut served = start(servers, phases)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), dry_run = config.dry_run, "started");

    let asked = Notify::new();
    // These go on during the shutdown delay, while reviews are still answered.
    let mut background =
        std::pin::pin!(keep_current(config, api, &store, admission.as_ref(), &metrics, &asked));
    let other_mode = function_versions::until_write_to_changes(config, api, || asked.notify_one());
    let election = elector.as_mut().map(|elector| elector.run(passes.clone()));
    let metering = meter_borrowed(passes.clone(), &metrics);
    let correcting = HpaCorrector::new(leadership.clone()).run(passes.clone(), writer);
    let keeper = Keeper::new(api.clone(), store.clone(), leadership.clone());
    let keeping = keeper.run(passes.clone(), writer);
    let reconciler = Reconciler::new(config.settle, leadership, markers, metrics.clone());
    let confirmer = (!config.dry_run).then(|| Confirmer::new(api.clone(), store.clone()));
    let reconciling = reconciler.run(passes, undone_cuts, writer, confirmer.as_ref());
    let result = tokio::select! {
        () = stop.next() => Ok(None),
        write_to = other_mode => Ok(Some(write_to)),
        error = &mut background => Err(error),
        _ = &mut served => Err(Error::Died("a server")),
        () = reconciling => Err(Error::Died("the passes")),
        never = metering => match never {},
        () = correcting => Err(Error::Died("the passes")),
        () = keeping => Err(Error::Died("the passes")),
        Some(never) = OptionFuture::from(election) => match never {},
    };
    phase.send_replace(Phase::Terminating);
    OptionFuture::from(elector.as_ref().map(Elector::release)).await;
    let next = result?;

    tracing::info!("stopping");
    let drained = async {
        let webhook = config.webhook.as_ref().filter(|_| next.is_none());
        tokio::time::sleep(webhook.map_or(Duration::ZERO, |webhook| webhook.shutdown_delay)).await;
        phase.send_replace(Phase::Draining);
        let _ = served.await;
    };
    tokio::select! {
        () = drained => Ok(next),
        () = stop.next() => Ok(None),
        error = background => Err(error),
    }
}

fn start_passes(
    config: &Config,
    store: &Arc<Store>,
    metrics: &Metrics,
) -> io::Result<(Passes, mpsc::UnboundedReceiver<UndoneCut>)> {
    let schedule = Schedule { interval: config.interval, yield_after: config.yield_after };
    let metrics = metrics.clone();
    let record_duration = move |duration| metrics.record_pass(duration);
    let (sender, undone_cuts) = mpsc::unbounded_channel();
    let report_undone = move |cut| {
        // Passes go on for the webhook after the reconciler has stopped.
        let _ = sender.send(cut);
    };
    let passes = Pass::follow(
        store.clone(),
        config.settings.clone(),
        schedule,
        record_duration,
        report_undone,
    )?;
    Ok((passes, undone_cuts))
}

struct Admission {
    webhook: Arc<Webhook>,
    certificate: Arc<Certificate>,
}

/// Keeps the ledger and the certificate current. Returns only if a watch dies.
async fn keep_current(
    config: &Config,
    api: &Api,
    store: &Arc<Store>,
    admission: Option<&Admission>,
    metrics: &Metrics,
    asked_for_versions: &Notify,
) -> Error {
    // Watches, and so readiness and writes, wait until the webhook can recognise own writes.
    let identified = Notify::new();
    let webhook_tasks = async {
        let Some(Admission { webhook, certificate }) = admission else {
            identified.notify_one();
            return std::future::pending().await;
        };
        let identify = webhook.identify(|| identified.notify_one());
        futures::future::join(identify, certificate.keep_current(metrics)).await
    };
    let watchers = async {
        identified.notified().await;
        asked_for_versions.notified().await;
        Watcher::run_all(api, store, &config.settings.fission_namespace, config.interval).await
    };
    tokio::select! {
        ((), never) = webhook_tasks => match never {},
        _ = watchers => Error::Died("a watch"),
    }
}

async fn meter_borrowed(passes: Passes, metrics: &Metrics) -> Infallible {
    loop {
        let start = Instant::now();
        tokio::time::sleep(METERING_PERIOD).await;
        let pass = passes.borrow().clone();
        if pass.health.staleness.is_none() {
            metrics
                .borrowed
                .record(&pass.decisions.cluster.borrowed_and_free().by_namespace, start.elapsed());
        }
    }
}

fn elector(config: &Config, api: &Api) -> Option<Elector> {
    // A dry run that led would keep the real one from writing.
    if config.dry_run {
        return None;
    }
    let lease = config.lease.as_ref()?;
    let namespace = if lease.namespace.is_empty() { api.namespace() } else { &lease.namespace };
    Some(Elector::new(api.clone(), Key::new(namespace, &lease.name)))
}

fn health(passes: Passes, phases: Phases) -> Router {
    health_routes(move || {
        if *phases.borrow() != Phase::Serving {
            Readiness::Stopping
        } else if passes.borrow().is_synced() {
            Readiness::Ready
        } else {
            Readiness::Unsynced
        }
    })
}

fn gauges(passes: Passes, store: Arc<Store>, leadership: Leadership) -> impl Fn() -> Gauges {
    move || {
        let pass = passes.borrow().clone();
        Gauges {
            ledger_age: store.age(),
            ledger_stale: store.health().staleness.is_some(),
            leader: leadership.is_held(),
            reports: pass.decisions.reports.clone(),
            room: pass.decisions.cluster.borrowed_and_free(),
            claim_states: pass.decisions.claims().map(|claim| claim.state).collect(),
            longest_claim_wait: pass.longest_claim_wait,
            preempted_surplus_replicas: store.preempted_surplus_replicas(),
        }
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
