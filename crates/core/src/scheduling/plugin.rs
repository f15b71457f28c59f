//! The functions of a [`Filter`] that need no instance, so that rules can be listed.

use super::{
    filter::{Context, Dependency, Filter, Input},
    index::ClusterIndex,
};
use crate::model::PodInfo;

pub struct Plugin {
    pub input: fn() -> Input,
    pub pre_filter: fn(&Context, &PodInfo) -> Option<Box<dyn Filter>>,
    pub dependencies: fn(&ClusterIndex, &[&PodInfo]) -> Option<Vec<Dependency>>,
}

impl Plugin {
    pub const fn of<F: Filter + 'static>() -> Self {
        Self {
            input: F::input,
            pre_filter: |context, pod| Some(Box::new(F::pre_filter(context, pod)?)),
            dependencies: F::dependencies,
        }
    }
}
