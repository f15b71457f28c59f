//! Why the daemon could not start, or has stopped.

use std::{io, net::SocketAddr, path::PathBuf};

use crate::{
    client::{ConnectError, Failure},
    server::CertificateError,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error("cannot use {0} for marker files: {1}. Choose another --state-directory")]
    State(PathBuf, io::Error),
    #[error("cannot listen on {address}: {error}. Choose another {flag}")]
    Listen { address: SocketAddr, flag: &'static str, error: io::Error },
    #[error(transparent)]
    Read(#[from] Failure),
    #[error("cannot start a thread or a signal handler: {0}")]
    System(#[from] io::Error),
    #[error("stopping, because {0} ended unexpectedly")]
    Died(&'static str),
}

impl Error {
    pub fn is_configuration(&self) -> bool {
        matches!(
            self,
            Self::Connect(_) | Self::Certificate(_) | Self::State(..) | Self::Listen { .. }
        )
    }
}
