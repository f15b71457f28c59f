//! The serving certificate, taken up again whenever its files change.

use std::{
    convert::Infallible,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use crate::telemetry::{LogOnce, Metrics};

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot read {0}: {1}. Check the path, or make a pair with autofission certs")]
    Read(PathBuf, std::io::Error),
    #[error("{0} holds no whole PEM certificate: check --tls-cert-file")]
    Chain(PathBuf),
    #[error("{0} holds no unencrypted PKCS1, SEC1 or PKCS8 key: check --tls-private-key-file")]
    Key(PathBuf),
    #[error("cannot serve {chain} with {key}: {error}. They must be one pair")]
    Pair { chain: PathBuf, key: PathBuf, error: rustls::Error },
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}

#[derive(Debug)]
pub struct Certificate {
    files: [PathBuf; 2],
    current: RwLock<Pair>,
}

#[derive(Debug)]
struct Pair {
    key: Arc<CertifiedKey>,
    expiry: jiff::Timestamp,
}

#[allow(deprecated, reason = "ring keeps the binary small, and builds without CMake")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// When a DER certificate expires.
pub fn expiry(der: &[u8]) -> Option<jiff::Timestamp> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    Some(
        jiff::Timestamp::from_second(certificate.validity().not_after.timestamp())
            .unwrap_or(jiff::Timestamp::MAX),
    )
}

impl Certificate {
    pub fn load(chain: &Path, key: &Path) -> Result<Arc<Self>, CertificateError> {
        let files = [chain.to_owned(), key.to_owned()];
        let current = RwLock::new(parse(&files, &read(&files)?)?);
        Ok(Arc::new(Self { files, current }))
    }

    pub fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor, CertificateError> {
        let mut config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        // A resumed session would skip the renewed certificate.
        config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }

    /// Polls the contents, since the kubelet swaps a link and no event reaches the files themselves.
    pub async fn follow(&self, metrics: &Metrics) -> Infallible {
        let (mut seen, mut trouble) = (None, LogOnce::default());
        loop {
            let renewed = read(&self.files).and_then(|contents| {
                let changed = seen.as_ref() != Some(&contents);
                changed.then(|| parse(&self.files, seen.insert(contents))).transpose()
            });
            match renewed {
                Ok(Some(pair)) => {
                    tracing::info!("serving a certificate that expires at {}", pair.expiry);
                    *self.current.write() = pair;
                    trouble.clear();
                }
                Ok(None) => {}
                Err(error) => trouble.warn(format!("keeping the last good certificate: {error}")),
            }
            metrics.certificate_expiry.set(self.current.read().expiry.as_second());
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().key.clone())
    }
}

fn read([chain, key]: &[PathBuf; 2]) -> Result<[Vec<u8>; 2], CertificateError> {
    let read = |path: &PathBuf| fs::read(path).map_err(|e| CertificateError::Read(path.clone(), e));
    Ok([read(chain)?, read(key)?])
}

fn parse([chain, key]: &[PathBuf; 2], contents: &[Vec<u8>; 2]) -> Result<Pair, CertificateError> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&contents[0]).collect();
    let certificates = certificates.unwrap_or_default();
    let expiry = certificates.first().and_then(|leaf| expiry(leaf));
    let expiry = expiry.ok_or_else(|| CertificateError::Chain(chain.clone()))?;
    let private = PrivateKeyDer::from_pem_slice(&contents[1]);
    let private = private.map_err(|_| CertificateError::Key(key.clone()))?;
    let pair = CertifiedKey::from_der(certificates, private, &provider()).map_err(|error| {
        CertificateError::Pair { chain: chain.clone(), key: key.clone(), error }
    })?;
    Ok(Pair { key: Arc::new(pair), expiry })
}
