//! Reads all objects of a kind once.

use std::sync::Arc;

use autofission_core::ledger::{Kind, Ledger, Metadata, Object, ProtobufList};
use futures::{FutureExt, StreamExt, stream::FuturesOrdered};
use kube::client::Body;
use tokio::sync::Semaphore;

use super::{
    api::{Api, next_chunk},
    encoding::Encoding,
    error::{ApiError, Failure},
    list_decoder::{ListDecoder, log_skipped},
    query::Query,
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
    let (body, encoding) = api.stream(query.list_request(continue_token)).await?;
    let metadata = if encoding == Encoding::Json {
        let mut list = ListDecoder::new(query.kind);
        read_in_batches(api, body, |bytes| list.decode(bytes, objects)).await?;
        list.is_done().then_some(list.metadata)
    } else {
        let mut list = ProtobufList::new(query.kind);
        let mut take = |item| match item {
            Ok(object) => objects.push(object),
            Err((key, error)) => log_skipped(query.kind, &key, &error),
        };
        read_in_batches(api, body, |bytes| Ok(list.decode(bytes, &mut take))).await?;
        list.is_done().then_some(list.metadata)
    };
    metadata.ok_or(ApiError::Malformed)
}

/// `decode` returns how many bytes it has taken. The others come again, with more.
async fn read_in_batches(
    api: &Api,
    mut body: Body,
    mut decode: impl FnMut(&[u8]) -> Result<usize, ApiError>,
) -> Result<(), ApiError> {
    let mut buffer = Vec::new();
    let mut batch_bytes = BATCH_BYTES;
    while let Some(chunk) = next_chunk(&mut body, api.timeout).await? {
        buffer.extend_from_slice(&chunk);
        if buffer.len() >= batch_bytes {
            let decoded_bytes = decode(&buffer)?;
            buffer.drain(..decoded_bytes);
            // Doubling keeps an object larger than a batch from being parsed at every chunk.
            batch_bytes = BATCH_BYTES.max(buffer.len() * 2);
        }
    }
    decode(&buffer).map(drop)
}
