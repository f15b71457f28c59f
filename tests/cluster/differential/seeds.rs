//! Which random clusters a run makes, and how it sums them up.

use std::collections::BTreeMap;
use std::ops::Range;

/// From the variable, if that is set.
pub fn seeds(variable: &str, default: Range<u64>) -> Range<u64> {
    let Some(text) = std::env::var(variable).ok().filter(|text| !text.is_empty()) else {
        return default;
    };
    parse(&text).unwrap_or_else(|| panic!("{variable} must be a range such as 0..1000"))
}

fn parse(text: &str) -> Option<Range<u64>> {
    let (first, end) = text.split_once("..")?;
    let seeds: Range<u64> = first.parse().ok()?..end.parse().ok()?;
    if seeds.is_empty() { None } else { Some(seeds) }
}

pub fn tally<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}
