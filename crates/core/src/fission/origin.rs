//! Where each of a replica's values came from.

use std::fmt;

use crate::model::{Name, Requirements, Side};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Environment,
    Function,
    RuntimeContainer,
    Patch,
    Fetcher,
    RuntimePodSpec,
    Deployment,
    LimitRange,
    Drain,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "the Environment",
            Self::Function => "the Function",
            Self::RuntimeContainer => "the Environment's runtime.container",
            Self::Patch => "Fission's runtimePodSpec",
            Self::Fetcher => "Fission's fetcher settings",
            Self::RuntimePodSpec => "the Environment's runtime.podspec",
            Self::Deployment => "the live Deployment",
            Self::LimitRange => "a LimitRange default",
            Self::Drain => "the fetcher's resources",
        }
    }
}

/// A request's origin. `side` is `Limits` where a limit stands in for a missing request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Source {
    pub origin: Origin,
    pub side: Side,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.side == Side::Limits { "the limit in " } else { "" };
        write!(f, "{prefix}{}", self.origin.name())
    }
}

/// In the order of merging.
#[derive(Debug, Clone, Default)]
pub struct Origins(Vec<Assignment>);

/// One layer's setting of one value.
#[derive(Debug, Clone)]
struct Assignment {
    container: Name,
    resource: Name,
    source: Source,
}

impl Origins {
    pub fn record(&mut self, container: &Name, values: &Requirements, origin: Origin) {
        for side in Side::BOTH {
            for (resource, _) in values.side(side).iter() {
                self.0.push(Assignment {
                    container: container.clone(),
                    resource: resource.clone(),
                    source: Source { origin, side },
                });
            }
        }
    }

    /// For a container that ends up with a request. What no layer set is a LimitRange's default.
    pub fn of_request(&self, container: &Name, resource: &Name) -> Source {
        self.last_source(container, resource, Side::Requests)
            .or_else(|| self.last_source(container, resource, Side::Limits))
            .unwrap_or(Source { origin: Origin::LimitRange, side: Side::Requests })
    }

    fn last_source(&self, container: &Name, resource: &Name, side: Side) -> Option<Source> {
        let last = self.0.iter().rfind(|assignment| {
            assignment.container == *container
                && assignment.resource == *resource
                && assignment.source.side == side
        })?;
        Some(last.source)
    }
}
