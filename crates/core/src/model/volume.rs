//! The volumes of a Pod that bear on where it can run.

use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::{
    collections::Shared,
    disk::{Disk, DiskField, DiskSources},
    limits::count_values,
    name::Name,
    storage::{PersistentVolumeClaim, PvcSpec},
};

/// Most Pods have none, and then it is one null pointer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Volumes(Option<Shared<Vec<Volume>>>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Volume {
    /// The name of a PersistentVolumeClaim.
    Claim(Arc<str>),
    Ephemeral(Ephemeral),
    Disk(Disk),
}

/// A volume for which each Pod gets a claim of its own.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Ephemeral {
    name: Name,
    pub template: Shared<PvcSpec>,
    /// Known for waiting Pods only, so that bound siblings share their record.
    pub claim: Option<Arc<str>>,
}

impl Ephemeral {
    pub fn claim_of(&self, pod: &str) -> Arc<str> {
        format!("{pod}-{}", self.name).into()
    }
}

impl Volumes {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Volume> {
        self.0.iter().flat_map(|volumes| volumes.iter())
    }

    /// The names of the claims that other Pods can use too.
    pub fn claims(&self) -> impl Iterator<Item = &Arc<str>> {
        self.iter().filter_map(|volume| match volume {
            Volume::Claim(name) => Some(name),
            _ => None,
        })
    }

    pub fn ephemeral(&self) -> impl Iterator<Item = &Ephemeral> {
        self.iter().filter_map(|volume| match volume {
            Volume::Ephemeral(ephemeral) => Some(ephemeral),
            _ => None,
        })
    }

    pub fn disks(&self) -> impl Iterator<Item = &Disk> {
        self.iter().filter_map(|volume| match volume {
            Volume::Disk(disk) => Some(disk),
            _ => None,
        })
    }

    pub(super) fn count_values(&self) -> usize {
        let templates = self.ephemeral().map(|ephemeral| count_values(&*ephemeral.template));
        self.iter().map(count_values).chain(templates).sum()
    }

    pub fn append(&mut self, other: &Self) {
        *self = self.iter().chain(other.iter()).cloned().collect();
    }

    pub(super) fn name_ephemeral_claims(&mut self, pod: &str) {
        let mut volumes: Vec<_> = self.iter().cloned().collect();
        for volume in &mut volumes {
            if let Volume::Ephemeral(ephemeral) = volume {
                ephemeral.claim = Some(ephemeral.claim_of(pod));
            }
        }
        *self = volumes.into_iter().collect();
    }
}

impl FromIterator<Volume> for Volumes {
    fn from_iter<I: IntoIterator<Item = Volume>>(volumes: I) -> Self {
        let volumes: Vec<_> = volumes.into_iter().collect();
        if volumes.is_empty() { Self(None) } else { Self(Some(Shared::new(volumes))) }
    }
}

impl<'de> Deserialize<'de> for Volumes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let volumes = Vec::<Wire>::deserialize(deserializer)?;
        Ok(volumes.into_iter().filter_map(Wire::into_volume).collect())
    }
}

/// The sources are spelt out because `flatten` would buffer every volume of every Pod.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wire {
    name: String,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<Box<EphemeralSource>>,
    aws_elastic_block_store: DiskField,
    azure_disk: DiskField,
    cinder: DiskField,
    gce_persistent_disk: DiskField,
    iscsi: DiskField,
    portworx_volume: DiskField,
    rbd: DiskField,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EphemeralSource {
    volume_claim_template: Option<PersistentVolumeClaim>,
}

impl Wire {
    fn into_volume(self) -> Option<Volume> {
        if let Some(source) = self.persistent_volume_claim {
            return Some(Volume::Claim(source.claim_name.into()));
        }
        if let Some(source) = self.ephemeral {
            let template = source.volume_claim_template?.spec;
            let name = self.name.as_str().into();
            return Some(Volume::Ephemeral(Ephemeral { name, template, claim: None }));
        }
        let sources = DiskSources {
            aws_elastic_block_store: self.aws_elastic_block_store,
            azure_disk: self.azure_disk,
            cinder: self.cinder,
            gce_persistent_disk: self.gce_persistent_disk,
            iscsi: self.iscsi,
            portworx_volume: self.portworx_volume,
            rbd: self.rbd,
        };
        sources.into_disk().map(Volume::Disk)
    }
}
