//! Clients that each keep one TLS connection, and send the next review when the last is answered.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use memchr::memmem;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::figures::milliseconds;
use test_support::{Webhook, provider};

/// The time of each good answer in ms, and the number of failures.
pub fn run(
    webhook: &Webhook,
    bodies: &[Value],
    clients: usize,
    length: Duration,
) -> (Vec<f64>, usize) {
    let request = |body: &Value| {
        let body = body.to_string();
        let head = "POST /mutate HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
        format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    };
    let requests: Arc<[String]> = bodies.iter().map(request).collect();
    let connector = connector(&webhook.authority.pem());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let results = runtime.block_on(async {
        let mut streams = Vec::new();
        for _ in 0..clients {
            let stream = TcpStream::connect(("127.0.0.1", webhook.port)).await.unwrap();
            stream.set_nodelay(true).unwrap();
            streams.push(connector.connect("localhost".try_into().unwrap(), stream).await.unwrap());
        }
        let end = Instant::now() + length;
        let each = streams.into_iter().enumerate().map(|(number, stream)| {
            client(BufReader::new(stream), requests.clone(), number * requests.len() / clients, end)
        });
        each.collect::<JoinSet<_>>().join_all().await
    });
    let failed = results.iter().map(|(_, failed)| failed).sum();
    (results.into_iter().flat_map(|(times, _)| times).collect(), failed)
}

fn connector(authority: &str) -> TlsConnector {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.as_bytes()).unwrap()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(provider());
    let config = config.with_safe_default_protocol_versions().unwrap();
    Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into()
}

type Stream = BufReader<TlsStream<TcpStream>>;

async fn client(
    mut stream: Stream,
    requests: Arc<[String]>,
    first: usize,
    end: Instant,
) -> (Vec<f64>, usize) {
    let mut times = Vec::new();
    let mut failed = 0;
    for request in requests.iter().cycle().skip(first).take_while(|_| Instant::now() < end) {
        let started = Instant::now();
        match timeout(Duration::from_secs(5), ask(&mut stream, request)).await {
            Ok(Ok(true)) => times.push(milliseconds(started.elapsed())),
            Ok(Ok(false)) => failed += 1,
            _ => return (times, failed + 1),
        }
    }
    (times, failed)
}

/// Whether the Function was admitted with a patch.
async fn ask(stream: &mut Stream, request: &str) -> io::Result<bool> {
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    let mut head = String::new();
    while stream.read_line(&mut head).await? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stream.read_exact(&mut body).await?;
    let has = |text: &str| memmem::find(&body, text.as_bytes()).is_some();
    Ok(head.starts_with("HTTP/1.1 200") && has(r#""allowed":true"#) && has(r#""patch":"#))
}
