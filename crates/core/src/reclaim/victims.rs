//! Which of the replicas on offer end: the fewest, and of those the highest in rank.

use std::cmp::Reverse;

use super::{
    donors::Donors,
    fewest::{Group, fewest, is_covered, subtract},
};
use crate::model::{HashMap, Pod};

impl Donors<'_> {
    /// Adds to `victims` the fewest of `offered` that cover the shortage. `offered` is in the order
    /// of the candidates' positions, and `frees` says what one gives of each resource that is short.
    pub fn cover(
        &self,
        mut shortage: Vec<i128>,
        offered: impl Iterator<Item = usize>,
        frees: impl Fn(&Pod) -> Vec<i128>,
        mut victims: Vec<usize>,
    ) -> Option<Vec<usize>> {
        let mut given = HashMap::<usize, usize>::default();
        for victim in &victims {
            subtract(&mut shortage, &frees(self.pod(*victim)), 1);
            *given.entry(self.candidates[*victim].donor).or_default() += 1;
        }
        if given.iter().any(|(donor, count)| *count > self.all[*donor].spare()) {
            return None;
        }
        if is_covered(&shortage) {
            return Some(victims);
        }
        let offered = offered.filter(|candidate| !victims.contains(candidate));
        let (mut groups, members) = self.group(offered, &given, frees);
        let next_of = |groups: &[Group], group: usize| {
            members[group].get(members[group].len() - groups[group].count).copied()
        };

        let mut needed = fewest(&shortage, &groups)?;
        while !is_covered(&shortage) {
            let mut order: Vec<_> = (0..groups.len())
                .filter_map(|group| Some((group, next_of(&groups, group)?)))
                .collect();
            order.sort_by_cached_key(|(_, next)| Reverse(self.rank_after(*next, &given)));
            let (group, victim, rest) = best_step(&shortage, &mut groups, &order, needed)?;
            subtract(&mut shortage, &groups[group].frees, 1);
            groups[group].count -= 1;
            *given.entry(self.candidates[victim].donor).or_default() += 1;
            victims.push(victim);
            needed = rest;
        }
        Some(victims)
    }

    /// By Function and size, each with its members. A Function offers no more than it can spare.
    fn group(
        &self,
        offered: impl Iterator<Item = usize>,
        given: &HashMap<usize, usize>,
        frees: impl Fn(&Pod) -> Vec<i128>,
    ) -> (Vec<Group>, Vec<Vec<usize>>) {
        let offered: Vec<_> = offered.collect();
        let donor_of = |candidate: usize| self.candidates[candidate].donor;
        let mut groups = Vec::new();
        let mut members = Vec::new();
        for of_donor in offered.chunk_by(|a, b| donor_of(*a) == donor_of(*b)) {
            let donor = donor_of(of_donor[0]);
            let spare = self.all[donor].spare() - given.get(&donor).copied().unwrap_or(0);
            let of_donor = &of_donor[..spare.min(of_donor.len())];
            for alike in
                of_donor.chunk_by(|a, b| self.candidates[*a].size == self.candidates[*b].size)
            {
                groups.push(Group { frees: frees(self.pod(alike[0])), count: alike.len() });
                members.push(alike.to_vec());
            }
        }
        (groups, members)
    }
}

/// The first victim in `order` that is part of a smallest cover: its group, itself, and how many
/// must follow it.
fn best_step(
    shortage: &[i128],
    groups: &mut [Group],
    order: &[(usize, usize)],
    needed: usize,
) -> Option<(usize, usize, usize)> {
    let largest_in =
        |resource: usize| order.iter().map(|(group, _)| groups[*group].frees[resource]).max();
    let largest: Vec<_> = (0..shortage.len()).filter_map(largest_in).collect();
    let mut best: Option<(usize, usize, usize)> = None;
    for &(group, victim) in order {
        let mut after = shortage.to_vec();
        subtract(&mut after, &groups[group].frees, 1);
        let others = needed.saturating_sub(1) as i128;
        if after.iter().zip(&largest).any(|(short, largest)| *short > largest * others) {
            continue;
        }
        groups[group].count -= 1;
        let rest = fewest(&after, groups);
        groups[group].count += 1;
        let Some(rest) = rest else { continue };
        if rest < needed {
            return Some((group, victim, rest));
        }
        // Only a search that ran out of steps can fail to find its own cover again.
        if best.is_none_or(|(_, _, fewest)| rest < fewest) {
            best = Some((group, victim, rest));
        }
    }
    best
}
