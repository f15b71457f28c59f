//! Reads a review's body within limits of size, time and memory.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

/// A review holds two objects, and the API server takes each up to 3 MiB.
const MAX_BYTES: usize = 7 << 20;
/// Any number of bodies up to this size are read at once, and only a few larger ones.
const SMALL_BYTES: usize = 64 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

static LARGE_BODIES: Semaphore = Semaphore::const_new(4);

pub struct Received {
    pub bytes: Vec<u8>,
    permit: Option<SemaphorePermit<'static>>,
}

impl Received {
    /// An answer can be as large as its review, so it keeps the review's permit until it is sent.
    pub fn answer(self, text: String) -> Bytes {
        Bytes::from_owner(Self { bytes: text.into_bytes(), permit: self.permit })
    }
}

impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The response to a body that cannot be read.
type Rejection = (StatusCode, &'static str);

pub async fn receive(mut body: Body) -> Result<Received, Rejection> {
    let Ok(result) = timeout(READ_TIMEOUT, read(&mut body)).await else {
        return Err((StatusCode::REQUEST_TIMEOUT, "the body took over 10 s\n"));
    };
    if matches!(result, Err((StatusCode::PAYLOAD_TOO_LARGE, _))) {
        // Closing on unread data would reset the connection before the client sees the answer.
        tokio::spawn(timeout(READ_TIMEOUT, discard(body)));
    }
    result
}

async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}

async fn read(body: &mut Body) -> Result<Received, Rejection> {
    let mut bytes = Vec::new();
    let mut permit = None;
    loop {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let size = bytes.len().saturating_add(announced);
        if size > MAX_BYTES {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, "a review may be at most 7 MiB\n"));
        }
        // A client that only announces a large body takes no permit.
        if bytes.len() > SMALL_BYTES && permit.is_none() {
            permit = LARGE_BODIES.acquire().await.ok();
        }
        if permit.is_some() || size <= SMALL_BYTES {
            bytes.reserve_exact(announced);
        }
        match body.frame().await {
            Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Some(Err(_)) => return Err((StatusCode::BAD_REQUEST, "the body was cut short\n")),
            None => return Ok(Received { bytes, permit }),
        }
    }
}
