//! Finds the cluster and its credentials.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures::FutureExt;
use kube::Config;

use super::{
    api::Api,
    credentials::{Credentials, SignedIn},
    kubeconfig::{Cluster, Context, Kubeconfig, KubeconfigError, User},
    transport,
};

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
        let Some(context) = self.choose_context().map_err(|error| self.error(&error))? else {
            return self
                .open_in_cluster()
                .map_err(|error| ConnectError::InCluster(error.to_string()));
        };
        self.open_context(context).map_err(|error| self.error(&error))
    }

    /// `None` stands for the Pod's service account.
    fn choose_context(&self) -> Result<Option<Context>, KubeconfigError> {
        let names_cluster = self.kubeconfig.is_some() || self.context.is_some();
        let may_use_account = !names_cluster && is_set("KUBERNETES_SERVICE_HOST");
        if self.in_cluster || (may_use_account && self.caller == Caller::Controller) {
            return Ok(None);
        }
        let kubeconfig = Kubeconfig::read(self.kubeconfig.as_deref())?;
        if may_use_account && kubeconfig.current_context().is_none() {
            return Ok(None);
        }
        kubeconfig.context(self.context.as_deref()).map(Some)
    }

    fn open_context(&self, context: Context) -> Result<Opened, KubeconfigError> {
        let Context { cluster, mut user, namespace } = context;
        let mut config = cluster.config()?;
        config.default_namespace = namespace;
        if !cluster.has_scheme() && config.cluster_url.scheme_str() == Some("http") {
            user = User::default();
        }
        let proxy = cluster.proxy(&config.cluster_url)?;
        self.sign_in(config, &cluster, &user, proxy.as_ref())
    }

    fn open_in_cluster(&self) -> Result<Opened, Box<dyn std::error::Error>> {
        let config = Config::incluster()?;
        let token_file = config.auth_info.token_file.clone().unwrap_or_default();
        let user = User::with_token_file(token_file.into());
        Ok(self.sign_in(config, &Cluster::default(), &user, None)?)
    }

    fn sign_in(
        &self,
        mut config: Config,
        cluster: &Cluster,
        user: &User,
        proxy: Option<&hyper_util::client::proxy::matcher::Intercept>,
    ) -> Result<Opened, KubeconfigError> {
        config.auth_info = user.auth_info();
        config.disable_compression |= self.caller == Caller::Controller;
        let url = config.cluster_url.clone();
        let identity = user.identity(cluster)?;
        let expires = identity.expires;
        let client = transport::client(config, identity, proxy)?;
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
