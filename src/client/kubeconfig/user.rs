//! A user's entry, and the credentials that it yields.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use kube::config::{AuthInfo, AuthProviderConfig};
use rustls::{
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use serde::Deserialize;

use super::{cluster::Cluster, error::KubeconfigError, exec::Plugin, source};

/// As in client-go. The kubelet replaces a token long before it expires.
const TOKEN_FILE_PERIOD: Duration = Duration::from_mins(1);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    token: String,
    #[serde(rename = "tokenFile")]
    token_file: PathBuf,
    username: String,
    password: String,
    client_certificate: PathBuf,
    client_certificate_data: String,
    client_key: PathBuf,
    client_key_data: String,
    exec: Option<Plugin>,
    auth_provider: Option<AuthProviderConfig>,
    r#as: String,
    as_uid: String,
    as_groups: Vec<String>,
    as_user_extra: HashMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Identity {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<CertifiedKey>,
    /// When it is to be read again.
    pub expires: Option<Instant>,
}

impl User {
    pub fn with_token_file(token_file: PathBuf) -> Self {
        Self { token_file, ..Self::default() }
    }

    pub(super) fn resolve_paths(&mut self, directory: &Path) {
        for path in [&mut self.token_file, &mut self.client_certificate, &mut self.client_key] {
            source::resolve(path, directory);
        }
        if let Some(plugin) = &mut self.exec {
            plugin.resolve_path(directory);
        }
    }

    /// What is left to kube: impersonation, and the OIDC provider.
    pub fn auth_info(&self) -> AuthInfo {
        let if_set = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        AuthInfo {
            impersonate: if_set(&self.r#as),
            impersonate_uid: if_set(&self.as_uid),
            impersonate_groups: Some(self.as_groups.clone()),
            impersonate_user_extra: Some(self.as_user_extra.clone()),
            auth_provider: self.auth_provider.clone(),
            ..AuthInfo::default()
        }
    }

    /// As in client-go, a plugin runs only if there is no other credential.
    pub fn identity(&self, cluster: &Cluster) -> Result<Identity, KubeconfigError> {
        let (data, file) = (&self.client_certificate_data, &self.client_certificate);
        let chain = source::read("client-certificate", data, file)?;
        let key = source::read("client-key", &self.client_key_data, &self.client_key)?;
        let mut identity = Identity {
            authorization: self.authorization()?,
            certificate: certified_key(&chain, &key)?,
            expires: source::is_set(&self.token_file).then(|| Instant::now() + TOKEN_FILE_PERIOD),
        };
        if let Some(plugin) = &self.exec
            && identity.authorization.is_none()
            && identity.certificate.is_none()
        {
            let issued = plugin.run(cluster)?;
            let (chain, key) = (&issued.client_certificate_data, &issued.client_key_data);
            identity.authorization = header("Bearer", &issued.token)?;
            identity.certificate = certified_key(chain.as_bytes(), key.as_bytes())?;
            identity.expires = issued.expires();
        }
        Ok(identity)
    }

    fn authorization(&self) -> Result<Option<HeaderValue>, KubeconfigError> {
        if self.auth_provider.is_some() {
            return Ok(None);
        }
        if source::is_set(&self.token_file) {
            match fs::read_to_string(&self.token_file) {
                Ok(token) => return header("Bearer", &token),
                Err(_) if !self.token.is_empty() => {}
                Err(error) => return Err(KubeconfigError::Read(self.token_file.clone(), error)),
            }
        }
        if self.token.is_empty() && !self.username.is_empty() {
            let pair = format!("{}:{}", self.username, self.password);
            return header("Basic", &BASE64_STANDARD.encode(pair));
        }
        header("Bearer", &self.token)
    }
}

fn header(scheme: &str, credential: &str) -> Result<Option<HeaderValue>, KubeconfigError> {
    let credential = credential.trim();
    if credential.is_empty() {
        return Ok(None);
    }
    let value = HeaderValue::try_from(format!("{scheme} {credential}"));
    let mut value = value.map_err(|_| KubeconfigError::Token)?;
    value.set_sensitive(true);
    Ok(Some(value))
}

/// The pair is not compared, because rustls would then refuse a certificate of X.509 version 1.
fn certified_key(chain: &[u8], key: &[u8]) -> Result<Option<CertifiedKey>, KubeconfigError> {
    if chain.is_empty() {
        return Ok(None);
    }
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).flatten().collect();
    if chain.is_empty() {
        return Err(KubeconfigError::NoCertificate("client-certificate"));
    }
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| KubeconfigError::NoKey)?;
    let key = any_supported_type(&key).map_err(|_| KubeconfigError::UnsupportedKey)?;
    Ok(Some(CertifiedKey::new(chain, key)))
}
