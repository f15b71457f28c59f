//! Interned strings.

use std::{cell::RefCell, cmp::Ordering, fmt, hash::BuildHasher, ops::Deref, sync::LazyLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    collections::Shared,
    limits::{MAX_TEXT_BYTES, shortened},
};

pub static CPU: LazyLock<Name> = LazyLock::new(|| "cpu".into());
pub static MEMORY: LazyLock<Name> = LazyLock::new(|| "memory".into());
pub static PODS: LazyLock<Name> = LazyLock::new(|| "pods".into());
static EMPTY: LazyLock<Name> = LazyLock::new(|| "".into());

const CACHE_SLOTS: usize = 2048;
const LONGEST_CACHED: usize = 64;

/// Equal and hashed by pointer, ordered by content.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name(Shared<String>);

impl Name {
    /// Kubernetes reads an empty string as an absent one.
    pub fn non_empty(&self) -> Option<&Self> {
        if self.is_empty() { None } else { Some(self) }
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        // Most comparisons are of one namespace or one resource with itself.
        if self == other { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Default for Name {
    fn default() -> Self {
        EMPTY.clone()
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        // The pool of all names costs a lock and an allocation, which a recent one is spared.
        thread_local!(static RECENT: RefCell<Vec<Option<Name>>> = RefCell::new(vec![None; CACHE_SLOTS]));
        let intern = || Self(Shared::from_ref(text));
        if text.len() > LONGEST_CACHED {
            return intern();
        }
        let hash = foldhash::fast::FixedState::default().hash_one(text);
        let index = usize::try_from(hash % CACHE_SLOTS as u64).unwrap_or_default();
        RECENT.with_borrow_mut(|recent| match &mut recent[index] {
            Some(name) if **name == *text => name.clone(),
            slot => slot.insert(intern()).clone(),
        })
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<str> for Name {
    fn eq(&self, other: &str) -> bool {
        **self == *other
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        **self == **other
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameVisitor;
        impl de::Visitor<'_> for NameVisitor {
            type Value = Name;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string (put the value in quotes)")
            }

            fn visit_str<E>(self, text: &str) -> Result<Name, E> {
                Ok(Name::from(&*shortened(text, MAX_TEXT_BYTES)))
            }
        }
        deserializer.deserialize_str(NameVisitor)
    }
}
