//! The HTTP client: TCP or a proxy's tunnel, TLS, and the headers of every request.

use kube::config::ExecInteractiveMode;
use std::{fs, io::IsTerminal, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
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
use kube::{
    client::{AuthError, ConfigExt},
    config::AuthInfo,
};
use rustls::{
    ClientConfig,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::kubeconfig::KubeconfigError;

/// Opens a stream to the API server. It has TLS of its own only on the way to an HTTPS proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Of kube's layers. Its own stack takes no client certificate of X.509 version 1, nor a password for
/// a SOCKS proxy.
pub fn client(
    mut config: kube::Config,
    proxy: Option<&Intercept>,
) -> Result<kube::Client, KubeconfigError> {
    let user = &mut config.auth_info;
    // kube would keep the newline that ends most token files. The client is made anew each minute.
    if let Some(path) = user.token_file.take() {
        match fs::read_to_string(&path) {
            Ok(token) => user.token = Some(token.trim().into()),
            Err(_) if user.token.is_some() => {}
            Err(error) => return Err(KubeconfigError::Read(path.into(), error)),
        }
    }
    // kube would panic.
    if user.token.as_ref().is_some_and(|token| token.expose_secret().contains(char::is_control)) {
        return Err(KubeconfigError::Token);
    }
    // kube would tell a plugin that it may prompt.
    if let Some(plugin) = user.exec.as_mut().filter(|_| !std::io::stdin().is_terminal()) {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    let certificate = take_certificate(user)?;
    let auth = config.auth_layer().map_err(|error| describe(error, &config.auth_info))?;
    // A plugin that gave a token need not run again, to be asked for a certificate.
    if auth.is_some() {
        config.auth_info.exec = None;
    }
    let mut tls = config.rustls_client_config()?;
    if let Some(certificate) = certificate {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
    }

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
        .option_layer(auth)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// The pair is not compared, because rustls would then refuse a certificate of X.509 version 1.
fn take_certificate(user: &mut AuthInfo) -> Result<Option<CertifiedKey>, KubeconfigError> {
    let read = |data: Option<&str>, file: Option<String>| match (data, file) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map_err(|_| KubeconfigError::Identity),
        (None, Some(file)) => {
            fs::read(&file).map_err(|error| KubeconfigError::Read(file.into(), error))
        }
        (None, None) => Ok(Vec::new()),
    };
    let chain =
        read(user.client_certificate_data.take().as_deref(), user.client_certificate.take())?;
    let key = user.client_key_data.take();
    let key = read(key.as_ref().map(ExposeSecret::expose_secret), user.client_key.take())?;
    if chain.is_empty() {
        return Ok(None);
    }
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&chain).flatten().collect();
    let key =
        PrivateKeyDer::from_pem_slice(&key).ok().and_then(|key| any_supported_type(&key).ok());
    let key = key.filter(|_| !chain.is_empty()).ok_or(KubeconfigError::Identity)?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

/// kube's words for a plugin's failure quote its arguments and its output.
fn describe(error: kube::Error, user: &AuthInfo) -> KubeconfigError {
    let (kube::Error::Auth(cause), Some(plugin)) = (&error, &user.exec) else {
        return error.into();
    };
    let cause = match cause {
        AuthError::AuthExecStart(error) => {
            let hint: Vec<_> = plugin
                .install_hint
                .as_deref()
                .unwrap_or("Install it in PATH")
                .split_whitespace()
                .collect();
            format!("cannot be started: {error}. {}", hint.join(" ").trim_end_matches('.'))
        }
        AuthError::AuthExecRun { out, .. } => format!("failed ({}): sign in again", out.status),
        _ => "printed no ExecCredential with a status".to_owned(),
    };
    KubeconfigError::Plugin { command: plugin.command.clone().unwrap_or_default(), cause }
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
