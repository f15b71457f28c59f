//! Keeps one kind current: a list, then a watch, for ever.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use autofission_core::ledger::{Metadata, WatchEvent};
use tokio::{
    task::{JoinError, JoinSet},
    time::sleep,
};

use super::{
    api::{Api, next_chunk},
    error::ApiError,
    list::{can_go_without, is_unserved, list},
    list_decoder::log_skipped,
    query::Query,
    store::Store,
};
use crate::telemetry::LogOnce;

/// A watch from too old a version opens with 200 and then fails. One that lasts this long is real.
const ESTABLISHED_AFTER: Duration = Duration::from_millis(200);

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
        for query in Query::all(fission_namespace) {
            watchers.spawn(Self::new(api.clone(), store.clone(), query, poll_interval).run());
        }
        loop {
            if let Some(Err(error)) = watchers.join_next().await {
                return error;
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
            consecutive_failures: 0,
            failure_log: LogOnce::default(),
        }
    }

    async fn run(mut self) -> Infallible {
        loop {
            let started = Instant::now();
            let needs_list = self.resource_version.is_none();
            if needs_list {
                self.relist().await;
            }
            let Some(resource_version) = self.resource_version.clone() else { continue };
            match self.watch(&resource_version).await {
                Ok(()) => self.polling = false,
                Err(error) if matches!(error.code(), Some(403 | 405)) => {
                    self.resource_version = None;
                    if needs_list {
                        self.wait_for_next_poll(started).await;
                    }
                }
                Err(error) => {
                    // Only a watch that was dropped once is resumed. After a longer gap it would
                    // replay states that have passed, and after a restore of etcd it would stay empty.
                    if self.consecutive_failures > 0 || !matches!(error, ApiError::Transport(_)) {
                        self.resource_version = None;
                    }
                    self.back_off("watch", error).await;
                }
            }
        }
    }

    /// Sets the `resourceVersion` to watch from, or else waits until another list is worth a try.
    async fn relist(&mut self) {
        let kind = self.query.kind;
        let had_essential_kinds = self.store.has_listed_essential_kinds();
        let error = match list(&self.api, &self.query).await {
            Ok((objects, resource_version)) => {
                self.store.apply_list(kind, objects);
                self.resource_version = Some(resource_version);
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

    /// Runs one watch to its end, and notes the `resourceVersion` that it reached.
    async fn watch(&mut self, from_version: &str) -> Result<(), ApiError> {
        // Only the last event's version is needed, so no other is searched for it.
        let mut last_event = Vec::new();
        let result = self.read_events(from_version, &mut last_event).await;
        if !last_event.is_empty() {
            let reached_version = Metadata::of_event(&last_event).resource_version;
            if reached_version.is_empty() {
                return Err(ApiError::Malformed);
            }
            self.resource_version = Some(reached_version);
        }
        result
    }

    /// Leaves the last event that was applied in `last_event`.
    async fn read_events(
        &mut self,
        from_version: &str,
        last_event: &mut Vec<u8>,
    ) -> Result<(), ApiError> {
        let request = self.query.watch_request(from_version, self.watch_timeout);
        let mut body = self.api.stream(request).await?;
        let opened = Instant::now();
        // The server ends the watch at its timeout, so a longer silence is a dead connection.
        let max_silence = self.watch_timeout + self.watch_timeout.min(self.api.timeout);
        let mut buffer = Vec::new();
        let mut established = false;
        loop {
            let limit = if established { max_silence } else { ESTABLISHED_AFTER };
            match next_chunk(&mut body, limit).await {
                Ok(Some(chunk)) => self.apply_lines(&chunk, &mut buffer, last_event)?,
                Ok(None) if opened.elapsed() >= ESTABLISHED_AFTER => return Ok(()),
                Ok(None) => return Err(ApiError::Transport("the watch ended at once".to_owned())),
                Err(ApiError::Timeout) if !established => {
                    self.store.mark_connected(self.query.kind);
                }
                Err(error) => return Err(error),
            }
            if !established {
                established = true;
                self.reset_failures();
            }
        }
    }

    /// Applies each line that `chunk` completes, and leaves the start of the next in `buffer`.
    fn apply_lines(
        &self,
        chunk: &[u8],
        buffer: &mut Vec<u8>,
        last_event: &mut Vec<u8>,
    ) -> Result<(), ApiError> {
        let chunk_start = buffer.len();
        buffer.extend_from_slice(chunk);
        let mut line_start = 0;
        for newline in memchr::memchr_iter(b'\n', chunk) {
            let line_end = chunk_start + newline;
            let line = &buffer[line_start..line_end];
            self.apply_event(line)?;
            line.clone_into(last_event);
            line_start = line_end + 1;
        }
        buffer.drain(..line_start);
        Ok(())
    }

    fn apply_event(&self, line: &[u8]) -> Result<(), ApiError> {
        let event = WatchEvent::read(self.query.kind, line).ok_or(ApiError::Malformed)?;
        match &event {
            WatchEvent::Error(json) => {
                let status = serde_json::from_slice(json).map_err(|_| ApiError::Malformed)?;
                return Err(ApiError::from_status(&status, &http::HeaderMap::new()));
            }
            WatchEvent::Undecodable(kind, key, error) => log_skipped(*kind, key, error),
            _ => {}
        }
        self.store.apply_event(self.query.kind, event);
        Ok(())
    }
}
