//! Keeps one kind current: a list, then a watch, for ever.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    task::{JoinError, JoinSet},
    time::sleep,
};

use super::{
    api::{Api, next_chunk},
    encoding::Encoding,
    error::ApiError,
    list::{can_go_without, is_unserved, list, log_skipped},
    query::Query,
    restore::{is_cache_ahead_of_etcd, watch_for_restores},
    store::{HEARTBEAT, Store},
};
use crate::telemetry::LogOnce;
use autofission_core::ledger::WatchEvent;

/// A watch from too old a version opens with 200 and then fails. One that lasts this long is real.
const ESTABLISHED_AFTER: Duration = Duration::from_millis(200);
/// A resumed watch first replays what it missed. It has caught up at its first lull, or after this.
const MAX_REPLAY: Duration = Duration::from_secs(2);

pub struct Watcher {
    api: Api,
    store: Arc<Store>,
    query: Query,
    /// Between lists, where a watch is forbidden.
    poll_interval: Duration,
    /// Each watch is ended by the server after this long, which tells a quiet one from a dead one.
    watch_timeout: Duration,
    /// `None` when a list is due.
    resource_version: Option<String>,
    /// Whether lists stand in for a forbidden watch.
    polling: bool,
    /// Whether the API server's cache has yet to be compared with etcd, before a watch is opened.
    suspects_cache: bool,
    consecutive_failures: u32,
    failure_log: LogOnce,
}

impl Watcher {
    /// Watches every kind. Returns only if a watcher's task dies.
    pub async fn run_all(
        api: &Api,
        store: &Arc<Store>,
        fission_namespace: &str,
        poll_interval: Duration,
    ) -> JoinError {
        let mut watchers = JoinSet::new();
        let queries = Query::all(fission_namespace);
        for query in queries.clone() {
            watchers.spawn(Self::new(api.clone(), store.clone(), query, poll_interval).run());
        }
        let mut restores = std::pin::pin!(watch_for_restores(api, store, &queries));
        loop {
            store.heartbeat();
            tokio::select! {
                Some(Err(error)) = watchers.join_next() => return error,
                never = &mut restores => match never {},
                () = sleep(HEARTBEAT) => {}
            }
        }
    }

    fn new(api: Api, store: Arc<Store>, query: Query, poll_interval: Duration) -> Self {
        let watch_timeout = Duration::from_secs((store.max_age().as_secs() / 3).clamp(1, 20));
        Self {
            api,
            store,
            query,
            poll_interval,
            watch_timeout,
            resource_version: None,
            polling: false,
            suspects_cache: false,
            consecutive_failures: 0,
            failure_log: LogOnce::default(),
        }
    }

    async fn run(mut self) -> Infallible {
        let store = self.store.clone();
        loop {
            tokio::select! {
                biased;
                () = store.list_requested(self.query.kind) => {
                    self.set_resource_version(None);
                    self.suspects_cache = true;
                }
                () = self.list_and_watch() => {}
            }
        }
    }

    /// Lists if that is due, runs one watch, and waits until the next is worth a try.
    async fn list_and_watch(&mut self) {
        let started = Instant::now();
        // Asked before the list, so that the watch starts from a revision that the cache has passed.
        let may_watch = self.may_use_cache().await;
        let needs_list = self.resource_version.is_none();
        if needs_list {
            self.relist().await;
        }
        let Some(resource_version) = self.resource_version.clone() else { return };
        if !may_watch {
            self.set_resource_version(None);
            self.consecutive_failures = 0;
            sleep(self.poll_interval.saturating_sub(started.elapsed())).await;
            return;
        }
        match self.watch(&resource_version).await {
            Ok(()) => self.polling = false,
            Err(error) if matches!(error.code(), Some(403 | 405)) => {
                self.set_resource_version(None);
                if needs_list {
                    self.wait_for_next_poll(started).await;
                }
            }
            Err(error) => {
                if !self.may_resume_after(&error) {
                    self.set_resource_version(None);
                }
                self.back_off("watch", error).await;
            }
        }
    }

    /// After an outage a list is the quicker and surer way to the present. But a server that
    /// throttles has asked for less work, and a list is far more.
    fn may_resume_after(&self, error: &ApiError) -> bool {
        let dropped_once =
            self.consecutive_failures == 0 && matches!(error, ApiError::Transport(_));
        dropped_once || error.code() == Some(429)
    }

    /// Watches are served from the API server's cache.
    async fn may_use_cache(&mut self) -> bool {
        if !self.suspects_cache {
            return true;
        }
        match is_cache_ahead_of_etcd(&self.api, &self.query).await {
            Ok(false) => self.suspects_cache = false,
            Ok(true) => self.failure_log.warn(format!(
                "the API server's cache of {} is from before a restore of etcd: listing instead \
                 of watching. Restart the API servers",
                self.query.kind.description()
            )),
            // The list that follows tells of it.
            Err(_) => {}
        }
        !self.suspects_cache
    }

    fn set_resource_version(&mut self, version: Option<String>) {
        self.store.set_reached_version(self.query.kind, version.as_deref());
        self.resource_version = version;
    }

