//! The half of the plugin `VolumeBinding` for claims that get their volume with their first Pod.

mod bindings;
mod filter;

pub use filter::DelayedBinding;
#[cfg(test)]
pub use filter::NO_VOLUME;
