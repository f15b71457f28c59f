//! Slim claims, volumes and StorageClasses.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    collections::Shared,
    disk::{CsiVolume, DiskField, DiskSources, driver_of},
    meta::{Key, Labels},
    name::Name,
    quantity::Quantity,
    selector::{LabelSelector, NodeSelector},
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "ClaimWire")]
pub struct PersistentVolumeClaim {
    pub key: Key,
    pub spec: Shared<PvcSpec>,
    /// It can be set before the two are bound.
    pub volume: Option<Key>,
    pub bind_completed: bool,
    /// It is being deleted, or has lost its volume.
    pub unusable: bool,
    /// The node for which its volume is being provisioned.
    pub selected_node: Option<Name>,
}

/// What a claim asks of a volume.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PvcSpec {
    /// `None` asks for the default class, and an empty name for no class.
    pub class: Option<Name>,
    pub attributes_class: Name,
    pub size: Quantity,
    access_modes: Vec<Name>,
    block: bool,
    selector: LabelSelector,
}

impl PvcSpec {
    pub fn is_for_one_pod(&self) -> bool {
        self.access_modes.iter().any(|mode| mode == "ReadWriteOncePod")
    }

    /// Whether a volume of its class would do, if no other claim had it.
    pub fn accepts(&self, volume: &PersistentVolume) -> bool {
        self.fits_in(volume)
            && self.selector.matches(&volume.labels)
            && self.access_modes.iter().all(|mode| volume.traits.access_modes.contains(mode))
    }

    /// All that is asked of a volume that is reserved for the claim.
    pub fn fits_in(&self, volume: &PersistentVolume) -> bool {
        let traits = &volume.traits;
        self.size <= traits.size
            && self.block == traits.block
            && self.attributes_class == traits.attributes_class
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "VolumeWire")]
pub struct PersistentVolume {
    pub key: Key,
    pub labels: Labels,
    pub traits: Shared<VolumeTraits>,
    pub affinity: Option<Shared<NodeSelector>>,
    pub csi: Option<CsiVolume>,
    pub availability: Availability,
}

/// What many volumes have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VolumeTraits {
    pub class: Name,
    pub size: Quantity,
    attributes_class: Name,
    access_modes: Vec<Name>,
    block: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Availability {
    Available,
    /// For a claim that may not be bound to it yet.
    Reserved(Key),
    Unavailable,
}

impl PersistentVolume {
    pub fn is_reachable_from(&self, node_labels: &Labels) -> bool {
        self.affinity.as_ref().is_none_or(|affinity| affinity.matches_labels(node_labels))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "ClassWire")]
