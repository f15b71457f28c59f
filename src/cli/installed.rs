//! The controller that is installed, and the flags that it runs with.

use std::sync::Arc;

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;
use serde_json::Value;

use super::{container_flags::ContainerFlags, flags::CapacityFlags};
use autofission_core::{
    model::{Key, shell_word},
    plan::{Settings, WriteTo},
};

pub struct Installed {
    pub key: Key,
    /// The Helm release.
    pub release: String,
    pub service_account: String,
    pub ready_replicas: u64,
    pub cli: ContainerFlags,
}

impl Installed {
    /// `None` if the Deployment is of something else.
    pub fn of(deployment: &Value) -> Option<Self> {
        let text = |path| deployment.pointer(path).and_then(Value::as_str).unwrap_or_default();
        let spec = PodSpec::deserialize(deployment.pointer("/spec/template/spec")?).ok()?;
        let container =
            spec.containers.into_iter().find(|container| container.name == "autofission")?;
        let name = text("/metadata/name");
        let instance = text("/metadata/labels/app.kubernetes.io~1instance");
        let release = if instance.is_empty() { name } else { instance };
        Some(Self {
            key: Key::new(text("/metadata/namespace"), name),
            release: release.to_owned(),
            service_account: spec.service_account_name.unwrap_or_else(|| "default".to_owned()),
            ready_replicas: deployment["status"]["readyReplicas"].as_u64().unwrap_or(0),
            cli: ContainerFlags::of(&container).ok()?,
        })
    }

    /// The user's flags and variables beat the installed controller's.
    pub fn settings(
        installed: Option<&Self>,
        flags: CapacityFlags,
        has_function_versions: bool,
    ) -> Arc<Settings> {
        let installed_flags = installed.map(|installed| installed.cli.capacity.clone());
        let flags = flags.or(installed_flags.unwrap_or_default());
        if has_function_versions && flags.write_to_is_auto() {
            return Arc::new(Settings { write_to: WriteTo::Hpa, ..flags.settings() });
        }
        Arc::new(flags.settings())
    }

    pub fn warning_of_skipped_flags(&self) -> Option<String> {
        let skipped = &self.cli.skipped;
        let names: Vec<_> = skipped.iter().take(5).map(String::as_str).collect();
        (!names.is_empty()).then(|| {
            format!(
                "of Deployment {}, {} cannot be read and is left at its default. Pass it yourself, or use \
                 the controller's version of this program",
                self.key,
                names.join(", ")
            )
        })
    }

    /// The command that applies the chart again, with these further arguments.
    pub fn upgrade(&self, arguments: &str) -> String {
        let release = shell_word(&self.release);
        let namespace = shell_word(&self.key.namespace);
        let command = "deploy/helm/autofission --reset-then-reuse-values";
        format!("helm upgrade {release} -n {namespace} {command} {arguments}").trim_end().to_owned()
    }

    pub fn kubectl(&self, verb: &str) -> String {
        format!(
            "kubectl {verb} -n {} deployment/{}",
            shell_word(&self.key.namespace),
            shell_word(&self.key.name)
        )
    }
}
