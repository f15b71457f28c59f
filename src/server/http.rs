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

const LARGEST_HEAD: usize = 32 << 10;
/// For the handshake and the first request together, and for the last answers at a stop.
const PATIENCE: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it never reuses a connection as it closes.
const IDLE: Duration = Duration::from_mins(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// Still answering, while the Service's endpoints catch up. Clients are asked to reconnect.
    Leaving,
    Draining,
}

pub type Phases = watch::Receiver<Phase>;

pub struct Server {
    pub listener: TcpListener,
    pub tls: Option<TlsAcceptor>,
    pub routes: Router,
    pub most_connections: usize,
}

/// `[::]` takes IPv4 too, and falls back to it where the host has no IPv6.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(1024)?;
        Ok(socket.into())
    };
    bind(address).or_else(|error: io::Error| match error.kind() {
        kind if kind != io::ErrorKind::AddrInUse && address.ip() == Ipv6Addr::UNSPECIFIED => {
            bind((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        _ => Err(error),
    })
}

#[derive(Clone, Copy)]
struct Activity {
    /// When the connection was accepted, or had its last request.
    last: Instant,
    /// When it is closed unless a request comes.
    deadline: Instant,
}

impl Activity {
    fn now(patience: Duration) -> Self {
        let last = Instant::now();
        Self { last, deadline: last + patience }
    }
}

impl Server {
    pub async fn run(self, mut phases: Phases) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let (mut tasks, mut trouble) = (JoinSet::new(), LogOnce::default());
        let mut open: Vec<(Arc<Mutex<Activity>>, AbortHandle)> = Vec::new();
        loop {
            let accepted = tokio::select! {
                biased;
                () = draining(&mut phases) => break,
                Some(_) = tasks.join_next() => continue,
                accepted = listener.accept() => accepted,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    trouble.warn(format!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            open.retain(|(_, task)| !task.is_finished());
            // Waiting for a free place would let silent clients lock the API server out.
            if open.len() >= self.most_connections
                && let Some(quietest) = (0..open.len()).min_by_key(|at| open[*at].0.lock().last)
            {
                open.swap_remove(quietest).1.abort();
            }
            let activity = Arc::new(Mutex::new(Activity::now(PATIENCE)));
            let connection = Connection {
                routes: self.routes.clone(),
                phases: phases.clone(),
                activity: activity.clone(),
            };
            open.push((activity, tasks.spawn(connection.accept(stream, self.tls.clone()))));
        }
        drop(listener);
        let _ = timeout(PATIENCE, async { while tasks.join_next().await.is_some() {} }).await;
        Ok(())
    }
}

async fn draining(phases: &mut Phases) {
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
        match timeout(PATIENCE, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.serve(stream).await,
            Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
            Err(_) => {}
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (routes, mut phases) = (TowerToHyperService::new(self.routes), self.phases.clone());
        let service = hyper::service::service_fn(|request| {
            *self.activity.lock() = Activity::now(IDLE);
            let (response, phases) = (routes.call(request), &self.phases);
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
        builder.max_buf_size(LARGEST_HEAD).header_read_timeout(None);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut closing = false;
        loop {
            let deadline = self.activity.lock().deadline;
            tokio::select! {
                biased;
                _ = &mut connection => return,
                () = sleep_until(deadline) => if self.activity.lock().deadline == deadline { return },
                () = draining(&mut phases), if !closing => {
                    connection.as_mut().graceful_shutdown();
                    closing = true;
                }
            }
        }
    }
}
