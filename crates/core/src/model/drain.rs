//! The names and ports by which a replica's drain is known.

use serde::Deserialize;

use super::name::Name;

/// Also the name of its volume.
pub const DRAIN_CONTAINER: &str = "autofission-drain";
pub const DRAIN_PORT: i32 = 8890;
pub const RUNTIME_PORT: i32 = 8888;
/// Fission gives it to the runtime's port, and it moves to the drain's.
pub const PORT_NAME: &str = "http-env";

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(untagged)]
pub enum PortRef {
    Number(i32),
    Name(Name),
}

impl PortRef {
    pub fn is_the_port_name(&self) -> bool {
        matches!(self, Self::Name(name) if *name == PORT_NAME)
    }
}
