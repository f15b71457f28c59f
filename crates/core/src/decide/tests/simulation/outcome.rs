//! What happened in some seeds, and which properties they broke.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    ClaimsAreServed,
    RolloutsComplete,
    SharesAreServed,
    BaseReplicasStay,
    VictimsAreFewest,
    HopelessClaimsCostNothing,
    OnlyVictimsEnd,
    WritesStop,
}

#[derive(Default)]
pub struct Outcome {
    pub counts: BTreeMap<String, u64>,
    /// The first that a seed has broken, and how.
    pub violation: Option<(Property, String)>,
}

impl Outcome {
    pub fn add(&mut self, what: &str, amount: u64) {
        if let Some(count) = self.counts.get_mut(what) {
            *count += amount;
        } else {
            self.counts.insert(what.to_owned(), amount);
        }
    }

    pub fn violate(&mut self, property: Property, how: String) {
        self.violation.get_or_insert((property, how));
    }
}
