//! Fission's own settings, read from its executor.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::environment::PodLayer;
use crate::model::{
    CPU, ConfigMap, Key, MEMORY, Meta, Name, Quantity, Requirements, Resources, decode,
};

/// The name of the executor's Deployment.
pub const EXECUTOR: &str = "executor";
pub const PATCH_CONFIG_MAP: &str = "runtime-podspec-patch";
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
    pub patch: Option<PodLayer>,
    pub notes: Vec<String>,
}

impl FissionSettings {
    pub fn new(executor: Option<&Executor>, patch: Option<&ConfigMap>, flags: &Overrides) -> Self {
        let mut settings = executor.map_or_else(Self::assumed, Executor::settings);
        settings.fetcher.requests.overlay(&flags.fetcher_requests);
        settings.function_namespace =
            flags.function_namespace.clone().or(settings.function_namespace);
        let text = patch.and_then(|map| map.data.get(PATCH_KEY));
        if let Some(text) = text.filter(|_| executor.is_none_or(|executor| executor.mounts_patch)) {
            let tree = serde_saphyr::from_str::<serde_json::Value>(text).ok();
            match tree.map(|tree| decode(tree.to_string().as_bytes())) {
                Some(Ok(patch)) => settings.patch = patch,
                _ => settings.notes.push(format!("{PATCH_CONFIG_MAP} holds no valid Pod spec")),
            }
        }
        settings
    }

    /// The defaults of Fission's chart.
    fn assumed() -> Self {
        let requests = Resources::from_iter([
            (CPU.clone(), Quantity::from_milli(10)),
            (MEMORY.clone(), Quantity::from_units(16 << 20)),
        ]);
        Self { fetcher: Requirements { requests, limits: Resources::default() }, ..Self::default() }
    }

    pub fn workload_namespace(&self, namespace: &Name) -> Name {
        let moved = self.function_namespace.as_ref().filter(|_| *namespace == "default");
        moved.unwrap_or(namespace).clone()
    }

    /// Those that Fission watches beside its default one.
    pub fn further_namespaces(&self) -> impl Iterator<Item = &Name> {
        let default = self.watched_namespaces.first();
        self.watched_namespaces.iter().filter(move |name| Some(*name) != default)
    }

    pub fn ignores(&self, namespace: &Name) -> bool {
        !self.watched_namespaces.is_empty() && !self.watched_namespaces.contains(namespace)
    }
}

impl Executor {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn settings(&self) -> FissionSettings {
        let resources = |cpu, memory| {
            let quantity = |name| self.variable(name)?.parse::<Quantity>().ok();
            let values = [(&*CPU, cpu), (&*MEMORY, memory)].into_iter();
            values
                .filter_map(|(resource, name)| Some((resource.clone(), quantity(name)?)))
                .collect()
        };
        let listed = ["FISSION_DEFAULT_NAMESPACE", "FISSION_RESOURCE_NAMESPACES"].into_iter();
        let listed = listed.filter_map(|name| self.variable(name)).flat_map(|list| list.split(','));
        FissionSettings {
            fetcher: Requirements {
                requests: resources("FETCHER_MINCPU", "FETCHER_MINMEM"),
                limits: resources("FETCHER_MAXCPU", "FETCHER_MAXMEM"),
            },
            function_namespace: self.variable("FISSION_FUNCTION_NAMESPACE").map(Name::from),
            watched_namespaces: listed.map(|namespace| namespace.trim().into()).collect(),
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
    env: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    config_map: Entry,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    value: String,
}

impl From<Wire> for Executor {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let PodSpec { containers, volumes } = spec.template.spec;
        let container = containers.into_iter().min_by_key(|container| container.name != EXECUTOR);
        let Container { image, env, .. } = container.unwrap_or_default();
        // The others may hold secrets.
        let wanted = |entry: &Entry| {
            entry.name.starts_with("FETCHER_M") || entry.name.contains("_NAMESPACE")
        };
        Self {
            key: metadata.key(),
            image,
            variables: env.into_iter().filter(wanted).map(|e| (e.name, e.value)).collect(),
            mounts_patch: volumes.iter().any(|volume| volume.config_map.name == PATCH_CONFIG_MAP),
        }
    }
}
