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

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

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
    files: PemFiles,
    current: RwLock<KeyPair>,
}

#[derive(Debug)]
struct PemFiles {
    chain: PathBuf,
    key: PathBuf,
}

#[derive(PartialEq)]
struct PemContents {
    chain: Vec<u8>,
    key: Vec<u8>,
}

#[derive(Debug)]
struct KeyPair {
    key: Arc<CertifiedKey>,
    validity: Validity,
}

#[allow(deprecated, reason = "ring keeps the binary small, and builds without CMake")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

#[derive(Debug, Clone, Copy)]
pub struct Validity {
    pub start: jiff::Timestamp,
    pub expiry: jiff::Timestamp,
}

impl Validity {
    pub fn of(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let validity = certificate.validity();
        let time = |seconds| jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX);
        Some(Self {
            start: time(validity.not_before.timestamp()),
            expiry: time(validity.not_after.timestamp()),
        })
    }
}

impl Certificate {
    pub fn load(chain: &Path, key: &Path) -> Result<Arc<Self>, CertificateError> {
        let files = PemFiles { chain: chain.to_owned(), key: key.to_owned() };
        let current = RwLock::new(files.parse(&files.read()?)?);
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
    pub async fn keep_current(&self, metrics: &Metrics) -> Infallible {
        let mut last_contents = None;
        let mut failure_log = LogOnce::default();
        loop {
            match self.parse_if_changed(&mut last_contents) {
                Ok(Some(pair)) => {
                    tracing::info!(
                        "serving a certificate that expires at {}",
                        pair.validity.expiry
                    );
                    *self.current.write() = pair;
                    failure_log.clear();
                }
                Ok(None) => {}
                Err(error) => {
                    failure_log.warn(format!("keeping the last good certificate: {error}"));
                }
            }
            let validity = self.current.read().validity;
            metrics.certificate_start.set(validity.start.as_second());
            metrics.certificate_expiry.set(validity.expiry.as_second());
            tokio::time::sleep(RELOAD_INTERVAL).await;
        }
    }

    fn parse_if_changed(
        &self,
        last_contents: &mut Option<PemContents>,
    ) -> Result<Option<KeyPair>, CertificateError> {
        let contents = self.files.read()?;
        if last_contents.as_ref() == Some(&contents) {
            return Ok(None);
        }
        let pair = self.files.parse(&contents);
        *last_contents = Some(contents);
        pair.map(Some)
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().key.clone())
    }
}

impl PemFiles {
    fn read(&self) -> Result<PemContents, CertificateError> {
        Ok(PemContents { chain: read_file(&self.chain)?, key: read_file(&self.key)? })
    }

    fn parse(&self, contents: &PemContents) -> Result<KeyPair, CertificateError> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&contents.chain).collect();
        let chain = chain.unwrap_or_default();
        let Some(validity) = chain.first().and_then(|leaf| Validity::of(leaf)) else {
            return Err(CertificateError::Chain(self.chain.clone()));
        };
        let Ok(private_key) = PrivateKeyDer::from_pem_slice(&contents.key) else {
            return Err(CertificateError::Key(self.key.clone()));
        };
        let key = CertifiedKey::from_der(chain, private_key, &provider()).map_err(|error| {
            CertificateError::Pair { chain: self.chain.clone(), key: self.key.clone(), error }
        })?;
        Ok(KeyPair { key: Arc::new(key), validity })
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>, CertificateError> {
    fs::read(path).map_err(|error| CertificateError::Read(path.to_owned(), error))
}