    /// Sets the `resourceVersion` to watch from, or else waits until another list is worth a try.
    async fn relist(&mut self) {
        let kind = self.query.kind;
        let had_essential_kinds = self.store.has_listed_essential_kinds();
        let error = match list(&self.api, &self.query).await {
            Ok((objects, resource_version)) => {
                self.store.apply_list(kind, objects);
                self.set_resource_version(Some(resource_version));
                return;
            }
            Err(error) => error,
        };
        let optional = can_go_without(kind, &error);
        if optional && !had_essential_kinds {
            // A starting API server, or a role that is not bound yet, forbids everything.
            while !self.store.has_listed_essential_kinds() {
                sleep(Duration::from_millis(50)).await;
            }
        } else if is_unserved(kind, &error) {
            self.store.mark_unserved(kind);
            sleep(self.poll_interval).await;
        } else if optional && self.store.try_mark_unreadable(kind) {
            self.failure_log.warn(format!("going on without {}: {error}", kind.description()));
            sleep(self.poll_interval).await;
        } else {
            self.back_off("list", error).await;
        }
    }

    async fn wait_for_next_poll(&mut self, last_poll: Instant) {
        self.reset_failures();
        if !self.polling {
            self.polling = true;
            tracing::info!("may not watch {}: listing instead", self.query.kind.description());
        }
        sleep(self.poll_interval.saturating_sub(last_poll.elapsed())).await;
    }

    async fn back_off(&mut self, verb: &'static str, error: ApiError) {
        self.store.mark_disconnected(self.query.kind);
        let pause = error.backoff(self.consecutive_failures);
        // A watch that ends once is routine, and the list that follows tells of an outage.
        let routine_failures = if error.code().is_some() { 1 } else { 2 };
        let routine = verb == "watch" && self.consecutive_failures < routine_failures;
        let failure = self.api.failure(verb, self.query.kind.plural(), error);
        if routine {
            tracing::debug!("{failure}");
        } else {
            self.failure_log.warn(failure.to_string());
        }
        self.consecutive_failures = self.consecutive_failures.saturating_add(1);
        sleep(pause).await;
    }

    fn reset_failures(&mut self) {
        self.consecutive_failures = 0;
        if self.failure_log.clear() {
            tracing::info!("reading {} again", self.query.kind.description());
        }
    }

    /// Runs one watch to its end.
    async fn watch(&mut self, from_version: &str) -> Result<(), ApiError> {
        let kind = self.query.kind;
        let request = self.query.watch_request(from_version, self.watch_timeout);
        let (mut body, encoding) = self.api.stream(request).await?;
        let opened = Instant::now();
        // The server ends the watch at its timeout. One that runs on is dead, or delivers the past.
        let max_duration = self.watch_timeout + self.watch_timeout.min(self.api.timeout);
        let mut buffer = Vec::new();
        let mut caught_up = false;
        let is_resumed = !self.store.is_connected(kind);
        loop {
            let remaining = max_duration.saturating_sub(opened.elapsed());
            let limit = if caught_up { remaining } else { ESTABLISHED_AFTER };
            let chunk = next_chunk(&mut body, limit).await;
            if opened.elapsed() > max_duration {
                return Err(ApiError::Timeout);
            }
            let has_ended = matches!(chunk, Ok(None));
            match chunk {
                Ok(Some(chunk)) => {
                    self.apply_events(encoding, &chunk, &mut buffer)?;
                    if is_resumed && !caught_up && opened.elapsed() < MAX_REPLAY {
                        continue;
                    }
                }
                Ok(None) if opened.elapsed() < ESTABLISHED_AFTER => {
                    return Err(ApiError::Transport("the watch ended at once".to_owned()));
                }
                Ok(None) => {}
                Err(ApiError::Timeout) if !caught_up => {}
                Err(error) => return Err(error),
            }
            self.store.mark_connected(kind);
            if !caught_up {
                caught_up = true;
                self.reset_failures();
            }
            if has_ended {
                return Ok(());
            }
        }
    }

    /// Applies each event that `chunk` completes, and leaves the start of the next in `buffer`.
    fn apply_events(
        &mut self,
        encoding: Encoding,
        chunk: &[u8],
        buffer: &mut Vec<u8>,
    ) -> Result<(), ApiError> {
        let mut searched = buffer.len();
        buffer.extend_from_slice(chunk);
        let mut applied_bytes = 0;
        let mut last_applied = None;
        let mut result = Ok(());
        while let Some((event, length)) = encoding.first_event(&buffer[applied_bytes..], searched) {
            result = self.apply_event(encoding, event);
            if result.is_err() {
                break;
            }
            last_applied = Some(event);
            applied_bytes += length;
            searched = 0;
        }
        // Only the last event's version is needed, so no other is searched for it.
        if let Some(event) = last_applied {
            let version = encoding.metadata_of_event(event).resource_version;
            if version.is_empty() {
                return Err(ApiError::Malformed);
            }
            self.set_resource_version(Some(version));
        }
        buffer.drain(..applied_bytes);
        result
    }

    fn apply_event(&self, encoding: Encoding, event: &[u8]) -> Result<(), ApiError> {
        let event = encoding.read_event(self.query.kind, event).ok_or(ApiError::Malformed)?;
        match &event {
            WatchEvent::Error(json) => {
                let status = serde_json::from_slice(json).map_err(|_| ApiError::Malformed)?;
                return Err(ApiError::from_status(&status, &http::HeaderMap::new()));
            }
            WatchEvent::Undecodable(kind, key, error) => log_skipped(*kind, key, error),
            _ => {}
        }
        self.store.apply_event(event);
        Ok(())
    }
}
