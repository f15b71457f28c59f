//! Which proxy a request takes. kube knows no `HTTP_PROXY`, and exempts no loopback address.

use std::{env, net::IpAddr};

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use super::kubeconfig::KubeconfigError;

/// The cluster's `own` proxy is always used, and the environment's by Go's rules.
pub fn choose(own: Option<&str>, url: &Uri) -> Result<Option<Intercept>, KubeconfigError> {
    if let Some(own) = own {
        return parse_proxy("proxy-url", own, url).map(Some);
    }
    let name = if url.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let proxy = variable(name);
    if proxy.is_empty() || is_exempt(url, &variable("NO_PROXY")) {
        return Ok(None);
    }
    parse_proxy(name, &proxy, url).map(Some)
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
