//! Finds the cluster and its credentials.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::FutureExt;
use hyper_util::client::proxy::matcher::Intercept;
use kube::{Config, config::Kubeconfig};

use super::{
    api::Api,
    credentials::{Credentials, SignedIn},
    kubeconfig::{self, KubeconfigError},
    proxy, transport,
};

/// As in client-go. The kubelet replaces a token long before it expires.
const TOKEN_FILE_PERIOD: Duration = Duration::from_mins(1);

#[derive(Debug, Clone)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub in_cluster: bool,
    pub caller: Caller,
    pub timeout: Duration,
    pub retries: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// In a Pod it takes the Pod's account. It is near the API server, which gzip would only burden.
    Controller,
    /// As for kubectl, a kubeconfig beats the Pod's account, and lists are asked for in gzip.
    Subcommand,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the Pod's service account: {0}. Outside a cluster, pass --kubeconfig")]
    InCluster(String),
    #[error("cannot use {file}: {cause}. Name a working cluster with --kubeconfig and --context")]
    Kubeconfig { file: String, cause: String },
}

/// A client, and where it goes.
struct Opened {
    url: http::Uri,
    signed_in: SignedIn,
}

impl Connection {
    pub async fn open(&self) -> Result<Api, ConnectError> {
        let Opened { url, signed_in } = self.clone().open_in_background().await?;
        let server = host_and_port(&url).into();
        let namespace = signed_in.client.default_namespace().into();
        let connection = self.clone();
        let reopen = move || connection.clone().reopen(url.clone()).boxed();
        let credentials = Arc::new(Credentials::new(signed_in, Box::new(reopen)));
        Ok(Api { credentials, namespace, server, timeout: self.timeout, retries: self.retries })
    }

    /// With the credentials as they are now. `None` if the kubeconfig has turned to another cluster.
    async fn reopen(self, url: http::Uri) -> Option<SignedIn> {
        let opened = self.open_in_background().await.ok()?;
        (opened.url == url).then_some(opened.signed_in)
    }

    /// A credential plugin can wait for its user.
    async fn open_in_background(self) -> Result<Opened, ConnectError> {
        let connection = self.clone();
        let task = tokio::task::spawn_blocking(move || connection.open_blocking());
        task.await.map_err(|error| self.error(&error))?
    }

    fn open_blocking(&self) -> Result<Opened, ConnectError> {
        if let Some(kubeconfig) = self.choose_kubeconfig().map_err(|error| self.error(&error))? {
            return self.open_context(kubeconfig).map_err(|error| self.error(&error));
        }
        let config =
            Config::incluster().map_err(|error| ConnectError::InCluster(error.to_string()))?;
        self.sign_in(config, None).map_err(|error| ConnectError::InCluster(error.to_string()))
    }

    /// `None` stands for the Pod's service account.
    fn choose_kubeconfig(&self) -> Result<Option<Kubeconfig>, KubeconfigError> {
        let names_cluster = self.kubeconfig.is_some() || self.context.is_some();
        let may_use_account = !names_cluster && is_set("KUBERNETES_SERVICE_HOST");
        if self.in_cluster || (may_use_account && self.caller == Caller::Controller) {
            return Ok(None);
        }
        let kubeconfig = kubeconfig::read(self.kubeconfig.as_deref())?;
        Ok((!may_use_account || kubeconfig.current_context.is_some()).then_some(kubeconfig))
    }

    fn open_context(&self, kubeconfig: Kubeconfig) -> Result<Opened, KubeconfigError> {
        let (config, own_proxy) = kubeconfig::config(kubeconfig, self.context.clone())?;
        let proxy = proxy::choose(own_proxy.as_deref(), &config.cluster_url)?;
        self.sign_in(config, proxy.as_ref())
    }

    fn sign_in(
        &self,
        mut config: Config,
        proxy: Option<&Intercept>,
    ) -> Result<Opened, KubeconfigError> {
        config.disable_compression |= self.caller == Caller::Controller;
        let url = config.cluster_url.clone();
        let expires =
            config.auth_info.token_file.is_some().then(|| Instant::now() + TOKEN_FILE_PERIOD);
        let client = transport::client(config, proxy)?;
        Ok(Opened { url, signed_in: SignedIn { client, expires } })
    }

    fn error(&self, error: &dyn std::error::Error) -> ConnectError {
        let file = match &self.kubeconfig {
            Some(path) => path.display().to_string(),
            None => "the kubeconfig".to_owned(),
        };
        ConnectError::Kubeconfig { file, cause: error.to_string() }
    }
}

/// Without any `user:password@`.
fn host_and_port(url: &http::Uri) -> &str {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    authority.rsplit('@').next().unwrap_or_default()
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
