//! The hash tables and the interned pointer that the records use.

pub type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
pub type HashSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
/// A value stored once, however many records hold it.
pub type Shared<T> = internment::ArcIntern<T>;
