//! A blocking HTTP client for one server.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::wait::PATIENCE;

/// Keeps its connections alive; clones share them.
#[derive(Clone)]
pub struct Http {
    agent: ureq::Agent,
    pub url: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// The text of each `Warning` header.
    pub warnings: Vec<String>,
    pub text: String,
}

#[allow(deprecated, reason = "loopback tests need no post-quantum key exchange")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Http {
    pub fn plain(port: u16) -> Self {
        Self::new(format!("http://127.0.0.1:{port}"), &[])
    }

    /// Trusts only the certificate in `ca_pem`.
    pub fn tls(url: &str, ca_pem: &str) -> Self {
        Self::new(url.into(), &[Certificate::from_pem(ca_pem.as_bytes()).unwrap()])
    }

    fn new(url: String, roots: &[Certificate<'static>]) -> Self {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider())
            .root_certs(RootCerts::new_with_certs(roots));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .timeout_recv_response(Some(PATIENCE))
            // The API server records it as the field manager.
            .user_agent("test");
        Self { agent: config.build().into(), url, headers: Vec::new() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", format!("Bearer {token}"))
    }

    pub fn accepting(&self, media_type: &str) -> Self {
        self.with_header("accept", media_type.into())
    }

    fn with_header(&self, name: &'static str, value: String) -> Self {
        let mut copy = self.clone();
        copy.headers.retain(|(old, _)| *old != name);
        copy.headers.push((name, value));
        copy
    }

    fn request(&self, method: &str, path: &str) -> http::request::Builder {
        let mut request = http::Request::builder().method(method).uri(self.url.clone() + path);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        request
    }

    /// The body of a GET, as it arrives.
    pub fn stream(&self, path: &str) -> Result<impl BufRead + use<>, ureq::Error> {
        let response = self.agent.run(self.request("GET", path).body(())?)?;
        Ok(BufReader::new(response.into_body().into_reader()))
    }

    /// An error means that no reply came.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<Reply, ureq::Error> {
        let request = self.request(method, path);
        let mut response = if body.is_empty() && method == "GET" {
            self.agent.run(request.body(())?)?
        } else {
            self.agent.run(request.header("content-type", content_type).body(body)?)?
        };
        let warnings = response.headers().get_all("warning").iter();
        let warnings = warnings
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .map(|value| value.trim_start_matches("299 - ").trim_matches('"').to_owned())
            .collect();
        let text = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
        Ok(Reply { status: response.status().as_u16(), warnings, text })
    }

    pub fn get(&self, path: &str) -> Result<Reply, ureq::Error> {
        self.send("GET", path, "", &[])
    }

    pub fn post(&self, path: &str, json: &[u8]) -> Result<Reply, ureq::Error> {
        self.send("POST", path, "application/json", json)
    }

    /// Whether a GET is answered with 200.
    pub fn answers(&self, path: &str) -> bool {
        self.get(path).is_ok_and(|reply| reply.status == 200)
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The body of a reply that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.is_success(), "status {}: {}", self.status, self.text);
        self.json()
    }

    /// The message of a reply that must be a failure.
    #[track_caller]
    pub fn refusal(&self) -> String {
        assert!(!self.is_success(), "accepted, with warnings {:?}: {}", self.warnings, self.text);
        self.json()["message"].as_str().unwrap_or(&self.text).to_owned()
    }
}
