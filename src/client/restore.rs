//! Notices that etcd was restored from a snapshot.
//!
//! Its revision is then below the version that the watches have reached. They stay open, and deliver
//! nothing until the revision has passed that version again.

use std::{convert::Infallible, time::Duration};

use autofission_core::ledger::Kind;
use tokio::time::sleep;

use super::{api::Api, error::ApiError, list::list, query::Query, store::Store};

pub async fn watch_for_restores(api: &Api, store: &Store, queries: &[Query]) -> Infallible {
    let period = (store.max_age() / 6).clamp(Duration::from_millis(500), Duration::from_secs(10));
    let mut pause = period;
    let mut failures = 0;
    loop {
        sleep(pause).await;
        pause = match find_kind_ahead_of_etcd(api, store, queries).await {
            Ok(kind) => {
                if let Some(kind) = kind {
                    tracing::warn!(
                        "the resource version of {} has gone back, as after a restore of etcd: \
                         listing everything again",
                        kind.description()
                    );
                    store.note_restore();
                }
                failures = 0;
                period
            }
            // The watchers tell of an outage. A restore is one, and is easiest to see right after.
            Err(error) => {
                failures += 1;
                if error.is_transient() { error.backoff(failures) } else { period }
            }
        };
    }
}

/// Usually one request, for no object.
async fn find_kind_ahead_of_etcd(
    api: &Api,
    store: &Store,
    queries: &[Query],
) -> Result<Option<Kind>, ApiError> {
    // Taken first, so that none can be newer than a revision that is read afterwards.
    let reached = store.reached_versions();
    if reached.is_empty() {
        return Ok(None);
    }
    let Some(revision) = revision(api, &Query::version_of(Kind::Node)).await? else {
        return Ok(None);
    };
    for query in queries {
        let Some(&version) = reached.get(&query.kind) else { continue };
        // A kind may be kept in an etcd of its own, so only its own revision proves anything.
        if version > revision && is_beyond(api, query, version).await? {
            return Ok(Some(query.kind));
        }
    }
    Ok(None)
}

async fn is_beyond(api: &Api, query: &Query, version: u64) -> Result<bool, ApiError> {
    let revision = revision(api, &query.version_only()).await?;
    Ok(revision.is_some_and(|revision| version > revision))
}

/// An API server that ran through a restore keeps its cache, and would replay from it what the
/// restore has undone.
pub async fn is_cache_ahead_of_etcd(api: &Api, query: &Query) -> Result<bool, ApiError> {
    match revision(api, &query.version_only().cached()).await? {
        Some(cached) => is_beyond(api, query, cached).await,
        None => Ok(false),
    }
}

/// `None` from a server whose versions are no numbers.
async fn revision(api: &Api, query: &Query) -> Result<Option<u64>, ApiError> {
    let (_, version) = list(api, query).await?;
    Ok(version.parse().ok())
}
