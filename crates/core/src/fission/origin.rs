//! Where each of a replica's values came from.

use std::fmt;

use crate::model::{Name, Requirements, Resources, Side};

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

/// Container, resource and source, in the order of merging.
#[derive(Debug, Clone, Default)]
pub struct Origins(Vec<(Name, Name, Source)>);

impl Origins {
    pub fn record(&mut self, container: &Name, values: &Requirements, origin: Origin) {
        for side in Side::BOTH {
            self.record_side(container, values.side(side), Source { origin, side });
        }
    }

    fn record_side(&mut self, container: &Name, values: &Resources, source: Source) {
        self.0.extend(values.iter().map(|(name, _)| (container.clone(), name.clone(), source)));
    }

    /// For a container that ends up with a request. What no layer set is a LimitRange's default.
    pub fn of_request(&self, container: &Name, resource: &Name) -> Source {
        let last = |side| {
            let entries = self.0.iter().filter(|(c, r, _)| c == container && r == resource);
            entries.map(|(_, _, source)| *source).rfind(|source| source.side == side)
        };
        let default = Source { origin: Origin::LimitRange, side: Side::Requests };
        last(Side::Requests).or_else(|| last(Side::Limits)).unwrap_or(default)
    }
}
