//! Why a Function has no capacity.

use crate::{
    ledger::Staleness,
    model::{Key, Name},
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error(transparent)]
    Staleness(Staleness),
    #[error("no node is Ready and uncordoned")]
    NoReadyNode,
    #[error("Environment {} does not exist: create it, or correct spec.environment", .0.name)]
    NoEnvironment(Key),
    #[error("{1} of Environment {name} cannot be read: correct that field", name = .0.name)]
    BrokenEnvironment(Key, String),
    #[error(
        "a Pod has {found} instead of PriorityClass {wanted}: set it in Fission's runtimePodSpec \
         and recreate the Deployment, or drop --runtime-priority-class"
    )]
    PriorityClass { wanted: Name, found: String },
    #[error(
        "DeviceClass {class} serves {resource}, and its devices are not counted: set MaxScale yourself"
    )]
    DeviceClass { resource: Name, class: Name },
    #[error(
        "a DeviceClass may serve {0}, and deviceclasses were not read: grant list on them, or add \
         them to the dump"
    )]
    UnreadDeviceClass(Name),
}
