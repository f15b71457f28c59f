//! The measure by which Functions and namespaces of unlike Pods are compared.

use crate::model::{Amounts, Name};

/// Large enough that rounding a replica's share never changes the order of two Functions.
pub const WHOLE_SHARE: u128 = 1 << 60;

/// The largest fraction of any resource, divided by the weight.
pub fn dominant_share(requests: &Amounts, totals: &Amounts, weight: u32) -> u128 {
    let fractions = requests.iter().map(|(resource, _)| fraction(requests, totals, resource));
    fractions.max().unwrap_or(0) / u128::from(weight)
}

/// Of [`WHOLE_SHARE`].
pub fn fraction(requests: &Amounts, totals: &Amounts, resource: &Name) -> u128 {
    let amount = requests.of(resource).max(0);
    let total = totals.of(resource).max(amount).max(1);
    // Keeps the product within 128 bits, however large the nodes claim to be.
    let excess_bits = total.ilog2().saturating_sub(64);
    (amount >> excess_bits).unsigned_abs() * WHOLE_SHARE / (total >> excess_bits).unsigned_abs()
}
