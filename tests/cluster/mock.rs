//! A plain HTTP server on loopback, for answers that no real server gives on demand.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// Answers each GET by its path, until the test binary ends.
    pub fn serve(answer: impl Fn(&str) -> (u16, Vec<u8>) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let target = head.first().and_then(|line| line.split([' ', '?']).nth(1));
                let Some(path) = target else { continue };
                seen.lock().push(path.to_owned());
                let (status, body) = answer(path);
                let length = body.len();
                let head = format!(
                    "HTTP/1.1 {status} \r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        Self { url, requests }
    }

    pub fn requests_for(&self, path: &str) -> usize {
        self.requests.lock().iter().filter(|seen| *seen == path).count()
    }
}

/// A kubeconfig for a server that needs no credentials.
pub fn kubeconfig(server: &str) -> std::path::PathBuf {
    let config = serde_json::json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "mock", "cluster": {"server": server}}],
        "users": [{"name": "mock", "user": {}}],
        "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
        "current-context": "mock",
    });
    let path = test_support::scratch("mock").join("kubeconfig");
    std::fs::write(&path, config.to_string()).unwrap();
    path
}
