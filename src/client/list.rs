//! Reads all objects of a kind once.

use futures::{StreamExt, stream::FuturesOrdered};
use http::Method;

use super::{Api, ApiError, Failure, Query, api::next_chunk, items::Items};
use autofission_core::ledger::{Kind, Ledger, Metadata, Object};

/// Pages are streamed, so their size costs only the API server memory.
const PAGE: &str = "5000";
/// The object that a batch ends in is parsed twice, so batches should hold many.
const BATCH: usize = 128 << 10;

/// The objects, and the version from which to watch them.
pub async fn list(api: &Api, query: &Query) -> Result<(Vec<Object>, String), ApiError> {
    let (first, mut objects) = (query.with("limit", PAGE), Vec::new());
    let mut place = page(api, &first, &mut objects).await?;
    while !place.r#continue.is_empty() {
        place = page(api, &first.with("continue", &place.r#continue), &mut objects).await?;
    }
    Ok((objects, place.resource_version))
}

/// Of several failures, that of the first kind is given, so that the message never varies.
pub async fn list_all(api: &Api, fission_namespace: &str) -> Result<Ledger, Failure> {
    let queries = Query::all(fission_namespace);
    let read = |query| async move { (query, api.retrying(|| list(api, query)).await) };
    let mut lists: FuturesOrdered<_> = queries.iter().map(read).collect();
    let mut ledger = Ledger::default();
    while let Some((Query { kind, .. }, result)) = lists.next().await {
        match result {
            Ok((objects, _)) => ledger.replace(*kind, objects),
            Err(error) if can_go_without(*kind, &error) => ledger.set_readable(*kind, false),
            Err(error) => return Err(api.failure("list", kind.plural(), error)),
        };
    }
    Ok(ledger)
}

pub(super) fn can_go_without(kind: Kind, error: &ApiError) -> bool {
    !kind.is_essential() && matches!(error.code(), Some(403 | 404))
}

async fn page(api: &Api, query: &Query, objects: &mut Vec<Object>) -> Result<Metadata, ApiError> {
    let mut body = api.open(Method::GET, query.url(), Vec::new()).await?;
    let (mut items, mut buffer) = (Items::new(query.kind), Vec::new());
    let mut wanted = BATCH;
    while let Some(chunk) = next_chunk(&mut body, api.timeout).await? {
        buffer.extend_from_slice(&chunk);
        if buffer.len() >= wanted {
            let used = items.read(&buffer, objects)?;
            buffer.drain(..used);
            wanted = BATCH.max(buffer.len() * 2);
        }
    }
    items.read(&buffer, objects)?;
    if items.is_done() { Ok(items.place) } else { Err(ApiError::Malformed) }
}
