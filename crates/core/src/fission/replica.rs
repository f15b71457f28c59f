//! The Pod that would be created for a Function.

use super::{
    defaults::Defaults,
    origin::{Origin, Origins},
    validity,
};
use crate::model::{Container, Name, PodInfo, PodSpec, Template};

#[derive(Debug, Clone)]
pub struct Replica {
    /// After the API server's defaults.
    pub spec: PodSpec,
    pub info: PodInfo,
    pub origins: Origins,
    /// Why the API server would not accept it.
    pub rejection: Option<String>,
}

impl Replica {
    pub fn new(namespace: Name, template: Template, origins: Origins, defaults: &Defaults) -> Self {
        let Template { labels, mut spec } = template;
        let defaulted = defaults.apply(&mut spec);
        let rejection =
            defaulted.and_then(|()| validity::check(&spec, &labels, &defaults.limit_ranges)).err();
        Self { info: PodInfo::new(namespace, labels, &spec), spec, origins, rejection }
    }

    /// The error says why the API server would reject it with a drain.
    pub fn with_drain(&self, drain: Container, defaults: &Defaults) -> Result<Self, String> {
        let Self { mut spec, info, mut origins, .. } = self.clone();
        origins.record(&drain.name, &drain.resources, Origin::Drain);
        spec.containers.push(drain);
        validity::check(&spec, &info.labels, &defaults.limit_ranges)?;
        let info = PodInfo::new(info.namespace, info.labels, &spec);
        Ok(Self { spec, info, origins, rejection: None })
    }
}
