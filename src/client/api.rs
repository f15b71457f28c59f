//! Requests to the API server, each with a deadline.
//!
//! Bodies are read here and not by the client's typed calls, which log an object that they cannot
//! decode.

use std::{sync::Arc, time::Duration};

use autofission_core::{
    ledger::Kind,
    model::{Key, decode},
};
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::BodyExt;
use kube::{
    client::Body,
    core::{Status, params::GetParams, request::Error as BuildError},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{sleep, timeout};

use super::{
    credentials::Credentials,
    encoding::Encoding,
    error::{ApiError, Failure},
    query::{BuiltRequest, collection},
};

const USER_AGENT: &str = concat!("autofission/", env!("CARGO_PKG_VERSION"));
const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Api {
    pub(super) credentials: Arc<Credentials>,
    pub(super) namespace: Arc<str>,
    /// The host and port, for messages.
    pub(super) server: Arc<str>,
    pub timeout: Duration,
    pub retries: u32,
}

impl Api {
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn failure(&self, verb: &'static str, resource: &'static str, error: ApiError) -> Failure {
        Failure { verb, resource, server: self.server.clone(), error }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        let request = http::Request::get(path).body(Vec::new());
        self.execute(request.map_err(BuildError::BuildRequest)).await
    }

    pub async fn get_object<T: DeserializeOwned>(
        &self,
        kind: Kind,
        key: &Key,
    ) -> Result<T, ApiError> {
        self.execute(collection(kind, &key.namespace).get(&key.name, &GetParams::default())).await
    }

    /// Sends an object as JSON.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        let body = serde_json::to_vec(object).map_err(|_| ApiError::Malformed)?;
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, JSON)
            .body(body);
        self.execute(request.map_err(BuildError::BuildRequest)).await
    }

    /// Sends a request, and decodes the reply.
    pub async fn execute<T: DeserializeOwned>(&self, request: BuiltRequest) -> Result<T, ApiError> {
        let (body, _) = self.stream(request).await?;
        let json = self.read_to_end(body).await?;
        decode(&json).map_err(|_| ApiError::Malformed)
    }

    /// Only for requests that do no harm when they are repeated.
    pub async fn retrying<T, F>(&self, mut request: impl FnMut() -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let mut failures = 0;
        loop {
            match request().await {
                Err(error) if error.is_transient() && failures < self.retries => {
                    sleep(error.backoff(failures)).await;
                    failures += 1;
                }
                result => return result,
            }
        }
    }

    /// Sends a request, and returns the body of a successful reply, unread.
    pub(super) async fn stream(&self, request: BuiltRequest) -> Result<(Body, Encoding), ApiError> {
        let mut request = request.map_err(|error| ApiError::transport(&error))?;
        let headers = request.headers_mut();
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static(JSON));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));

        let reply = with_deadline(self.timeout, self.send_signed_in(request)).await?;
        let encoding = Encoding::of(reply.headers());
        if reply.status().is_success() {
            return Ok((reply.into_body(), encoding));
        }
        let (head, body) = reply.into_parts();
        // A proxy's error page is no Status, and its code alone must do.
        let json = encoding.status_as_json(&self.read_to_end(body).await.unwrap_or_default());
        let status: Status = serde_json::from_slice(&json).unwrap_or_default();
        Err(ApiError::from_status(&status.with_code(head.status.as_u16()), &head.headers))
    }

    /// A request that gets a 401 has had no effect, so even a write may be sent again.
    async fn send_signed_in(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> kube::Result<http::Response<Body>> {
        let used = self.credentials.current().await;
        let reply = used.signed_in.client.send(request.clone().map(Body::from)).await?;
        if reply.status() == StatusCode::UNAUTHORIZED
            && let Some(newer) = self.credentials.replace(&used).await
        {
            return newer.signed_in.client.send(request.map(Body::from)).await;
        }
        Ok(reply)
    }

    async fn read_to_end(&self, body: Body) -> Result<Bytes, ApiError> {
        with_deadline(self.timeout, body.collect_bytes()).await
    }
}

/// `None` at the end of the body.
pub(super) async fn next_chunk(
    body: &mut Body,
    limit: Duration,
) -> Result<Option<Bytes>, ApiError> {
    let frame = with_deadline(limit, async { body.frame().await.transpose() }).await?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn with_deadline<T>(
    limit: Duration,
    operation: impl Future<Output = kube::Result<T>>,
) -> Result<T, ApiError> {
    match timeout(limit, operation).await {
        Ok(result) => result.map_err(|error| ApiError::transport(&error)),
        Err(_) => Err(ApiError::Timeout),
    }
}
