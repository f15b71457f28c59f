//! The fewest replicas that together cover a shortage in several resources.

use std::cmp::Reverse;

/// After this many steps the best cover so far stands. A node's replicas come in few sizes, so
/// only a quota over many different Functions comes near it.
const MAX_STEPS: usize = 2000;

/// Replicas of one size.
#[derive(Clone)]
pub struct Group {
    /// By resource, like the shortage.
    pub frees: Vec<i128>,
    pub count: usize,
}

pub fn is_covered(shortage: &[i128]) -> bool {
    shortage.iter().all(|amount| *amount <= 0)
}

pub fn subtract(shortage: &mut [i128], frees: &[i128], times: i128) {
    for (amount, freed) in shortage.iter_mut().zip(frees) {
        *amount -= freed * times;
    }
}

/// `None` if all of them together are too few.
pub fn fewest(shortage: &[i128], groups: &[Group]) -> Option<usize> {
    if is_covered(shortage) {
        return Some(0);
    }
    let covers_alone =
        |group: &Group| group.frees.iter().zip(shortage).all(|(freed, short)| freed >= short);
    if groups.iter().any(|group| group.count > 0 && covers_alone(group)) {
        return Some(1);
    }
    let mut search = Search { best: None, steps: 0 };
    search.descend(&mut shortage.to_vec(), &largest_first(shortage, groups), 0);
    search.best
}

/// What a replica frees beyond the shortage makes no difference, so many groups become one.
fn largest_first(shortage: &[i128], groups: &[Group]) -> Vec<Group> {
    let mut clipped = Vec::new();
    for group in groups.iter().filter(|group| group.count > 0) {
        let frees =
            group.frees.iter().zip(shortage).map(|(freed, short)| *freed.min(short).max(&0));
        clipped.push(Group { frees: frees.collect(), count: group.count });
    }
    clipped.sort_unstable_by(|a, b| a.frees.cmp(&b.frees));
    clipped.dedup_by(|next, kept| {
        let is_same = next.frees == kept.frees;
        if is_same {
            kept.count += next.count;
        }
        is_same
    });
    clipped.sort_by_cached_key(|group| {
        let parts = group.frees.iter().zip(shortage).filter(|(_, short)| **short > 0);
        Reverse(parts.map(|(freed, short)| freed * 1000 / short).sum::<i128>())
    });
    clipped
}

/// Branch and bound. Its first descent is the greedy choice.
struct Search {
    best: Option<usize>,
    steps: usize,
}

impl Search {
    fn descend(&mut self, shortage: &mut [i128], groups: &[Group], taken: usize) {
        self.steps += 1;
        let Some(more) = lower_bound(shortage, groups) else { return };
        if self.best.is_some_and(|best| taken + more >= best || self.steps > MAX_STEPS) {
            return;
        }
        let Some((group, rest)) = groups.split_first().filter(|_| more > 0) else {
            self.best = Some(taken);
            return;
        };
        let each = group.frees.iter().zip(&*shortage).map(|(freed, short)| times(*short, *freed));
        let useful = each.flatten().max().unwrap_or(0).min(group.count);
        for count in (0..=useful).rev() {
            subtract(shortage, &group.frees, count as i128);
            self.descend(shortage, rest, taken + count);
            subtract(shortage, &group.frees, -(count as i128));
        }
    }
}

fn lower_bound(shortage: &[i128], groups: &[Group]) -> Option<usize> {
    let mut bound = 0;
    for (resource, short) in shortage.iter().enumerate().filter(|(_, short)| **short > 0) {
        let total: i128 = groups.iter().map(|g| g.frees[resource] * g.count as i128).sum();
        if total < *short {
            return None;
        }
        let largest = groups.iter().map(|group| group.frees[resource]).max()?;
        bound = bound.max(times(*short, largest)?);
    }
    Some(bound)
}

/// How often `freed` must be had to cover `short`.
fn times(short: i128, freed: i128) -> Option<usize> {
    if short <= 0 || freed <= 0 {
        return None;
    }
    Some(usize::try_from((short - 1) / freed + 1).unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(sizes: &[([i128; 2], usize)]) -> Vec<Group> {
        sizes.iter().map(|(frees, count)| Group { frees: frees.to_vec(), count: *count }).collect()
    }

    #[test]
    fn two_lopsided_replicas_beat_the_greedy_choice() {
        let groups = groups(&[([7, 7], 1), ([10, 1], 1), ([1, 10], 1)]);
        assert_eq!(fewest(&[11, 11], &groups), Some(2));
    }

    #[test]
    fn a_shortage_is_covered_by_none_by_some_or_not_at_all() {
        let groups = groups(&[([5, 0], 4), ([2, 0], 9)]);
        assert_eq!(fewest(&[0, -3], &groups), Some(0));
        assert_eq!(fewest(&[23, 0], &groups), Some(6));
        assert_eq!(fewest(&[39, 0], &groups), None);
        assert_eq!(fewest(&[1, 1], &groups), None);
    }
}
