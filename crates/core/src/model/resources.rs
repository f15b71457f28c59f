//! Values by resource name.

use std::ops::Add;

use serde::{Deserialize, Deserializer};

use super::{name::Name, quantity::Quantity, sorted_map};

/// A scan compares pointers, and a binary search texts.
const MAX_SCANNED: usize = 64;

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
        if self.len() > MAX_SCANNED {
            let position = self.0.binary_search_by(|(name, _)| name.cmp(resource)).ok()?;
            return Some(self.0[position].1);
        }
        self.iter().find(|(name, _)| *name == resource).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, V)> {
        self.0.iter().map(|(name, value)| (name, *value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Keeps at most this many. CPU, memory and storage go last, and extended resources first.
    pub fn truncate(&mut self, count: usize) {
        if self.len() > count {
            self.0.sort_by_key(|(name, _)| (name.contains('/'), name.contains("hugepages-")));
            self.0.truncate(count);
            self.0.shrink_to_fit();
            self.0.sort_by(|a, b| a.0.cmp(&b.0));
        }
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

    /// Takes the larger value of each resource.
    pub fn raise(&mut self, other: &Self)
    where
        V: Ord,
    {
        self.merge(other, V::max);
    }

    fn merge(&mut self, other: &Self, resolve: impl Fn(V, V) -> V) {
        for (resource, value) in other.iter() {
            self.combine(resource, value, &resolve);
        }
    }

    fn combine(&mut self, resource: &Name, value: V, resolve: impl Fn(V, V) -> V) {
        match self.0.binary_search_by(|(name, _)| name.cmp(resource)) {
            Ok(index) => self.0[index].1 = resolve(self.0[index].1, value),
            Err(index) => self.0.insert(index, (resource.clone(), value)),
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
        Self(sorted_map::sorted(entries.into_iter().collect()))
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        sorted_map::deserialize(deserializer, |_, _| true).map(Self)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
    /// Those of the Pod's DRA claims that a container uses.
    pub claims: Vec<ResourceClaim>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct ResourceClaim {
    pub name: Name,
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
        self.claims.extend(other.claims.iter().cloned());
    }

    /// Keeps only these, as requests and as limits.
    pub fn only(&self, resources: &[&Name]) -> Self {
        let mut kept = Self::default();
        for side in Side::BOTH {
            for resource in resources {
                if let Some(quantity) = self.side(side).get(resource) {
                    kept.side_mut(side).set(resource, quantity);
                }
            }
        }
        kept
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
