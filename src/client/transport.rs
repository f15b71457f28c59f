//! The HTTP client: TCP or a proxy's tunnel, TLS, and the headers of every request.

use std::sync::Arc;

use http::{Uri, header::AUTHORIZATION};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Intercept,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::client::ConfigExt;
use rustls::{ClientConfig, pki_types::ServerName, sign::SingleCertAndKey};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::kubeconfig::{Identity, KubeconfigError};

/// Opens a stream to the API server. It has TLS of its own only on the way to an HTTPS proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// kube's own stack takes no client certificate of X.509 version 1.
pub fn client(
    mut config: kube::Config,
    identity: Identity,
    proxy: Option<&Intercept>,
) -> Result<kube::Client, KubeconfigError> {
    let mut tls = config.rustls_client_config()?;
    if let Some(certificate) = identity.certificate {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
    }
    config.headers.extend(identity.authorization.map(|value| (AUTHORIZATION, value)));

    let route = route(proxy, &tls);
    let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = ServerName::try_from(name).map_err(|_| KubeconfigError::ServerName)?;
        connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector.enable_http1().wrap_connector(route));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

fn route(proxy: Option<&Intercept>, tls: &ClientConfig) -> Route {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy else {
        return Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    };
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy.enable_http1().wrap_connector(tcp));
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Route::new(tunnel.map_err(BoxError::from))
}
