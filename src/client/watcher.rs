//! Keeps one kind current: a list, then a watch, for ever.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use http::Method;
use tokio::time::sleep;

use super::{
    Api, ApiError, Query, Store,
    api::{Status, next_chunk},
    items::log_skipped,
    list::{can_go_without, list},
};
use crate::telemetry::LogOnce;
use autofission_core::ledger::{Metadata, WatchEvent};

/// A watch from too old a version opens with 200 and then fails. One that lasts this long is real.
const PROOF: Duration = Duration::from_millis(200);

pub struct Watcher {
    api: Api,
    store: Arc<Store>,
    query: Query,
    /// Between lists, where a watch is forbidden.
    interval: Duration,
    /// Each watch is ended by the server after this long, which tells a quiet one from a dead one.
    span: Duration,
    /// `None` when a list is due.
    version: Option<String>,
    failures: u32,
    trouble: LogOnce,
}

impl Watcher {
    /// Follows every kind.
    pub async fn run_all(
        api: &Api,
        store: &Arc<Store>,
        fission_namespace: &str,
        interval: Duration,
    ) -> tokio::task::JoinError {
        let span = Duration::from_secs((store.max_age().as_secs() / 3).clamp(1, 20));
        let mut feeds = tokio::task::JoinSet::new();
        for query in Query::all(fission_namespace) {
            let (api, store, trouble) = (api.clone(), store.clone(), LogOnce::default());
            let feed =
                Self { api, store, query, interval, span, version: None, failures: 0, trouble };
            feeds.spawn(feed.run());
        }
        loop {
            if let Some(Err(death)) = feeds.join_next().await {
                return death;
            }
        }
    }

    async fn run(mut self) -> Infallible {
        let (kind, mut polling) = (self.query.kind, false);
        loop {
            let (started, listed) = (Instant::now(), self.version.is_none());
            if listed {
                let settled = self.store.has_essentials();
                match list(&self.api, &self.query).await {
                    Ok((objects, version)) => {
                        self.store.hear(kind, |ledger| ledger.replace(kind, objects));
                        self.version = Some(version);
                    }
                    // A starting API server, or a role that is not bound yet, forbids everything.
                    Err(error) if can_go_without(kind, &error) && !settled => {
                        while !self.store.has_essentials() {
                            sleep(Duration::from_millis(50)).await;
                        }
                        continue;
                    }
                    Err(error) if can_go_without(kind, &error) && self.store.go_without(kind) => {
                        let what = kind.description();
                        self.trouble.warn(format!("going on without {what}: {error}"));
                        sleep(self.interval).await;
                        continue;
                    }
                    Err(error) => {
                        self.fail("list", error).await;
                        continue;
                    }
                }
            }
            match self.watch().await {
                Ok(()) => polling = false,
                Err(error) if matches!(error.code(), Some(403 | 405)) => {
                    self.version = None;
                    if listed {
                        self.recover();
                        if !std::mem::replace(&mut polling, true) {
                            tracing::info!("may not watch {}: listing instead", kind.description());
                        }
                        sleep(self.interval.saturating_sub(started.elapsed())).await;
                    }
                }
                Err(error) => {
                    // Only a watch that was dropped once is resumed. After a longer gap it would
                    // replay states that have passed, and after a restore of etcd it would stay empty.
                    if self.failures > 0 || !matches!(error, ApiError::Transport(_)) {
                        self.version = None;
                    }
                    self.fail("watch", error).await;
                }
            }
        }
    }

    async fn fail(&mut self, verb: &'static str, error: ApiError) {
        self.store.lose(self.query.kind);
        let pause = error.backoff(self.failures);
        let failure = self.api.failure(verb, self.query.kind.plural(), error);
        // A watch that ends once is routine, and the list that follows tells of an outage.
        if verb == "list" || self.failures > u32::from(failure.error.code().is_none()) {
            self.trouble.warn(failure.to_string());
        } else {
            tracing::debug!("{failure}");
        }
        self.failures = self.failures.saturating_add(1);
        sleep(pause).await;
    }

    fn recover(&mut self) {
        self.failures = 0;
        if self.trouble.clear() {
            tracing::info!("reading {} again", self.query.kind.description());
        }
    }

    async fn watch(&mut self) -> Result<(), ApiError> {
        // Only the last event's version is needed, so no other is searched for it.
        let mut last = Vec::new();
        let result = self.follow(&mut last).await;
        if !last.is_empty() {
            let version =
                Some(Metadata::of_event(&last).resource_version).filter(|v| !v.is_empty());
            self.version = Some(version.ok_or(ApiError::Malformed)?);
        }
        result
    }

    /// Leaves the last event that was applied in `last`.
    async fn follow(&mut self, last: &mut Vec<u8>) -> Result<(), ApiError> {
        let query = (self.query.with("watch", "true").with("allowWatchBookmarks", "true"))
            .with("timeoutSeconds", &self.span.as_secs().to_string())
            .with("resourceVersion", self.version.as_deref().unwrap_or_default());
        let mut body = self.api.open(Method::GET, query.url(), Vec::new()).await?;
        let (opened, mut buffer, mut proven) = (Instant::now(), Vec::new(), false);
        // The server ends the watch after `span`, so a longer silence is a dead connection.
        let silence = self.span + self.span.min(self.api.timeout);
        loop {
            match next_chunk(&mut body, if proven { silence } else { PROOF }).await {
                Ok(Some(chunk)) => {
                    let (mut start, known) = (0, buffer.len());
                    buffer.extend_from_slice(&chunk);
                    for end in memchr::memchr_iter(b'\n', &chunk).map(|at| known + at) {
                        self.apply(&buffer[start..end])?;
                        buffer[start..end].clone_into(last);
                        start = end + 1;
                    }
                    buffer.drain(..start);
                }
                Ok(None) if opened.elapsed() >= PROOF => return Ok(()),
                Ok(None) => return Err(ApiError::Transport("the watch ended at once".to_owned())),
                Err(ApiError::Timeout) if !proven => self.store.hear(self.query.kind, |_| false),
                Err(error) => return Err(error),
            }
            if !std::mem::replace(&mut proven, true) {
                self.recover();
            }
        }
    }

    fn apply(&self, line: &[u8]) -> Result<(), ApiError> {
        let event = WatchEvent::read(self.query.kind, line).ok_or(ApiError::Malformed)?;
        match &event {
            WatchEvent::Error(json) => {
                let status = serde_json::from_slice::<Status>(json);
                return Err(status.map_or(ApiError::Malformed, |status| status.into_error(None)));
            }
            WatchEvent::Undecodable(kind, key, error) => log_skipped(*kind, key, error),
            _ => {}
        }
        self.store.hear(self.query.kind, |ledger| event.apply(ledger));
        Ok(())
    }
}
