//! The flags that a verdict depends on.

use super::tiers::TierSettings;
use crate::{
    fission::{MinFree, OptIn, Overrides},
    model::Name,
};

#[derive(Debug, Clone)]
pub struct Settings {
    pub opt_in: OptIn,
    pub include_tainted: bool,
    pub runtime_priority_class: Option<Name>,
    pub fission_namespace: Name,
    pub overrides: Overrides,
    pub min_free: MinFree,
    pub sharing: Sharing,
    pub write_to: WriteTo,
    pub tiers: TierSettings,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sharing {
    Independent,
    /// Between Functions.
    #[default]
    Fair,
    /// Between namespaces first, and then between the Functions of each.
    Namespace,
}

/// Where ceilings are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WriteTo {
    #[default]
    Function,
    /// No Function is written, and its `MaxScale` is the user's bound.
    Hpa,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            opt_in: OptIn::default(),
            include_tainted: false,
            runtime_priority_class: None,
            fission_namespace: "fission".into(),
            overrides: Overrides::default(),
            min_free: MinFree::default(),
            sharing: Sharing::default(),
            write_to: WriteTo::default(),
            tiers: TierSettings::default(),
        }
    }
}
