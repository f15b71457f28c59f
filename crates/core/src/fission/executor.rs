//! Fission's own settings, read from its executor.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{key_case::with_field_names, layer::PodLayer};
use crate::model::{
    CPU, ConfigMap, Key, MEMORY, Meta, Name, Quantity, Requirements, Resources, decode,
};

/// The name of the executor's Deployment.
pub const EXECUTOR: &str = "executor";
pub const PATCH_CONFIG_MAP: &str = "runtime-podspec-patch";
const TENANCY_MODE: &str = "FISSION_TENANCY_MODE";
const PATCH_KEY: &str = "runtime-podspec-patch.yaml";

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Executor {
    pub key: Key,
    pub image: String,
    variables: BTreeMap<String, String>,
    mounts_patch: bool,
}

/// Explicit flags, which beat the executor.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub function_namespace: Option<Name>,
    pub fetcher_requests: Resources,
}

#[derive(Debug, Clone, Default)]
pub struct FissionSettings {
    pub fetcher: Requirements,
    /// Where the workloads of Functions in `default` run.
    function_namespace: Option<Name>,
    /// Empty when unknown.
    watched_namespaces: Vec<Name>,
    /// Whether namespaces are taken on while Fission runs, so that its variables do not name them.
    pub has_dynamic_tenants: bool,
    pub patch: Option<PodLayer>,
    pub notes: Vec<String>,
}

impl FissionSettings {
    pub fn new(executor: Option<&Executor>, patch: Option<&ConfigMap>, flags: &Overrides) -> Self {
        let mut settings = executor.map_or_else(Self::chart_defaults, Executor::settings);
        settings.fetcher.requests.overlay(&flags.fetcher_requests);
        settings.function_namespace =
            flags.function_namespace.clone().or(settings.function_namespace);
        let mounts_patch = executor.is_none_or(|executor| executor.mounts_patch);
        if mounts_patch && let Some(yaml) = patch.and_then(|map| map.data.get(PATCH_KEY)) {
            settings.read_patch(yaml);
        }
        settings
    }

    fn read_patch(&mut self, yaml: &str) {
        if let Ok(tree) = serde_saphyr::from_str::<serde_json::Value>(yaml)
            && let Ok(patch) = decode(with_field_names(tree).to_string().as_bytes())
        {
            self.patch = patch;
        } else {
            self.notes.push(format!("{PATCH_CONFIG_MAP} holds no valid Pod spec"));
        }
    }

    /// The defaults of Fission's chart.
    fn chart_defaults() -> Self {
        let requests = Resources::from_iter([
            (CPU.clone(), Quantity::from_milli(10)),
            (MEMORY.clone(), Quantity::from_units(16 << 20)),
        ]);
        Self { fetcher: Requirements { requests, ..Requirements::default() }, ..Self::default() }
    }

    pub fn workload_namespace(&self, namespace: &Name) -> Name {
        match &self.function_namespace {
            Some(moved) if *namespace == "default" => moved.clone(),
            _ => namespace.clone(),
        }
    }

    /// Those that Fission watches beside its default one.
    pub fn additional_namespaces(&self) -> impl Iterator<Item = &Name> {
        let default = self.watched_namespaces.first();
        self.watched_namespaces.iter().filter(move |name| Some(*name) != default)
    }

    pub fn ignores(&self, namespace: &Name) -> bool {
        let is_known = !self.watched_namespaces.is_empty() && !self.has_dynamic_tenants;
        is_known && !self.watched_namespaces.contains(namespace)
    }
}

impl Executor {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn resources(&self, cpu_variable: &str, memory_variable: &str) -> Resources {
        let mut resources = Resources::default();
        for (resource, variable) in [(&*CPU, cpu_variable), (&*MEMORY, memory_variable)] {
            if let Some(Ok(quantity)) = self.variable(variable).map(str::parse) {
                resources.set(resource, quantity);
            }
        }
        resources
    }

    fn settings(&self) -> FissionSettings {
        let mut watched_namespaces = Vec::new();
        for variable in ["FISSION_DEFAULT_NAMESPACE", "FISSION_RESOURCE_NAMESPACES"] {
            if let Some(list) = self.variable(variable) {
                watched_namespaces
                    .extend(list.split(',').map(|namespace| Name::from(namespace.trim())));
            }
        }
        FissionSettings {
            fetcher: Requirements {
                claims: Vec::new(),
                requests: self.resources("FETCHER_MINCPU", "FETCHER_MINMEM"),
                limits: self.resources("FETCHER_MAXCPU", "FETCHER_MAXMEM"),
            },
            function_namespace: self.variable("FISSION_FUNCTION_NAMESPACE").map(Name::from),
            watched_namespaces,
            has_dynamic_tenants: self.variable(TENANCY_MODE).is_some_and(|mode| mode != "static"),
            ..FissionSettings::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    image: String,
    env: Vec<NameValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    config_map: NameValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NameValue {
    name: String,
    value: String,
}

impl From<Wire> for Executor {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let PodSpec { containers, volumes } = spec.template.spec;
        // The one named like the Deployment, or else the first.
        let container = containers.into_iter().min_by_key(|container| container.name != EXECUTOR);
        let Container { image, env, .. } = container.unwrap_or_default();
        // The others may hold secrets.
        let wanted = |entry: &NameValue| {
            entry.name.starts_with("FETCHER_M")
                || entry.name.contains("_NAMESPACE")
                || entry.name == TENANCY_MODE
        };
        Self {
            key: metadata.key(),
            image,
            variables: env
                .into_iter()
                .filter(wanted)
                .map(|entry| (entry.name, entry.value))
                .collect(),
            mounts_patch: volumes.iter().any(|volume| volume.config_map.name == PATCH_CONFIG_MAP),
        }
    }
}
