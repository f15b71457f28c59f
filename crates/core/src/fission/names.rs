//! The names inside a Pod that make Fission's merge fail when they repeat.

use serde::{Deserialize, de::IgnoredAny};

use crate::model::{HashSet, Name};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodNames {
    containers: Vec<ContainerNames>,
    init_containers: Vec<ContainerNames>,
    volumes: Vec<Named>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerNames {
    name: Name,
    image: Name,
    env: Vec<Named>,
    ports: Vec<Named>,
    volume_mounts: Vec<Named>,
    volume_devices: Vec<Named>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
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

fn first_duplicate(entries: &[Named]) -> Option<&Name> {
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
        if let Some(container) = container {
            main.merge(container)?;
        }
        Ok(Self { containers: vec![main], ..Self::default() })
    }

    pub fn add_fetcher(&mut self) {
        let main = &mut self.containers[0];
        main.volume_mounts.extend(named(&SHARED_VOLUMES));
        self.containers.push(ContainerNames {
            name: "fetcher".into(),
            image: "the fetcher's".into(),
            volume_mounts: named(&SHARED_VOLUMES),
            ..ContainerNames::default()
        });
        self.volumes.extend(named(&SHARED_VOLUMES));
    }

    pub fn merge(&mut self, other: &Self) -> Result<(), String> {
        merge_containers(&mut self.containers, &other.containers)?;
        merge_containers(&mut self.init_containers, &other.init_containers)?;
        self.volumes.extend(other.volumes.iter().filter(|volume| !volume.host_path).cloned());
        match first_duplicate(&self.volumes) {
            Some(name) => Err(format!("volume {name} appears twice")),
            None => Ok(()),
        }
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

fn merge_containers(
    containers: &mut Vec<ContainerNames>,
    later: &[ContainerNames],
) -> Result<(), String> {
    for container in later {
        match containers.iter_mut().find(|earlier| earlier.name == container.name) {
            Some(earlier) => earlier.merge(container)?,
            None => containers.push(container.clone()),
        }
    }
    Ok(())
}

impl ContainerNames {
    fn merge(&mut self, other: &Self) -> Result<(), String> {
        self.image = other.image.non_empty().unwrap_or(&self.image).clone();
        for (noun, entries, added) in [
            ("variable", &mut self.env, &other.env),
            ("port", &mut self.ports, &other.ports),
            ("mount", &mut self.volume_mounts, &other.volume_mounts),
            ("device", &mut self.volume_devices, &other.volume_devices),
        ] {
            entries.extend(added.iter().cloned());
            if let Some(name) = first_duplicate(entries) {
                return Err(format!("container {} has two of {noun} '{name}'", self.name));
            }
        }
        Ok(())
    }
}
