//! Finds the cluster and its credentials.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures::FutureExt;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::{api::Api, credentials::Credentials};

#[derive(Debug, Clone)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub in_cluster: bool,
    pub timeout: Duration,
    pub retries: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the Pod's service account: {0}. Outside a cluster, pass --kubeconfig")]
    InCluster(String),
    #[error("cannot use {file}: {cause}. Name a working cluster with --kubeconfig and --context")]
    Kubeconfig { file: String, cause: String },
}

impl Connection {
    pub async fn open(&self) -> Result<Api, ConnectError> {
        let config = self.client_config().await?;
        let url = config.cluster_url.clone();
        let server = host_and_port(&url).into();
        let namespace = config.default_namespace.as_str().into();
        let client = Client::try_from(config).map_err(|error| self.error(&error))?;
        let connection = self.clone();
        let reopen = move || connection.clone().reopen(url.clone()).boxed();
        let credentials = Arc::new(Credentials::new(client, Box::new(reopen)));
        Ok(Api { credentials, namespace, server, timeout: self.timeout, retries: self.retries })
    }

    /// With the credentials as they are now. `None` if the kubeconfig has turned to another cluster.
    async fn reopen(self, url: http::Uri) -> Option<Client> {
        let config = self.client_config().await.ok()?;
        if config.cluster_url != url {
            return None;
        }
        // A credential plugin runs in this call.
        tokio::task::spawn_blocking(|| Client::try_from(config).ok()).await.ok()?
    }

    async fn client_config(&self) -> Result<Config, ConnectError> {
        let mut config = self.load_config().await?;
        // The client's own retries have no deadline, and would repeat writes.
        config.default_retry = false;
        config.connect_timeout = Some(self.timeout);
        Ok(config)
    }

    fn uses_service_account(&self) -> bool {
        let names_cluster = self.kubeconfig.is_some() || self.context.is_some();
        self.in_cluster || (!names_cluster && is_set("KUBERNETES_SERVICE_HOST"))
    }

    async fn load_config(&self) -> Result<Config, ConnectError> {
        if self.uses_service_account() {
            return Config::incluster().map_err(|error| self.error(&error));
        }
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let kubeconfig = kubeconfig.map_err(|error| self.error(&error))?;
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .map_err(|error| self.error(&error))
    }

    fn error(&self, error: &dyn std::error::Error) -> ConnectError {
        // A parser's further lines quote the file, which holds credentials.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        if self.uses_service_account() {
            return ConnectError::InCluster(cause);
        }
        let file = match &self.kubeconfig {
            Some(path) => path.display().to_string(),
            None => "the kubeconfig".to_owned(),
        };
        ConnectError::Kubeconfig { file, cause }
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
