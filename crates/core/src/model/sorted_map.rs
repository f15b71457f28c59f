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
pub(super) fn deserialize<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<(Name, V)>, D::Error> {
    struct Entries<V>(PhantomData<V>);
    impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Entries<V> {
        type Value = Vec<(Name, V)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut entries = Vec::new();
            while let Some(entry) = map.next_entry()? {
                entries.push(entry);
            }
            Ok(sorted(entries))
        }
    }
    deserializer.deserialize_map(Entries(PhantomData))
}
