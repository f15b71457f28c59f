//! A port of the node's that a Pod takes.

use super::name::Name;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i32,
    pub protocol: Name,
    /// `None` is every address.
    pub address: Option<Name>,
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}
