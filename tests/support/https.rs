//! A small server for what the API server calls: another product's webhook, or a metrics API.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::Value;

use super::{Authority, provider};

/// Listens on 127.0.0.1 until the process ends, and returns the port. `answer` gets the path and the
/// body, and returns `None` for a 404.
pub fn serve_json(
    authority: &Authority,
    answer: impl Fn(&str, Value) -> Option<Value> + Send + Sync + 'static,
) -> u16 {
    let pair = authority.issue(&["127.0.0.1"]);
    let chain = vec![CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
    let tls = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let tls = Arc::new(tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (tls, answer) = (tls.clone(), answer.clone());
            thread::spawn(move || exchange(stream, tls, &*answer));
        }
    });
    port
}

fn exchange(
    stream: TcpStream,
    tls: Arc<ServerConfig>,
    answer: &dyn Fn(&str, Value) -> Option<Value>,
) -> Option<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).ok()?, stream));
    let lines = stream.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let body = serde_json::from_reader(stream.by_ref().take(length.unwrap_or(0)));
    let (status, body) = match answer(head.first()?.split(' ').nth(1)?, body.unwrap_or_default()) {
        Some(body) => ("200 OK", body.to_string()),
        None => ("404 Not Found", String::new()),
    };
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: application/json");
    let reply = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(reply.as_bytes()).ok()
}
