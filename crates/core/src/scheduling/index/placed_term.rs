//! A term of Pods that are on nodes.

use fixedbitset::FixedBitSet;

use super::anti_affinity::TermOwners;
use crate::model::{PodTerm, Shared};

pub trait OnNode {
    fn node_index(&self) -> usize;
}

pub struct PlacedTerm<'a, T> {
    pub term: &'a Shared<PodTerm>,
    owners: &'a [T],
    left_out: Option<&'a FixedBitSet>,
}

impl<'a, T: OnNode> PlacedTerm<'a, T> {
    pub fn new(entry: &'a TermOwners<T>) -> Self {
        Self { term: &entry.term, owners: &entry.owners, left_out: None }
    }

    /// Without the owners on these nodes. `None` if it has no others.
    pub fn without(entry: &'a TermOwners<T>, nodes: &'a FixedBitSet) -> Option<Self> {
        let placed = Self { left_out: Some(nodes), ..Self::new(entry) };
        let has_owners = placed.owners().next().is_some();
        has_owners.then_some(placed)
    }

    pub fn owners(&self) -> impl Iterator<Item = &'a T> {
        let is_left_out =
            |owner: &T| self.left_out.is_some_and(|nodes| nodes.contains(owner.node_index()));
        self.owners.iter().filter(move |owner| !is_left_out(owner))
    }
}
