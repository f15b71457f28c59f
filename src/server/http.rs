//! An HTTP/1.1 server with bounded connections and a graceful stop, for the webhook and the metrics.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use axum::{Router, http::header};
use hyper::{server::conn::http1, service::Service};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use parking_lot::Mutex;
use socket2::{Domain, Socket, Type};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::telemetry::LogOnce;

const MAX_HEADER_BYTES: usize = 32 << 10;
/// The kernel would let each client that stops reading hold 4 MiB, and charge it to the container.
const SEND_BUFFER_BYTES: usize = 128 << 10;
/// For the handshake and the first request together.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// For the last answers at a stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it never reuses a connection as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// Still answering, while the Service's endpoints catch up. Clients are asked to reconnect.
    Terminating,
    Draining,
}

pub type Phases = watch::Receiver<Phase>;

pub struct Server {
    pub listener: TcpListener,
    pub tls: Option<TlsAcceptor>,
    pub routes: Router,
    pub max_connections: usize,
}

/// `[::]` takes IPv4 too, and falls back to it where the host has no IPv6.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    match bind(address) {
        Err(error)
            if address.ip() == Ipv6Addr::UNSPECIFIED
                && error.kind() != io::ErrorKind::AddrInUse =>
        {
            bind((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        result => result,
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    Ok(socket.into())
}

#[derive(Clone, Copy)]
struct Activity {
    /// When the connection was accepted, or had its last request.
    last: Instant,
    /// When it is closed unless a request comes.
    deadline: Instant,
}

impl Activity {
    fn now(idle_timeout: Duration) -> Self {
        let last = Instant::now();
        Self { last, deadline: last + idle_timeout }
    }
}

impl Server {
    pub async fn run(self, mut phases: Phases) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let mut tasks = JoinSet::new();
        let mut failure_log = LogOnce::default();
        let mut open: Vec<OpenConnection> = Vec::new();
        loop {
            let accepted = tokio::select! {
                biased;
                () = wait_for_draining(&mut phases) => break,
                Some(_) = tasks.join_next() => continue,
                accepted = listener.accept() => accepted,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    failure_log.warn(format!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            open.retain(|connection| !connection.task.is_finished());
            // Waiting for a free place would let silent clients lock the API server out.
            if open.len() >= self.max_connections {
                close_longest_idle(&mut open);
            }
            let activity = Arc::new(Mutex::new(Activity::now(FIRST_REQUEST_TIMEOUT)));
            let connection = Connection {
                routes: self.routes.clone(),
                phases: phases.clone(),
                activity: activity.clone(),
            };
            let task = tasks.spawn(connection.accept(stream, self.tls.clone()));
            open.push(OpenConnection { activity, task });
        }
        drop(listener);
        let _ = timeout(DRAIN_TIMEOUT, async { while tasks.join_next().await.is_some() {} }).await;
        Ok(())
    }
}

/// The accept loop's handle on a connection's task.
struct OpenConnection {
    activity: Arc<Mutex<Activity>>,
    task: AbortHandle,
}

fn close_longest_idle(open: &mut Vec<OpenConnection>) {
    if let Some(index) = (0..open.len()).min_by_key(|index| open[*index].activity.lock().last) {
        open.swap_remove(index).task.abort();
    }
}

async fn wait_for_draining(phases: &mut Phases) {
    let _ = phases.wait_for(|phase| *phase == Phase::Draining).await;
}

struct Connection {
    routes: Router,
    phases: Phases,
    activity: Arc<Mutex<Activity>>,
}

impl Connection {
    async fn accept(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else { return self.serve(stream).await };
        match timeout(FIRST_REQUEST_TIMEOUT, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.serve(stream).await,
            Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
            Err(_) => {}
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let routes = TowerToHyperService::new(self.routes);
        let mut phases = self.phases.clone();
        let service = hyper::service::service_fn(|request| {
            *self.activity.lock() = Activity::now(IDLE_TIMEOUT);
            let response = routes.call(request);
            let phases = &self.phases;
            async move {
                let Ok(mut response) = response.await;
                if *phases.borrow() != Phase::Serving {
                    let close = header::HeaderValue::from_static("close");
                    response.headers_mut().insert(header::CONNECTION, close);
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut builder = http1::Builder::new();
        builder.max_buf_size(MAX_HEADER_BYTES).header_read_timeout(None);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut closing = false;
        loop {
            let deadline = self.activity.lock().deadline;
            tokio::select! {
                biased;
                _ = &mut connection => return,
                () = sleep_until(deadline) => {
                    // A request that came meanwhile has moved the deadline.
                    if self.activity.lock().deadline == deadline {
                        return;
                    }
                }
                () = wait_for_draining(&mut phases), if !closing => {
                    connection.as_mut().graceful_shutdown();
                    closing = true;
                }
            }
        }
    }
}
