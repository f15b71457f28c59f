//! Fission's objects, what a Function asks of Autofission, and the Pod that Fission makes for it.

pub mod annotation;
mod cpu_target;
mod defaults;
mod derive;
mod environment;
mod executor;
mod function;
mod headroom;
mod injection;
mod kept_annotations;
pub mod key_case;
mod layer;
mod names;
mod namespace_plugins;
mod opt_in;
mod origin;
mod owner;
mod policy;
mod refusal;
mod replica;
mod restoration;
mod spec;
#[cfg(test)]
mod tests;
mod validity;

pub use defaults::Defaults;
pub use derive::{DerivedTemplate, FETCHER, derive};
pub use environment::Environment;
pub use executor::{EXECUTOR, Executor, FissionSettings, Overrides, PATCH_CONFIG_MAP};
pub use function::Function;
pub use headroom::{Headroom, MinFree};
pub use injection::Sibling;
pub use opt_in::OptIn;
pub use origin::{Origin, Origins};
pub use owner::{Owner, Owners};
pub use policy::{LARGEST_SCALE, Policy, parse_weight};
pub use refusal::{Refusal, describe, excerpt};
pub use replica::Replica;
pub use restoration::Restoration;
