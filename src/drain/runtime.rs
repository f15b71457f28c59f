//! The connections to the runtime.

use std::{convert::Infallible, io, net::SocketAddr, time::Duration};

use hyper::{
    Request, Response,
    body::Incoming,
    client::conn::http1::{Builder, SendRequest},
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    sync::Notify,
    time::{Instant, sleep},
};

use super::{MAX_BUFFER_BYTES, MAX_HEADERS};

/// A connection is used again only this soon after its last request began. No runtime closes one
/// that quickly, and beside a slower call a new connection costs nothing.
const REUSE_WITHIN: Duration = Duration::from_millis(50);
/// A router dials again when it is refused, and cannot once the drain has taken its request.
const REDIAL_FOR: Duration = Duration::from_secs(2);
const REDIAL_PERIOD: Duration = Duration::from_millis(20);

pub struct Runtime {
    address: SocketAddr,
    /// The one that was used last is last.
    idle: Mutex<Vec<Connection>>,
    has_idle: Notify,
}

pub struct Connection {
    sender: SendRequest<Incoming>,
    reusable_until: Instant,
}

/// Neither message quotes a request or a response.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to the runtime: {0}")]
    Connect(#[from] io::Error),
    #[error("the runtime gave no answer: {0}")]
    Http(#[from] hyper::Error),
}

impl Runtime {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, idle: Mutex::default(), has_idle: Notify::new() }
    }

    /// Sends the request at most once. Dropping the future or the response's body ends it.
    pub async fn send(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<(Response<Incoming>, Connection), Error> {
        loop {
            let now = Instant::now();
            let idle = self.take_idle(now);
            let is_new = idle.is_none();
            let mut sender = match idle {
                Some(connection) => connection.sender,
                // Boxed, so that a request which needs no new connection does not pay for its size.
                None => Box::pin(self.connect()).await?,
            };
            let connection = |sender| Connection { sender, reusable_until: now + REUSE_WITHIN };
            match sender.try_send_request(request).await {
                Ok(response) => return Ok((response, connection(sender))),
                // hyper hands a request back only if it has written none of it.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if !is_new => request = unsent,
                    _ => return Err(error.into_error().into()),
                },
            }
        }
    }

    /// Takes a connection back after its response.
    pub fn release(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.is_empty() {
            self.has_idle.notify_one();
        }
        idle.push(connection);
    }

    /// A runtime that serves one connection at a time would wait for an idle one for ever.
    pub async fn close_idle_connections(&self) -> Infallible {
        loop {
            if self.idle.lock().is_empty() {
                self.has_idle.notified().await;
            }
            sleep(REUSE_WITHIN).await;
            let now = Instant::now();
            self.idle.lock().retain(|connection| now < connection.reusable_until);
        }
    }

    fn take_idle(&self, now: Instant) -> Option<Connection> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop())
            .find(|connection| now < connection.reusable_until && connection.sender.is_ready())
    }

    async fn connect(&self) -> Result<SendRequest<Incoming>, Error> {
        let stream = self.dial().await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = Builder::new()
            .preserve_header_case(true)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_BUFFER_BYTES)
            .handshake(TokioIo::new(stream))
            .await?;
        // Its errors reach the request that they concern.
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }

    async fn dial(&self) -> io::Result<TcpStream> {
        let deadline = Instant::now() + REDIAL_FOR;
        loop {
            match TcpStream::connect(self.address).await {
                Err(_) if Instant::now() < deadline => sleep(REDIAL_PERIOD).await,
                result => return result,
            }
        }
    }
}
