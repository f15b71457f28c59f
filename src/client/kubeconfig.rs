//! Reads kubeconfigs into kube's types, and evens out where kube is stricter than kubectl.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use http::Uri;
use kube::config::{self, AuthInfo, Kubeconfig};
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use autofission_core::model::decode;

/// No message quotes a credential.
#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0} is not valid YAML: {1}")]
    Parse(PathBuf, String),
    #[error("{1} in {0} is missing or has the wrong type")]
    WrongType(PathBuf, String),
    #[error("the cluster's server is no address: write it as https://HOST:PORT")]
    Server,
    #[error("tls-server-name is neither a DNS name nor an IP address")]
    ServerName,
    #[error("{0} is no proxy's address: write it as http://, https:// or socks5://HOST:PORT")]
    Proxy(&'static str),
    #[error(
        "the client's certificate or key cannot be used. They must be in PEM and not encrypted, with \
         RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519. Or connect through kubectl proxy"
    )]
    Identity,
    #[error("the token has a control character: copy it again")]
    Token,
    #[error("the credential plugin {command} {cause}")]
    Plugin { command: String, cause: String },
    #[error(transparent)]
    Config(#[from] config::KubeconfigError),
    #[error(transparent)]
    Client(#[from] kube::Error),
}

/// Only a file that the user names must exist.
pub fn read(named: Option<&Path>) -> Result<Kubeconfig, KubeconfigError> {
    let mut merged = Kubeconfig::default();
    for path in named.map_or_else(default_paths, |path| vec![path.to_owned()]) {
        let bytes = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => continue,
            Err(error) => return Err(KubeconfigError::Read(path, error)),
        };
        for mut document in parse(&path, &bytes)?.into_iter().filter(Value::is_object) {
            normalize(&mut document, path.parent().unwrap_or(&path));
            let next = decode(document.to_string().as_bytes());
            merged = merged.merge(
                next.map_err(|error| KubeconfigError::WrongType(path.clone(), error.path))?,
            )?;
        }
    }
    Ok(merged)
}

fn default_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Value>, KubeconfigError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
        // Its further lines quote the file.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        KubeconfigError::Parse(path.to_owned(), cause)
    })
}

/// As for kubectl, an empty field is none, base64 may be wrapped, and paths are relative to the file.
fn normalize(value: &mut Value, directory: &Path) {
    for item in value.as_array_mut().into_iter().flatten() {
        normalize(item, directory);
    }
    let Some(fields) = value.as_object_mut() else { return };
    fields.retain(|key, value| {
        !value.is_null() && (value != "" || matches!(&**key, "name" | "value" | "cluster"))
    });
    for (key, value) in fields {
        match (&**key, value) {
            ("command", Value::String(name)) if !name.contains('/') => {}
            (
                "certificate-authority"
                | "client-certificate"
                | "client-key"
                | "tokenFile"
                | "command",
                Value::String(path),
            ) => {
                *path = directory.join(&path).to_string_lossy().into_owned();
            }
            (key, Value::String(data)) if key.ends_with("-data") => {
                data.retain(|c| !c.is_whitespace());
            }
            (_, value) => normalize(value, directory),
        }
    }
}

/// That of the named context or else of the current one, with the cluster's own proxy.
pub fn config(
    mut kubeconfig: Kubeconfig,
    context: Option<String>,
) -> Result<(kube::Config, Option<String>), KubeconfigError> {
    kubeconfig.current_context = context.or(kubeconfig.current_context);
    let context = kubeconfig
        .contexts
        .iter()
        .find(|each| Some(&each.name) == kubeconfig.current_context.as_ref());
    let name = context.and_then(|named| Some(&named.context.as_ref()?.cluster));
    let cluster = kubeconfig.clusters.iter_mut().find(|each| Some(&each.name) == name);
    let Some(cluster) = cluster.and_then(|named| named.cluster.as_mut()) else {
        return Ok((kubeconfig.try_into()?, None));
    };

    let server = cluster.server.as_deref().unwrap_or_default().trim();
    let has_authority =
        cluster.certificate_authority.is_some() || cluster.certificate_authority_data.is_some();
    let is_for_tls = has_authority || cluster.insecure_skip_tls_verify == Some(true);
    let guess = if is_for_tls { "https://" } else { "http://" };
    let guess = if server.contains("://") { "" } else { guess };
    let url: Uri = format!("{guess}{server}").parse().map_err(|_| KubeconfigError::Server)?;
    if url.host().is_none_or(str::is_empty) || !matches!(url.scheme_str(), Some("http" | "https")) {
        return Err(KubeconfigError::Server);
    }
    cluster.server = Some(url.to_string());

    let proxy = cluster.proxy_url.clone();
    let mut config = kube::Config::try_from(kubeconfig)?;
    // Where plain HTTP was only a guess, no credentials are sent.
    if guess == "http://" {
        config.auth_info = AuthInfo::default();
    }
    Ok((config, proxy))
}
