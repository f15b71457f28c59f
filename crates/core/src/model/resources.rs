//! Values by resource name.

use std::{fmt, marker::PhantomData, ops::Add};

use serde::{Deserialize, Deserializer, de};

use super::{Name, Quantity};

/// Sorted by name. An explicit zero is kept, because it stops defaulting.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resources<V = Quantity>(Vec<(Name, V)>);

/// In the scheduler's units: see [`Quantity::amount`].
pub type Amounts = Resources<i128>;

impl<V> Default for Resources<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V: Copy> Resources<V> {
    pub fn get(&self, resource: &Name) -> Option<V> {
        self.iter().find(|(name, _)| *name == resource).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, V)> {
        self.0.iter().map(|(name, value)| (name, *value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, resource: &Name, value: V) {
        self.combine(resource, value, |_, new| new);
    }

    /// Later values win, even when smaller or zero.
    pub fn overlay(&mut self, other: &Self) {
        self.merge(other, |_, new| new);
    }

    /// Takes only the resources that have no value yet.
    pub fn fill(&mut self, other: &Self) {
        self.merge(other, |old, _| old);
    }

    pub fn add(&mut self, other: &Self)
    where
        V: Add<Output = V>,
    {
        self.merge(other, V::add);
    }

    pub fn raise(&mut self, other: &Self)
    where
        V: Ord,
    {
        self.merge(other, V::max);
    }

    fn merge(&mut self, other: &Self, both: impl Fn(V, V) -> V) {
        for (resource, value) in other.iter() {
            self.combine(resource, value, &both);
        }
    }

    fn combine(&mut self, resource: &Name, value: V, both: impl Fn(V, V) -> V) {
        match self.0.binary_search_by(|(name, _)| name.cmp(resource)) {
            Ok(at) => self.0[at].1 = both(self.0[at].1, value),
            Err(at) => self.0.insert(at, (resource.clone(), value)),
        }
    }
}

impl Resources {
    /// Rounds as the scheduler does, and drops zeros.
    pub fn amounts(&self) -> Amounts {
        let rounded = self.iter().map(|(name, quantity)| (name.clone(), quantity.amount(name)));
        Resources(rounded.filter(|(_, amount)| *amount > 0).collect())
    }
}

impl Amounts {
    pub fn of(&self, resource: &Name) -> i128 {
        self.get(resource).unwrap_or(0)
    }

    /// Undoes an `add` without a trace, so that totals do not depend on their history.
    pub fn subtract(&mut self, other: &Self) {
        self.merge(other, |total, part| total - part);
        self.0.retain(|(_, amount)| *amount != 0);
    }
}

impl<V: Copy> FromIterator<(Name, V)> for Resources<V> {
    fn from_iter<I: IntoIterator<Item = (Name, V)>>(entries: I) -> Self {
        Self(sorted(entries.into_iter().collect()))
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        entries(deserializer).map(Self)
    }
}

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
pub(super) fn entries<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Requests,
    Limits,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Requests, Self::Limits];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Requests => "request",
            Self::Limits => "limit",
        }
    }
}

impl Requirements {
    pub fn side(&self, side: Side) -> &Resources {
        match side {
            Side::Requests => &self.requests,
            Side::Limits => &self.limits,
        }
    }

    pub fn side_mut(&mut self, side: Side) -> &mut Resources {
        match side {
            Side::Requests => &mut self.requests,
            Side::Limits => &mut self.limits,
        }
    }

    pub fn overlay(&mut self, other: &Self) {
        self.requests.overlay(&other.requests);
        self.limits.overlay(&other.limits);
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.limits.is_empty()
    }
}

pub fn is_huge_pages(resource: &str) -> bool {
    resource.starts_with("hugepages-")
}

pub fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}
