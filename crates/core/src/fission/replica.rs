//! The Pod that would be created for a Function.

use super::{defaults::Defaults, origin::Origins, validity};
use crate::model::{Name, PodInfo, PodSpec, Template};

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
}
