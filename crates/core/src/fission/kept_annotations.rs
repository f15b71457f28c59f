//! What is kept of a Function's annotations, which may take 256 KiB.

use std::{collections::BTreeMap, fmt, hash::BuildHasher};

use foldhash::quality::FixedState;
use serde::{Deserialize, Deserializer, de};

use super::annotation;
use crate::model::limits::{MAX_TEXT_BYTES, shortened};

/// Any of them could be the key of `--managed-label`, which is not known while objects are decoded.
const MAX_OTHERS: usize = 64;
/// Longer than any value that opts in, and than the excerpt that a message quotes.
const MAX_OTHER_VALUE_BYTES: usize = 96;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Default)]
pub struct KeptAnnotations {
    pub entries: BTreeMap<String, String>,
    /// Whether there were any, kept or not.
    pub any: bool,
    pub hash_of_dropped: u64,
    others: usize,
}

impl KeptAnnotations {
    fn add(&mut self, key: String, value: &str) {
        self.any = true;
        if key == LAST_APPLIED {
            return;
        }
        if annotation::is_known(&key) {
            self.entries.insert(key, shortened(value, MAX_TEXT_BYTES).into_owned());
        } else if self.others < MAX_OTHERS && key.len() <= MAX_TEXT_BYTES {
            self.others += 1;
            self.entries.insert(key, shortened(value, MAX_OTHER_VALUE_BYTES).into_owned());
        } else {
            self.hash_of_dropped ^= FixedState::default().hash_one((key, value));
        }
    }
}

impl<'de> Deserialize<'de> for KeptAnnotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = KeptAnnotations;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut annotations = KeptAnnotations::default();
        while let Some((key, value)) = map.next_entry::<String, String>()? {
            annotations.add(key, &value);
        }
        Ok(annotations)
    }
}