pub struct StorageClass {
    pub key: Key,
    /// `None` if its volumes are made by hand.
    pub driver: Option<Name>,
    pub waits_for_consumer: bool,
    pub is_default: bool,
    /// Seconds since the epoch.
    pub created: i64,
    allowed_topologies: Vec<TopologyTerm>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TopologyTerm {
    match_label_expressions: Vec<TopologyRequirement>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct TopologyRequirement {
    key: Name,
    values: Vec<Name>,
}

impl TopologyTerm {
    /// An empty term matches no node.
    fn matches(&self, labels: &Labels) -> bool {
        let is_met = |requirement: &TopologyRequirement| {
            labels.get(&requirement.key).is_some_and(|value| requirement.values.contains(value))
        };
        !self.match_label_expressions.is_empty() && self.match_label_expressions.iter().all(is_met)
    }
}

impl StorageClass {
    pub fn provisions_anywhere(&self) -> bool {
        self.driver.is_some() && self.allowed_topologies.is_empty()
    }

    pub fn provisions_for(&self, node_labels: &Labels) -> bool {
        let mut terms = self.allowed_topologies.iter();
        self.provisions_anywhere()
            || (self.driver.is_some() && terms.any(|term| term.matches(node_labels)))
    }

    pub fn topology_keys(&self) -> impl Iterator<Item = &Name> {
        let terms = self.allowed_topologies.iter();
        terms.flat_map(|term| &term.match_label_expressions).map(|requirement| &requirement.key)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    labels: Labels,
    creation_timestamp: Option<jiff::Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    annotations: Annotations,
}

impl Metadata {
    fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "pv.kubernetes.io/bind-completed")]
    bind_completed: Option<IgnoredAny>,
    #[serde(rename = "volume.kubernetes.io/selected-node")]
    selected_node: Option<Name>,
    /// It beats `storageClassName`.
    #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
    class: Option<Name>,
    #[serde(rename = "storageclass.kubernetes.io/is-default-class")]
    is_default: Name,
    #[serde(rename = "storageclass.beta.kubernetes.io/is-default-class")]
    is_default_beta: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    storage: Quantity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimWire {
    metadata: Metadata,
    spec: ClaimSpecWire,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpecWire {
    storage_class_name: Option<Name>,
    volume_attributes_class_name: Name,
    access_modes: Vec<Name>,
    volume_mode: Name,
    volume_name: Name,
    selector: LabelSelector,
    resources: ClaimResources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimResources {
    requests: Size,
}

impl From<ClaimWire> for PersistentVolumeClaim {
    fn from(ClaimWire { metadata, mut spec, status }: ClaimWire) -> Self {
        // The API server lets a mode be repeated.
        spec.access_modes.sort();
        spec.access_modes.dedup();
        spec.access_modes.shrink_to_fit();
        Self {
            key: metadata.key(),
            volume: (!spec.volume_name.is_empty()).then(|| Key::new("", &spec.volume_name)),
            bind_completed: metadata.annotations.bind_completed.is_some(),
            unusable: metadata.deletion_timestamp.is_some() || status.phase == "Lost",
            selected_node: metadata.annotations.selected_node,
            spec: Shared::new(PvcSpec {
                class: metadata.annotations.class.or(spec.storage_class_name),
                attributes_class: spec.volume_attributes_class_name,
                size: spec.resources.requests.storage,
                access_modes: spec.access_modes,
                block: spec.volume_mode == "Block",
                selector: spec.selector.within_limits(),
            }),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeWire {
    metadata: Metadata,
    spec: VolumeSpecWire,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpecWire {
    storage_class_name: Name,
    volume_attributes_class_name: Name,
    access_modes: Vec<Name>,
    volume_mode: Name,
    capacity: Size,
    claim_ref: Option<Metadata>,
    node_affinity: VolumeAffinity,
    csi: Option<CsiSource>,
    aws_elastic_block_store: DiskField,
    azure_disk: DiskField,
    cinder: DiskField,
    gce_persistent_disk: DiskField,
    portworx_volume: DiskField,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CsiSource {
    driver: Name,
    volume_handle: String,
}

impl From<VolumeWire> for PersistentVolume {
    fn from(VolumeWire { metadata, spec, status }: VolumeWire) -> Self {
        let in_tree = DiskSources {
            aws_elastic_block_store: spec.aws_elastic_block_store,
            azure_disk: spec.azure_disk,
            cinder: spec.cinder,
            gce_persistent_disk: spec.gce_persistent_disk,
            portworx_volume: spec.portworx_volume,
            ..DiskSources::default()
        };
        let csi = match spec.csi {
            Some(csi) => Some(CsiVolume { driver: csi.driver, handle: csi.volume_handle.into() }),
            None => in_tree.into_disk().and_then(|disk| disk.as_csi_volume()),
        };
        // One from a manifest has no phase yet, and is about to be Available.
        let is_spent = metadata.deletion_timestamp.is_some()
            || matches!(&*status.phase, "Released" | "Failed");
        let availability = if is_spent {
            Availability::Unavailable
        } else if let Some(claim) = &spec.claim_ref {
            Availability::Reserved(claim.key())
        } else {
            Availability::Available
        };
        Self {
            key: metadata.key(),
            labels: metadata.labels,
            traits: Shared::new(VolumeTraits {
                class: metadata.annotations.class.unwrap_or(spec.storage_class_name),
                size: spec.capacity.storage,
                attributes_class: spec.volume_attributes_class_name,
                access_modes: spec.access_modes,
                block: spec.volume_mode == "Block",
            }),
            affinity: spec.node_affinity.required.map(Shared::new),
            csi,
            availability,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClassWire {
    metadata: Metadata,
    provisioner: String,
    volume_binding_mode: Name,
    allowed_topologies: Vec<TopologyTerm>,
}

impl From<ClassWire> for StorageClass {
    fn from(wire: ClassWire) -> Self {
        let annotations = &wire.metadata.annotations;
        Self {
            key: wire.metadata.key(),
            driver: match wire.provisioner.as_str() {
                "" | "kubernetes.io/no-provisioner" => None,
                provisioner => Some(driver_of(provisioner)),
            },
            waits_for_consumer: wire.volume_binding_mode == "WaitForFirstConsumer",
            is_default: annotations.is_default == "true" || annotations.is_default_beta == "true",
            created: wire.metadata.creation_timestamp.map_or(0, jiff::Timestamp::as_second),
            allowed_topologies: wire.allowed_topologies,
        }
    }
}
