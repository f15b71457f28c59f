//! A cluster's entry: its address, whom to trust, and the proxy.

use std::{
    env,
    net::IpAddr,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{error::KubeconfigError, source};

const AUTHORITY: &str = "certificate-authority";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    server: String,
    tls_server_name: String,
    insecure_skip_tls_verify: bool,
    certificate_authority: PathBuf,
    certificate_authority_data: String,
    proxy_url: String,
    disable_compression: bool,
    extensions: Vec<Value>,
}

impl Cluster {
    pub(super) fn resolve_paths(&mut self, directory: &Path) {
        source::resolve(&mut self.certificate_authority, directory);
    }

    pub fn config(&self) -> Result<kube::Config, KubeconfigError> {
        let root_cert = self.roots()?;
        let is_for_tls = root_cert.is_some() || self.insecure_skip_tls_verify;
        let mut config = kube::Config::new(self.url(if is_for_tls { "https" } else { "http" })?);
        config.root_cert = root_cert;
        config.accept_invalid_certs = self.insecure_skip_tls_verify;
        config.disable_compression = self.disable_compression;
        config.tls_server_name = Some(self.tls_server_name.clone()).filter(|name| !name.is_empty());
        Ok(config)
    }

    /// Where plain HTTP was only a guess, no credentials are sent.
    pub fn has_scheme(&self) -> bool {
        self.server.contains("://")
    }

    fn url(&self, default_scheme: &str) -> Result<Uri, KubeconfigError> {
        let server = self.server.trim();
        let url = if self.has_scheme() { server } else { &format!("{default_scheme}://{server}") };
        let url: Uri = url.parse().map_err(|_| KubeconfigError::Server)?;
        let has_host = url.host().is_some_and(|host| !host.is_empty());
        let is_http = matches!(url.scheme_str(), Some("http" | "https"));
        if has_host && is_http { Ok(url) } else { Err(KubeconfigError::Server) }
    }

    fn authority(&self) -> Result<Vec<u8>, KubeconfigError> {
        source::read(AUTHORITY, &self.certificate_authority_data, &self.certificate_authority)
    }

    /// `None` trusts the system's roots. Whatever else a bundle holds is passed over.
    fn roots(&self) -> Result<Option<Vec<Vec<u8>>>, KubeconfigError> {
        let pem = self.authority()?;
        if pem.is_empty() {
            return Ok(None);
        }
        let mut roots = Vec::new();
        for certificate in CertificateDer::pem_slice_iter(&pem).flatten() {
            if RootCertStore::empty().add(certificate.clone()).is_ok() {
                roots.push(certificate.to_vec());
            }
        }
        if roots.is_empty() {
            Err(KubeconfigError::NoCertificate(AUTHORITY))
        } else {
            Ok(Some(roots))
        }
    }

    /// The entry's own proxy is always used, and the environment's by Go's rules.
    pub fn proxy(&self, url: &Uri) -> Result<Option<Intercept>, KubeconfigError> {
        if !self.proxy_url.is_empty() {
            return parse_proxy("proxy-url", &self.proxy_url, url).map(Some);
        }
        let name = if url.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let proxy = variable(name);
        if proxy.is_empty() || is_exempt(url, &variable("NO_PROXY")) {
            return Ok(None);
        }
        parse_proxy(name, &proxy, url).map(Some)
    }

    /// What a credential plugin is told under `provideClusterInfo`.
    pub(super) fn exec_info(&self) -> Result<Value, KubeconfigError> {
        let mut extensions = self.extensions.iter();
        let extension = extensions.find(|each| each["name"] == "client.authentication.k8s.io/exec");
        Ok(json!({
            "server": self.server,
            "tls-server-name": self.tls_server_name,
            "insecure-skip-tls-verify": self.insecure_skip_tls_verify,
            "certificate-authority-data": BASE64_STANDARD.encode(self.authority()?),
            "proxy-url": self.proxy_url,
            "disable-compression": self.disable_compression,
            "config": extension.map(|named| &named["extension"]),
        }))
    }
}

fn variable(name: &str) -> String {
    let read = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    read(name).or_else(|| read(&name.to_lowercase())).unwrap_or_default()
}

fn parse_proxy(source: &'static str, proxy: &str, url: &Uri) -> Result<Intercept, KubeconfigError> {
    let proxy = Matcher::builder().all(proxy).build().intercept(url);
    let is_supported =
        |proxy: &Intercept| !matches!(proxy.uri().scheme_str(), Some("socks4" | "socks4a"));
    proxy.filter(is_supported).ok_or(KubeconfigError::Proxy(source))
}

fn is_exempt(url: &Uri, no_proxy: &str) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return true;
    }
    // The matcher knows neither ports nor wildcards.
    let default_port = if url.scheme_str() == Some("https") { 443 } else { 80 };
    let port = format!(":{}", url.port_u16().unwrap_or(default_port));
    let mut hosts = Vec::new();
    for entry in no_proxy.split(',').map(str::trim) {
        if entry == "*" {
            return true;
        }
        let host = entry.strip_suffix(&port).unwrap_or(entry);
        hosts.push(host.trim_start_matches('*').trim_matches(['[', ']']));
    }
    Matcher::builder().all("proxy").no(hosts.join(",")).build().intercept(url).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, expected) in [
            ("localhost:6443", "", true),
            ("127.0.0.2:6443", "", true),
            ("[::1]:6443", "", true),
            ("api.example.test", "", false),
            ("api.example.test", "other.test,", false),
            ("api.example.test", "other.test, example.test,", true),
            ("api.example.test", "*.example.test", true),
            ("api.example.test", "api.example.test:443", true),
            ("api.example.test:6443", "api.example.test:443", false),
            ("192.0.2.7:6443", "192.0.2.0/24", true),
            ("192.0.2.7:6443", "*", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
        ] {
            let url = format!("https://{server}").parse().unwrap();
            assert_eq!(is_exempt(&url, no_proxy), expected, "{server} under '{no_proxy}'");
        }
    }
}
