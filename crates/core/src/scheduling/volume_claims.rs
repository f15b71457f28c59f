//! What has become of each claim that a Pod uses.

use std::sync::Arc;

use crate::{
    ledger::{Catalog, Kind},
    model::{
        Key, Name, PersistentVolume, PersistentVolumeClaim, PodInfo, PvcSpec, Shared, StorageClass,
        Volume,
    },
};

pub enum PvcState<'a> {
    Bound(&'a Arc<PersistentVolume>),
    /// It gets its volume when the Pod gets its node.
    Unbound(UnboundClaim),
    /// No Pod that uses it is scheduled.
    Blocked(Blocker),
    /// It depends on a kind that was not read.
    Unknown(Kind),
}

#[derive(Clone)]
pub struct UnboundClaim {
    /// `None` if each Pod has its own, which is still to be created.
    pub key: Option<Key>,
    pub spec: Shared<PvcSpec>,
    pub class_name: Name,
    pub class: Option<Arc<StorageClass>>,
    pub selected_node: Option<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Blocker {
    Missing,
    /// It is being deleted, or its volume is gone.
    Unusable,
    NotBoundYet,
}

impl UnboundClaim {
    pub fn waits_for_consumer(&self) -> bool {
        self.class.as_ref().is_some_and(|class| class.waits_for_consumer)
    }

    pub fn driver(&self) -> Option<&Name> {
        self.class.as_ref()?.driver.as_ref()
    }
}

pub fn of_pod<'a>(catalog: &'a Catalog, pod: &'a PodInfo) -> impl Iterator<Item = PvcState<'a>> {
    let volumes = pod.placement.volumes.iter();
    volumes.filter_map(|volume| of_volume(catalog, &pod.namespace, volume))
}

/// `None` if the volume has no claim.
pub fn of_volume<'a>(
    catalog: &'a Catalog,
    namespace: &Name,
    volume: &Volume,
) -> Option<PvcState<'a>> {
    match volume {
        Volume::Disk(_) => None,
        Volume::Claim(name) => Some(of_name(catalog, namespace, name)),
        Volume::Ephemeral(ephemeral) => Some(match &ephemeral.claim {
            Some(name) => of_name(catalog, namespace, name),
            None => of_template(catalog, &ephemeral.template),
        }),
    }
}

fn of_name<'a>(catalog: &'a Catalog, namespace: &Name, name: &Arc<str>) -> PvcState<'a> {
    match find(catalog, namespace, name) {
        Some(claim) => of_claim(catalog, claim),
        None => absent(catalog, Kind::PersistentVolumeClaim, Blocker::Missing),
    }
}

pub fn find<'a>(
    catalog: &'a Catalog,
    namespace: &Name,
    name: &Arc<str>,
) -> Option<&'a Arc<PersistentVolumeClaim>> {
    catalog.volume_claims.get(&Key { namespace: namespace.clone(), name: name.clone() })
}

/// The class that a new claim gets. Of several default classes, that is the newest.
pub fn class_name(catalog: &Catalog, spec: &PvcSpec) -> Name {
    if let Some(name) = &spec.class {
        return name.clone();
    }
    let defaults = catalog.storage_classes.iter().filter(|class| class.is_default);
    let newest = defaults.min_by_key(|class| std::cmp::Reverse(class.created));
    newest.map(|class| Name::from(&*class.key.name)).unwrap_or_default()
}

pub fn of_claim<'a>(catalog: &'a Catalog, claim: &PersistentVolumeClaim) -> PvcState<'a> {
    if claim.unusable {
        return PvcState::Blocked(Blocker::Unusable);
    }
    if let Some(volume) = &claim.volume {
        if !claim.bind_completed {
            return PvcState::Blocked(Blocker::NotBoundYet);
        }
        return match catalog.volumes.get(volume) {
            Some(volume) => PvcState::Bound(volume),
            None => absent(catalog, Kind::PersistentVolume, Blocker::Unusable),
        };
    }
    match of_template(catalog, &claim.spec) {
        PvcState::Unbound(unbound) if unbound.waits_for_consumer() => {
            PvcState::Unbound(UnboundClaim {
                key: Some(claim.key.clone()),
                selected_node: claim.selected_node.clone(),
                ..unbound
            })
        }
        PvcState::Unbound(_) => PvcState::Blocked(Blocker::NotBoundYet),
        other => other,
    }
}

fn of_template<'a>(catalog: &Catalog, spec: &Shared<PvcSpec>) -> PvcState<'a> {
    let class_name = class_name(catalog, spec);
    let class = catalog.storage_classes.get(&Key::new("", &class_name)).cloned();
    let wants_class = spec.class.as_ref().is_none_or(|name| !name.is_empty());
    if class.is_none() && wants_class && catalog.unreadable.contains(&Kind::StorageClass) {
        return PvcState::Unknown(Kind::StorageClass);
    }
    let provisions = class.as_ref().is_some_and(|class| class.driver.is_some());
    if !provisions && catalog.unreadable.contains(&Kind::PersistentVolume) {
        return PvcState::Unknown(Kind::PersistentVolume);
    }
    let spec = spec.clone();
    PvcState::Unbound(UnboundClaim { key: None, spec, class_name, class, selected_node: None })
}

fn absent<'a>(catalog: &Catalog, kind: Kind, blocker: Blocker) -> PvcState<'a> {
    if catalog.unreadable.contains(&kind) {
        PvcState::Unknown(kind)
    } else {
        PvcState::Blocked(blocker)
    }
}
