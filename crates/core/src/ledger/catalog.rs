//! The records that replicas are derived from.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    object::{Kind, Object},
    table::Table,
};
use crate::{
    fission::{Environment, Executor, Function, Owner},
    model::{
        ConfigMap, CsiNode, DaemonSet, Deployment, DeviceClass, HashSet, Key, LimitRange,
        NetworkPolicy, PersistentVolume, PersistentVolumeClaim, PodDisruptionBudget, PriorityClass,
        Route, RuntimeClass, Service, StorageClass, VolumeAttachment, Workload,
    },
};

/// It changes far less often than Pods do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Catalog {
    pub functions: Table<Function>,
    pub environments: Table<Environment>,
    pub deployments: Table<Deployment>,
    pub daemon_sets: Table<DaemonSet>,
    pub executors: Table<Executor>,
    pub config_maps: Table<ConfigMap>,
    pub limit_ranges: Table<LimitRange>,
    pub priority_classes: Table<PriorityClass>,
    pub runtime_classes: Table<RuntimeClass>,
    pub volume_claims: Table<PersistentVolumeClaim>,
    pub volumes: Table<PersistentVolume>,
    pub storage_classes: Table<StorageClass>,
    pub csi_nodes: Table<CsiNode>,
    pub volume_attachments: Table<VolumeAttachment>,
    pub device_classes: Table<DeviceClass>,
    pub services: Table<Service>,
    pub network_policies: Table<NetworkPolicy>,
    pub stateful_sets: Table<Workload>,
    pub jobs: Table<Workload>,
    /// Those of no Deployment.
    pub replica_sets: Table<Workload>,
    pub replication_controllers: Table<Workload>,
    pub disruption_budgets: Table<PodDisruptionBudget>,
    pub unreadable: BTreeSet<Kind>,
}

impl Catalog {
    /// A Function's Deployment. Of several that claim to be that, the last by name.
    pub fn deployment_of(&self, owner: &Owner) -> Option<&Arc<Deployment>> {
        let live = self.deployments.within(&owner.namespace).filter(|each| !each.terminating);
        live.filter(|deployment| deployment.owner.as_ref() == Some(&owner.uid)).last()
    }

    pub fn services_of<'a>(
        &'a self,
        owner: &'a Owner,
    ) -> impl Iterator<Item = (&'a Key, &'a Route)> {
        let services = self.services.within(&owner.namespace);
        let routes = services.filter_map(|service| Some((&service.key, service.route.as_ref()?)));
        routes.filter(|(_, route)| route.owner == owner.uid)
    }

    /// Whether the two agree in what all replicas have in common.
    pub fn same_defaults(&self, other: &Self) -> bool {
        self.executors == other.executors
            && self.config_maps == other.config_maps
            && self.limit_ranges == other.limit_ranges
            && self.priority_classes == other.priority_classes
            && self.runtime_classes == other.runtime_classes
            && self.network_policies == other.network_policies
            && self.disruption_budgets == other.disruption_budgets
            && self.unreadable == other.unreadable
    }
}

macro_rules! tables_by_kind {
    ($($kind:ident => $table:ident),*) => {
        impl Catalog {
            pub(super) fn apply(&mut self, key: Key, object: Object) -> bool {
                match object {
                    $(Object::$kind(record) => self.$table.set(key, Some(record)),)*
                    _ => false,
                }
            }

            pub(super) fn remove(&mut self, kind: Kind, key: Key) -> bool {
                match kind {
                    $(Kind::$kind => self.$table.set(key, None),)*
                    _ => false,
                }
            }

            pub(super) fn keys(&self, kind: Kind) -> HashSet<Key> {
                match kind {
                    $(Kind::$kind => self.$table.keys(),)*
                    _ => HashSet::default(),
                }
            }
        }
    };
}

tables_by_kind! {
    Function => functions,
    Environment => environments,
    Deployment => deployments,
    DaemonSet => daemon_sets,
    Executor => executors,
    ConfigMap => config_maps,
    LimitRange => limit_ranges,
    PriorityClass => priority_classes,
    PersistentVolumeClaim => volume_claims,
    PersistentVolume => volumes,
    StorageClass => storage_classes,
    CsiNode => csi_nodes,
    VolumeAttachment => volume_attachments,
    DeviceClass => device_classes,
    Service => services,
    NetworkPolicy => network_policies,
    StatefulSet => stateful_sets,
    Job => jobs,
    ReplicaSet => replica_sets,
    ReplicationController => replication_controllers,
    PodDisruptionBudget => disruption_budgets,
    RuntimeClass => runtime_classes
}
