//! Maps kept as lists that are sorted by name.

use std::{fmt, marker::PhantomData};

use serde::{Deserialize, Deserializer, de};

use super::name::Name;

/// Sorts by name. Of two entries with one name, the later stays.
pub(super) fn sorted<V>(mut entries: Vec<(Name, V)>) -> Vec<(Name, V)> {
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
    }
    entries
}

/// A JSON object as a sorted list, which is smaller and quicker than a map at these sizes.
/// `keep` is given each name, and the number of entries so far.
pub(super) fn deserialize<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
    deserializer: D,
    keep: fn(&Name, usize) -> bool,
) -> Result<Vec<(Name, V)>, D::Error> {
    struct Entries<V> {
        keep: fn(&Name, usize) -> bool,
        values: PhantomData<V>,
    }
    impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Entries<V> {
        type Value = Vec<(Name, V)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut entries = Vec::new();
            while let Some((name, value)) = map.next_entry()? {
                if (self.keep)(&name, entries.len()) {
                    entries.push((name, value));
                }
            }
            Ok(sorted(entries))
        }
    }
    deserializer.deserialize_map(Entries { keep, values: PhantomData })
}
