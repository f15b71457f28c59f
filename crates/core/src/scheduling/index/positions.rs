//! A set of positions in a list of Pods, in whichever form is smaller.

use fixedbitset::FixedBitSet;

/// A bit for every position takes as much room as a list of one position in this many.
const BITS_PER_POSITION: usize = usize::BITS as usize;

#[derive(Clone)]
pub enum Positions {
    Few(Vec<usize>),
    Many(FixedBitSet),
}

impl Default for Positions {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Positions {
    /// It must be higher than all before it.
    pub fn push(&mut self, position: usize) {
        match self {
            Self::Many(bits) => bits.grow_and_insert(position),
            Self::Few(list) => {
                list.push(position);
                if is_many(list.len(), position) {
                    *self = Self::Many(list.iter().copied().collect());
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Few(list) => list.len(),
            Self::Many(bits) => bits.count_ones(..),
        }
    }

    pub fn to_vec(&self) -> Vec<usize> {
        match self {
            Self::Few(list) => list.clone(),
            Self::Many(bits) => bits.ones().collect(),
        }
    }

    /// `bits` must be long enough for every position, as for the method below.
    pub fn add_to(&self, bits: &mut FixedBitSet) {
        match self {
            Self::Few(list) => bits.extend(list.iter().copied()),
            Self::Many(own) => bits.union_with(own),
        }
    }

    pub fn remove_from(&self, bits: &mut FixedBitSet) {
        match self {
            Self::Few(list) => {
                for position in list {
                    bits.remove(*position);
                }
            }
            Self::Many(own) => bits.difference_with(own),
        }
    }
}

/// Whether a bit for each of all positions is better than a list of these.
pub fn is_many(count: usize, all: usize) -> bool {
    count > BITS_PER_POSITION && count > all / BITS_PER_POSITION
}
