//! The names inside a Pod that make Fission's merge fail when they repeat.

use serde::{Deserialize, de::IgnoredAny};

use crate::model::{HashSet, Name};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodNames {
    containers: Vec<ContainerNames>,
    init_containers: Vec<ContainerNames>,
    volumes: Vec<Named>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerNames {
    name: Name,
    image: Name,
    env: Vec<Named>,
    ports: Vec<Named>,
    volume_mounts: Vec<Named>,
    volume_devices: Vec<Named>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "NamedWire")]
struct Named {
    name: Name,
    host_path: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedWire {
    name: Name,
    host_path: Option<IgnoredAny>,
}

impl From<NamedWire> for Named {
    fn from(wire: NamedWire) -> Self {
        Self { name: wire.name, host_path: wire.host_path.is_some() }
    }
}

fn named(names: &[&str]) -> Vec<Named> {
    names.iter().map(|name| Named { name: (*name).into(), host_path: false }).collect()
}

fn repeated(entries: &[Named]) -> Option<&Name> {
    let mut seen = HashSet::default();
    entries.iter().map(|entry| &entry.name).find(|name| !seen.insert(*name))
}

/// Fission mounts these in the main container and the fetcher.
const SHARED_VOLUMES: [&str; 4] = ["userfunc", "secrets", "configmaps", "podinfo"];

impl PodNames {
    /// The Pod as Fission begins it. `container` is the Environment's `runtime.container`.
    pub fn new(main: &Name, container: Option<&ContainerNames>) -> Result<Self, String> {
        let mut main = ContainerNames {
            name: main.clone(),
            image: "the runtime's".into(),
            env: named(&["RESOURCE_VERSION_COUNT"]),
            ports: named(&["http-env"]),
            ..ContainerNames::default()
        };
        container.map_or(Ok(()), |container| main.merge(container))?;
        Ok(Self { containers: vec![main], ..Self::default() })
    }

    pub fn add_fetcher(&mut self) {
        let (name, image) = ("fetcher".into(), "the fetcher's".into());
        self.containers.push(ContainerNames { name, image, ..ContainerNames::default() });
        let last = self.containers.len() - 1;
        for at in [0, last] {
            self.containers[at].volume_mounts.extend(named(&SHARED_VOLUMES));
        }
        self.volumes.extend(named(&SHARED_VOLUMES));
    }

    pub fn merge(&mut self, other: &Self) -> Result<(), String> {
        let lists = [
            (&mut self.containers, &other.containers),
            (&mut self.init_containers, &other.init_containers),
        ];
        for (ours, theirs) in lists {
            for container in theirs {
                match ours.iter_mut().find(|ours| ours.name == container.name) {
                    Some(ours) => ours.merge(container)?,
                    None => ours.push(container.clone()),
                }
            }
        }
        self.volumes.extend(other.volumes.iter().filter(|volume| !volume.host_path).cloned());
        repeated(&self.volumes).map_or(Ok(()), |name| Err(format!("volume {name} appears twice")))
    }

    /// What the API server asks of the finished template.
    pub fn check(&self) -> Result<(), String> {
        let mut seen = HashSet::default();
        for ContainerNames { name, image, .. } in
            self.containers.iter().chain(&self.init_containers)
        {
            if name.is_empty() {
                return Err("a container has no name".to_owned());
            } else if image.is_empty() {
                return Err(format!("container {name} has no image"));
            } else if !seen.insert(name) {
                return Err(format!("two containers are named {name}"));
            }
        }
        Ok(())
    }
}

impl ContainerNames {
    fn merge(&mut self, other: &Self) -> Result<(), String> {
        self.image = other.image.non_empty().unwrap_or(&self.image).clone();
        for (noun, ours, theirs) in [
            ("variable", &mut self.env, &other.env),
            ("port", &mut self.ports, &other.ports),
            ("mount", &mut self.volume_mounts, &other.volume_mounts),
            ("device", &mut self.volume_devices, &other.volume_devices),
        ] {
            ours.extend(theirs.iter().cloned());
            if let Some(name) = repeated(ours) {
                return Err(format!("container {} has two of {noun} '{name}'", self.name));
            }
        }
        Ok(())
    }
}
