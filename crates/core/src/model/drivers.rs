//! What CSI and DRA drivers publish.

use serde::Deserialize;

use super::{
    collections::Shared,
    meta::{Key, Meta},
    name::Name,
};

/// It has its node's name.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire<CsiNodeSpec>")]
pub struct CsiNode {
    pub key: Key,
    drivers: Shared<Vec<CsiDriver>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsiDriver {
    name: Name,
    /// The labels of a node by which the driver places a volume.
    pub topology_keys: Vec<Name>,
    allocatable: Allocatable,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Allocatable {
    count: Option<u32>,
}

impl CsiNode {
    pub fn driver(&self, name: &Name) -> Option<&CsiDriver> {
        self.drivers.iter().find(|driver| driver.name == *name)
    }
}

impl CsiDriver {
    pub fn max_volumes(&self) -> Option<u32> {
        self.allocatable.count
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire<AttachmentSpec>")]
pub struct VolumeAttachment {
    pub key: Key,
    pub node: Name,
    pub volume: Key,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire<DeviceClassSpec>")]
pub struct DeviceClass {
    pub key: Key,
    extended_resource: Name,
}

impl DeviceClass {
    /// With a class's name, the resource by which any class can be requested.
    pub const RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

    pub fn backs(&self, resource: &Name) -> bool {
        self.extended_resource == *resource
            || resource.strip_prefix(Self::RESOURCE_PREFIX) == Some(&self.key.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire<Spec: Default> {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CsiNodeSpec {
    drivers: Vec<CsiDriver>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: Name,
    source: AttachmentSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeviceClassSpec {
    extended_resource_name: Name,
}

impl From<Wire<CsiNodeSpec>> for CsiNode {
    fn from(Wire { metadata, spec }: Wire<CsiNodeSpec>) -> Self {
        Self { key: metadata.key(), drivers: Shared::new(spec.drivers) }
    }
}

impl From<Wire<AttachmentSpec>> for VolumeAttachment {
    fn from(Wire { metadata, spec }: Wire<AttachmentSpec>) -> Self {
        let volume = Key::new("", &spec.source.persistent_volume_name);
        Self { key: metadata.key(), node: spec.node_name, volume }
    }
}

impl From<Wire<DeviceClassSpec>> for DeviceClass {
    fn from(Wire { metadata, spec }: Wire<DeviceClassSpec>) -> Self {
        Self { key: metadata.key(), extended_resource: spec.extended_resource_name }
    }
}
