//! What can be wrong with a kubeconfig. No message quotes a credential.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0} is not valid YAML: {1}")]
    Parse(PathBuf, String),
    #[error("no context is current")]
    NoCurrentContext,
    #[error("it has no {0} named '{1}'")]
    NoEntry(&'static str, String),
    #[error("{field} of {entry} '{name}' has the wrong type")]
    WrongType { entry: &'static str, name: String, field: String },
    #[error("the cluster's server is no address: write it as https://HOST:PORT")]
    Server,
    #[error("tls-server-name is neither a DNS name nor an IP address")]
    ServerName,
    #[error("{0} is no proxy's address: write it as http://, https:// or socks5://HOST:PORT")]
    Proxy(&'static str),
    #[error("{0}-data is not in base64")]
    Base64(&'static str),
    #[error("{0} holds no certificate in PEM")]
    NoCertificate(&'static str),
    #[error("client-key holds no key in PEM, or an encrypted one")]
    NoKey,
    #[error(
        "the TLS library cannot use the client's key. It takes RSA of 2048 to 4096 bits, ECDSA on \
         P-256 or P-384, and Ed25519: get such a key, or connect through kubectl proxy"
    )]
    UnsupportedKey,
    #[error("the token holds a character that HTTP does not allow")]
    Token,
    #[error("the credential plugin {command} {cause}")]
    Plugin { command: String, cause: String },
    #[error(transparent)]
    Client(#[from] kube::Error),
}
