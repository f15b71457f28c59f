//! Accepts callers, and passes each request to the runtime.

use std::{
    convert::Infallible,
    net::SocketAddr,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::future::{self, select};
use http::{HeaderValue, Request, Response, StatusCode, Version, header};
use http_body_util::{Either, Full};
use hyper::{
    body::{Body, Frame, Incoming, SizeHint},
    server::conn::http1,
    service::service_fn,
    upgrade::OnUpgrade,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    MAX_BUFFER_BYTES, MAX_HEADERS,
    activity::{Activity, InFlight},
    headers::remove_hop_by_hop,
    runtime::{Connection, Runtime},
};

/// A Service picks a replica for each connection, so only new connections reach new replicas. The
/// range keeps those that were opened together from closing together.
const CONNECTION_AGE_MILLIS: std::ops::Range<u64> = 4000..6000;
/// After a failed accept, as when no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const WARNING_PERIOD: Duration = Duration::from_secs(10);

struct Proxy {
    runtime: Runtime,
    activity: Arc<Activity>,
    last_warning: Mutex<Option<Instant>>,
}

/// Serves until `stop` completes, and then until the drain is over.
pub async fn serve(listener: TcpListener, runtime: SocketAddr, stop: impl Future<Output = ()>) {
    let proxy = Arc::new(Proxy {
        runtime: Runtime::new(runtime),
        activity: Arc::default(),
        last_warning: Mutex::default(),
    });
    let (over, is_over) = watch::channel(());
    let drain = async {
        stop.await;
        tracing::info!("draining");
        proxy.activity.drain().await;
    };
    tokio::select! {
        never = proxy.accept(listener, is_over) => match never {},
        never = proxy.runtime.close_idle_connections() => match never {},
        () = drain => {}
    }
    // Each connection writes out the end of its last response, and then drops its receiver.
    over.send_replace(());
    over.closed().await;
    tracing::info!("drained");
}

impl Proxy {
    async fn accept(
        self: &Arc<Self>,
        listener: TcpListener,
        is_over: watch::Receiver<()>,
    ) -> Infallible {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    tokio::spawn(self.clone().serve_connection(stream, is_over.clone()));
                }
                Err(error) => {
                    self.warn(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn serve_connection(
        self: Arc<Self>,
        stream: TcpStream,
        mut is_over: watch::Receiver<()>,
    ) {
        let _ = stream.set_nodelay(true);
        let old_at = Instant::now() + Duration::from_millis(fastrand::u64(CONNECTION_AGE_MILLIS));
        let has_request = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_request.store(true, Relaxed);
            self.answer(request, old_at)
        });
        let connection = http1::Builder::new()
            .preserve_header_case(true)
            .auto_date_header(false)
            .header_read_timeout(None)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let (connection, over) = (pin!(connection), pin!(is_over.changed()));
        // Without a request there is no response to finish, and hyper would wait for a slow head.
        if let future::Either::Right((_, mut connection)) = select(connection, over).await
            && has_request.load(Relaxed)
        {
            connection.as_mut().graceful_shutdown();
            // An error is this caller's alone.
            let _ = connection.await;
        }
    }

    async fn answer(
        self: &Arc<Self>,
        mut request: Request<Incoming>,
        old_at: Instant,
    ) -> Result<Response<Either<ResponseBody, Full<Bytes>>>, Infallible> {
        let mut in_flight = self.activity.begin();
        let offers_upgrade = remove_hop_by_hop(request.headers_mut());
        let caller = offers_upgrade.then(|| hyper::upgrade::on(&mut request));
        let (mut response, connection) = match self.runtime.send(request).await {
            Ok(answered) => answered,
            Err(error) => {
                self.warn(format_args!("{error}"));
                return Ok(bad_gateway().map(Either::Right));
            }
        };
        remove_hop_by_hop(response.headers_mut());
        // The caller's connection can be kept although the runtime's cannot.
        *response.version_mut() = Version::HTTP_11;

        if let Some(caller) = caller
            && response.status() == StatusCode::SWITCHING_PROTOCOLS
        {
            tokio::spawn(tunnel(caller, hyper::upgrade::on(&mut response), in_flight));
            return Ok(response.map(|_| Either::Right(Full::default())));
        }
        // Closing an idle connection races with its next request. Saying so beforehand does not.
        if self.activity.is_draining() || Instant::now() >= old_at {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        } else {
            in_flight.leaves_connection_open = true;
        }
        let (proxy, connection) = (self.clone(), Some(connection));
        Ok(response.map(|body| {
            Either::Left(ResponseBody { body, proxy, connection, _request: in_flight })
        }))
    }

    /// A runtime that is down must not fill the node's disk.
    fn warn(&self, message: std::fmt::Arguments) {
        let mut last = self.last_warning.lock();
        if last.is_none_or(|time| time.elapsed() >= WARNING_PERIOD) {
            *last = Some(Instant::now());
            tracing::warn!("{message}");
        }
    }
}

/// It closes the connection, so that the caller's next request may reach another replica.
fn bad_gateway() -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from("autofission-drain: the runtime did not answer\n"));
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}

/// Carries a WebSocket, which is in flight for as long as it is open.
async fn tunnel(caller: OnUpgrade, runtime: OnUpgrade, _request: InFlight) {
    if let Ok((caller, runtime)) = tokio::try_join!(caller, runtime) {
        let (mut caller, mut runtime) = (TokioIo::new(caller), TokioIo::new(runtime));
        let _ = tokio::io::copy_bidirectional(&mut caller, &mut runtime).await;
    }
}

/// The runtime's body. If that breaks off, hyper breaks the caller's connection too.
struct ResponseBody {
    body: Incoming,
    proxy: Arc<Proxy>,
    connection: Option<Connection>,
    _request: InFlight,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.proxy.runtime.release(connection);
        }
    }
}
