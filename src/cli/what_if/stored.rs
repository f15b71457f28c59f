//! What the cluster stores about the workloads of a what-if. The ledger keeps too little of them.

use std::collections::BTreeSet;

use kube::core::{ApiResource, DynamicObject, Request, Resource, params::ListParams};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::workload::{PodWire, Workload, WorkloadKind};
use crate::{cli::printer, client::Api, manifests::Manifest};
use autofission_core::model::{HashMap, Key, Name, PodSpec, decode};

pub struct Stored {
    /// Those of the files.
    wanted: Vec<Workload>,
    /// Their namesakes, and the others of their kind and namespace.
    workloads: Vec<Workload>,
    pod_specs: HashMap<Key, PodSpec>,
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

impl Stored {
    pub fn for_workloads<'a>(workloads: impl Iterator<Item = &'a Workload>) -> Self {
        let wanted = workloads.filter(|workload| workload.kind != WorkloadKind::Pod);
        Self {
            wanted: wanted.cloned().collect(),
            workloads: Vec::new(),
            pod_specs: HashMap::default(),
        }
    }

    /// Takes what it needs from one object of a dump.
    pub fn observe(&mut self, manifest: &Manifest, default_namespace: &str) {
        let namespace = manifest.metadata("namespace").unwrap_or(default_namespace);
        let Some(kind) = WorkloadKind::of(manifest) else { return };
        if !self.wanted.iter().any(|workload| workload.key.namespace == namespace) {
            return;
        }
        let json = manifest.json(default_namespace);
        if kind != WorkloadKind::Pod {
            self.workloads.extend(Workload::new(kind, &json).ok());
        } else if let Ok(pod) = decode(json.to_string().as_bytes()) {
            self.add_pod(pod);
        }
    }

    /// Those in which `observe` looks.
    pub fn namespaces(&self) -> Vec<Name> {
        self.wanted.iter().map(|workload| workload.key.namespace.clone()).collect()
    }

    /// What may not be read is named, and then inferred from the Pods in the ledger.
    pub async fn fetch(&mut self, api: &Api) {
        let mut collections = BTreeSet::new();
        let mut pod_selectors = BTreeSet::new();
        for Workload { kind, key, selector, .. } in &self.wanted {
            collections.insert((*kind, key.namespace.clone()));
            let labels = selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
            pod_selectors.insert((key.namespace.clone(), labels.collect::<Vec<_>>().join(",")));
        }
        for (kind, namespace) in collections {
            for json in list::<Value>(api, kind, &namespace, "").await {
                self.workloads.extend(Workload::new(kind, &json).ok());
            }
        }
        for (namespace, labels) in pod_selectors {
            for pod in list(api, WorkloadKind::Pod, &namespace, &labels).await {
                self.add_pod(pod);
            }
        }
    }

    pub fn namesake(&self, workload: &Workload) -> Option<&Workload> {
        let mut stored = self.workloads.iter();
        stored.rfind(|stored| stored.kind == workload.kind && stored.key == workload.key)
    }

    /// The other workloads of its namespace.
    pub fn neighbours(&self, workload: &Workload) -> impl Iterator<Item = &Workload> {
        self.workloads.iter().filter(|other| {
            other.key.namespace == workload.key.namespace && other.key.name != workload.key.name
        })
    }

    pub fn pod_spec(&self, key: &Key) -> Option<&PodSpec> {
        self.pod_specs.get(key)
    }

    fn add_pod(&mut self, pod: PodWire) {
        self.pod_specs.insert(pod.metadata.key(), pod.spec);
    }
}

async fn list<T: DeserializeOwned>(
    api: &Api,
    kind: WorkloadKind,
    namespace: &Name,
    labels: &str,
) -> Vec<T> {
    let (group, plural) = kind.group_and_plural();
    let resource = ApiResource {
        group: group.to_owned(),
        version: "v1".to_owned(),
        api_version: if group.is_empty() { "v1".to_owned() } else { format!("{group}/v1") },
        kind: format!("{kind:?}"),
        plural: plural.to_owned(),
    };
    let collection = Request::new(DynamicObject::url_path(&resource, Some(namespace)));
    let params = ListParams::default().labels(labels);
    match api.retrying(|| api.execute::<List<T>>(collection.list(&params))).await {
        Ok(list) => list.items,
        Err(error) => {
            printer::warn(format_args!(
                "--with cannot list {plural} in {namespace}, so it knows less of what \
                 exists there: {error}"
            ));
            Vec::new()
        }
    }
}
