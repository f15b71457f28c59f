//! Finds the cluster and its credentials.

use std::{path::PathBuf, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::Api;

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
        let chosen = self.kubeconfig.is_some() || self.context.is_some();
        let inside = self.in_cluster || (!chosen && is_set("KUBERNETES_SERVICE_HOST"));
        // A parser's further lines quote the file, which holds credentials.
        let fail = |error: &dyn std::error::Error| {
            let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
            match &self.kubeconfig {
                _ if inside => ConnectError::InCluster(cause),
                Some(path) => ConnectError::Kubeconfig { file: path.display().to_string(), cause },
                None => ConnectError::Kubeconfig { file: "the kubeconfig".to_owned(), cause },
            }
        };
        let mut config = if inside {
            Config::incluster().map_err(|error| fail(&error))?
        } else {
            let file =
                self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
            let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
            let config =
                Config::from_custom_kubeconfig(file.map_err(|e| fail(&e))?, &options).await;
            config.map_err(|error| fail(&error))?
        };
        // The client's own retries have no deadline, and would repeat writes.
        config.default_retry = false;
        config.connect_timeout = Some(self.timeout);
        let server = config.cluster_url.authority().map_or("", |authority| authority.as_str());
        let server = server.rsplit('@').next().unwrap_or_default().into();
        let client = Client::try_from(config).map_err(|error| fail(&error))?;
        Ok(Api { client, server, timeout: self.timeout, retries: self.retries })
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
