//! Disks that are named by one of Kubernetes' in-tree volume sources.

use std::sync::Arc;

use serde::Deserialize;

use super::name::Name;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Disk {
    plugin: Plugin,
    id: Arc<str>,
    read_only: bool,
    /// Of a Ceph cluster.
    monitors: Vec<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Plugin {
    AwsEbs,
    AzureDisk,
    Cinder,
    GcePd,
    Iscsi,
    Portworx,
    Rbd,
}

/// Each plugin that a CSI driver has replaced, with its name as a provisioner and that driver's.
const MIGRATED: [(Plugin, &str, &str); 5] = [
    (Plugin::AwsEbs, "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    (Plugin::AzureDisk, "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    (Plugin::Cinder, "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    (Plugin::GcePd, "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    (Plugin::Portworx, "kubernetes.io/portworx-volume", "pxd.portworx.com"),
];

/// A volume as its CSI driver knows it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct CsiVolume {
    pub driver: Name,
    pub handle: Arc<str>,
}

impl Disk {
    /// Whether two Pods with these may not share a node.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        if self.plugin != other.plugin || self.id != other.id {
            return false;
        }
        let is_written = !self.read_only || !other.read_only;
        match self.plugin {
            Plugin::AwsEbs => true,
            Plugin::GcePd | Plugin::Iscsi => is_written,
            Plugin::Rbd => {
                is_written && self.monitors.iter().any(|monitor| other.monitors.contains(monitor))
            }
            Plugin::AzureDisk | Plugin::Cinder | Plugin::Portworx => false,
        }
    }

    pub fn as_csi_volume(&self) -> Option<CsiVolume> {
        let (.., driver) = MIGRATED.iter().find(|(plugin, ..)| *plugin == self.plugin)?;
        Some(CsiVolume { driver: Name::from(*driver), handle: self.id.clone() })
    }
}

/// The CSI driver that serves a StorageClass's provisioner.
pub(super) fn driver_of(provisioner: &str) -> Name {
    match MIGRATED.iter().find(|(_, name, _)| *name == provisioner) {
        Some((.., driver)) => Name::from(*driver),
        None => provisioner.into(),
    }
}

pub(super) type DiskField = Option<Box<DiskSource>>;

/// The fields of all the sources together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DiskSource {
    #[serde(rename = "volumeID", alias = "pdName", alias = "diskURI")]
    #[serde(alias = "iqn", alias = "image")]
    id: String,
    pool: String,
    monitors: Vec<Name>,
    read_only: bool,
}

#[derive(Default)]
pub(super) struct DiskSources {
    pub aws_elastic_block_store: DiskField,
    pub azure_disk: DiskField,
    pub cinder: DiskField,
    pub gce_persistent_disk: DiskField,
    pub iscsi: DiskField,
    pub portworx_volume: DiskField,
    pub rbd: DiskField,
}

impl DiskSources {
    pub fn into_disk(self) -> Option<Disk> {
        let fields = [
            (Plugin::AwsEbs, self.aws_elastic_block_store),
            (Plugin::AzureDisk, self.azure_disk),
            (Plugin::Cinder, self.cinder),
            (Plugin::GcePd, self.gce_persistent_disk),
            (Plugin::Iscsi, self.iscsi),
            (Plugin::Portworx, self.portworx_volume),
            (Plugin::Rbd, self.rbd),
        ];
        let (plugin, source) =
            fields.into_iter().find_map(|(plugin, source)| Some((plugin, source?)))?;
        let DiskSource { mut id, pool, monitors, read_only } = *source;
        if plugin == Plugin::Rbd {
            let pool = if pool.is_empty() { "rbd" } else { &pool };
            id = format!("{pool}/{id}");
        }
        Some(Disk { plugin, id: id.into(), read_only, monitors })
    }
}
