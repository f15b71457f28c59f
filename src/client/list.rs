//! Reads all objects of a kind once.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream::FuturesOrdered};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;

use super::{
    api::{Api, next_chunk},
    encoding::Encoding,
    error::{ApiError, Failure},
    query::Query,
};
use autofission_core::{
    ledger::{Kind, Ledger, Metadata, Object, ProtobufList},
    model::{DecodeError, Key},
};

/// The object that a batch ends in is parsed twice, so batches should hold many.
const BATCH_BYTES: usize = 128 << 10;
/// Each takes a connection. With one for every kind, TLS handshakes were a sixth of a pass's CPU.
const CONCURRENT_LISTS: usize = 4;

/// The objects, and the `resourceVersion` from which to watch them.
pub async fn list(api: &Api, query: &Query) -> Result<(Vec<Object>, String), ApiError> {
    let mut objects = Vec::new();
    let mut page = read_page(api, query, None, &mut objects).await?;
    while !page.r#continue.is_empty() {
        page = read_page(api, query, Some(&page.r#continue), &mut objects).await?;
    }
    Ok((objects, page.resource_version))
}

/// Of several failures, that of the first kind is given, so that the message never varies.
pub async fn list_all(api: &Api, fission_namespace: &str) -> Result<Ledger, Failure> {
    let connections = Arc::new(Semaphore::new(CONCURRENT_LISTS));
    let mut lists = FuturesOrdered::new();
    for query in Query::all(fission_namespace) {
        let api = api.clone();
        let connections = connections.clone();
        let read = async move {
            let _connection = connections.acquire().await;
            (query.kind, api.retrying(|| list(&api, &query)).await)
        };
        // Outside a task, each chunk of a list costs a poll of the sockets: 24,000 for 15,000 Pods.
        // The task ends with its handle.
        let (task, handle) = read.remote_handle();
        tokio::spawn(task);
        lists.push_back(handle);
    }
    let mut ledger = Ledger::default();
    while let Some((kind, result)) = lists.next().await {
        match result {
            Ok((objects, _)) => ledger.replace(kind, objects),
            Err(error) if is_unserved(kind, &error) => false,
            Err(error) if can_go_without(kind, &error) => ledger.set_readable(kind, false),
            Err(error) => return Err(api.failure("list", kind.plural(), error)),
        };
    }
    Ok(ledger)
}

/// Whether the kind is optional, and is forbidden or not served.
pub(super) fn can_go_without(kind: Kind, error: &ApiError) -> bool {
    !kind.is_essential() && matches!(error.code(), Some(403 | 404))
}

/// Whether the cluster is known to have nothing of the kind that matters. A DeviceClass can serve an
/// extended resource only from Kubernetes 1.34, which is also the first to have its version `v1`.
pub(super) fn is_unserved(kind: Kind, error: &ApiError) -> bool {
    kind == Kind::DeviceClass && error.code() == Some(404)
}

async fn read_page(
    api: &Api,
    query: &Query,
    continue_token: Option<&str>,
    objects: &mut Vec<Object>,
) -> Result<Metadata, ApiError> {
    let (mut body, encoding) = api.stream(query.list_request(continue_token)).await?;
    let mut take = |item| match item {
        Ok(object) => objects.push(object),
        Err((key, error)) => log_skipped(query.kind, &key, &error),
    };
    // A page in protobuf is of a large kind, and is decoded as it arrives.
    let mut protobuf = ProtobufList::new(query.kind);
    let mut buffer = Vec::new();
    let mut batch_bytes = BATCH_BYTES;
    while let Some(chunk) = next_chunk(&mut body, api.timeout).await? {
        buffer.extend_from_slice(&chunk);
        if encoding == Encoding::Protobuf && buffer.len() >= batch_bytes {
            let decoded_bytes = protobuf.decode(&buffer, &mut take);
            buffer.drain(..decoded_bytes);
            // Doubling keeps an object larger than a batch from being parsed at every chunk.
            batch_bytes = BATCH_BYTES.max(buffer.len() * 2);
        }
    }
    if encoding == Encoding::Protobuf {
        protobuf.decode(&buffer, &mut take);
        return protobuf.is_done().then_some(protobuf.metadata).ok_or(ApiError::Malformed);
    }
    let page: JsonPage = serde_json::from_slice(&buffer).map_err(|_| ApiError::Malformed)?;
    for json in page.items.iter().flatten().map(|item| item.get().as_bytes()) {
        take(query.kind.decode(json).map_err(|error| (Metadata::of(json).key(), error)));
    }
    Ok(page.metadata)
}

#[derive(Deserialize)]
struct JsonPage<'a> {
    #[serde(default)]
    metadata: Metadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// An object that cannot be decoded is left out, and only its name and the field are logged.
pub fn log_skipped(kind: Kind, key: &Key, error: &DecodeError) {
    tracing::warn!("ignoring {} {key}: {error}", kind.name());
}
