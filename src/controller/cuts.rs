//! Whom a write below the running replicas serves.

use std::cmp::Reverse;

use autofission_core::{decide::Sizing, model::Name, reclaim::ClaimId};

/// A Function can give way to hundreds of Pods at once.
const MAX_NAMED_CLAIMS: usize = 3;

/// A Function's cuts that are due, those that have grown since the last write first.
#[derive(Debug, Clone, Default)]
pub struct DueCuts {
    running: u32,
    cuts: Vec<DueCut>,
}

#[derive(Debug, Clone)]
struct DueCut {
    claim: ClaimId,
    count: u32,
    /// The part of `count` that no earlier write has taken.
    unwritten: u32,
}

impl DueCuts {
    /// `written` are those of the last write.
    pub fn new(sizing: &Sizing, written: &Self) -> Self {
        let mut cuts = Vec::new();
        for cut in sizing.cuts.iter().filter(|cut| cut.due) {
            let earlier = written.cuts.iter().find(|earlier| earlier.claim == cut.claim);
            let unwritten = cut.count.saturating_sub(earlier.map_or(0, |earlier| earlier.count));
            cuts.push(DueCut { claim: cut.claim.clone(), count: cut.count, unwritten });
        }
        cuts.sort_by_key(|cut| Reverse(cut.unwritten));
        Self { running: sizing.running, cuts }
    }

    /// The replicas that a write ends, by claim. Those above `stored` were counted before.
    pub fn given_up(&self, stored: Option<u32>, level: u32) -> Vec<(&ClaimId, u32)> {
        let before = self.running.min(stored.unwrap_or(u32::MAX));
        let mut remaining = before.saturating_sub(level);
        let mut given_up = Vec::new();
        for cut in &self.cuts {
            // A cut that has not grown can still be written again, after someone raised MaxScale.
            let count = if cut.unwritten > 0 { cut.unwritten } else { cut.count }.min(remaining);
            if count > 0 {
                given_up.push((&cut.claim, count));
                remaining -= count;
            }
        }
        given_up
    }

    /// Those whose cuts have grown, or all if a cut is only written again.
    pub fn newly_served(&self) -> impl Iterator<Item = &ClaimId> {
        let has_grown = self.cuts.iter().any(|cut| cut.unwritten > 0);
        self.cuts.iter().filter(move |cut| cut.unwritten > 0 || !has_grown).map(|cut| &cut.claim)
    }

    /// `None` unless `level` is below the running replicas. With a `reader`, it names no object of
    /// another namespace.
    pub fn describe(&self, level: u32, reader: Option<&Name>) -> Option<String> {
        if level >= self.running || self.cuts.is_empty() {
            return None;
        }
        let named = self.cuts.iter().take(MAX_NAMED_CLAIMS);
        let names: Vec<_> = named.map(|cut| cut.claim.describe(reader)).collect();
        let text = format!(
            "That is below its {} running replicas, for {}",
            self.running,
            names.join(", ")
        );
        match self.cuts.len() - names.len() {
            0 => Some(text),
            more => Some(format!("{text} and {more} more")),
        }
    }
}
