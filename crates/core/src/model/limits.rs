//! How much of one object is kept. Kubernetes itself limits little but the size of the whole.

use std::{
    borrow::Cow,
    hash::{BuildHasher, Hash, Hasher},
};

use foldhash::quality::FixedState;

/// The longest valid name is a label's key, at 317 bytes.
pub const MAX_TEXT_BYTES: usize = 512;
pub const MAX_LABELS: usize = 256;
/// Of a Pod, an Environment or a LimitRange. Every Function's replica repeats those of the last two.
pub const MAX_RESOURCE_NAMES: usize = 32;
/// As [`count_values`] counts them. A Pod with two containers has about 100.
pub const MAX_VALUES: usize = 4000;

/// The start of a longer text ends in a hash of the whole, so that unequal texts stay unequal.
pub fn shortened(text: &str, max_bytes: usize) -> Cow<'_, str> {
    const ROOM_FOR_HASH: usize = 20;
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let start = &text[..text.floor_char_boundary(max_bytes - ROOM_FOR_HASH)];
    Cow::Owned(format!("{start}…{:016x}", FixedState::default().hash_one(text)))
}

/// The names, numbers and lists in a record, not counting what is behind a `Shared`. Text that is
/// not a `Name` counts once for every 64 bytes.
pub fn count_values(record: &impl Hash) -> usize {
    // `Hash` visits every field, including those that are added later.
    let mut counter = ValueCounter(0);
    record.hash(&mut counter);
    counter.0
}

struct ValueCounter(usize);

impl Hasher for ValueCounter {
    fn write(&mut self, bytes: &[u8]) {
        self.0 += bytes.len().div_ceil(64);
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}
