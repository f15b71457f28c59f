//! Where a Function's next replica goes.
//!
//! The nodes that the fewest others can use come first, so that a Function with a choice leaves
//! room to one without. Among equals it goes round, as the scheduler spreads a Deployment.

use std::collections::VecDeque;

/// Pairs of contention and node, sorted.
pub struct Order(Vec<(u32, u32)>);

impl Order {
    pub fn new(nodes: impl Iterator<Item = usize>, contention: &[u32]) -> Self {
        let number = crate::capacity::count::<usize>;
        let mut order: Vec<_> = nodes.map(|node| (contention[node], number(node))).collect();
        order.sort_unstable();
        Self(order)
    }
}

#[derive(Clone, Default)]
pub struct Ring {
    next: usize,
    /// Nodes that took a replica, and may take another.
    again: VecDeque<u32>,
}

impl Ring {
    /// A node that declines is dropped, because room only shrinks.
    pub fn find(&mut self, order: &Order, mut accepts: impl FnMut(usize) -> bool) -> Option<usize> {
        loop {
            let same_tier = |tier: u32| self.again.is_empty() || order.0[self.next - 1].0 == tier;
            let node = match order.0.get(self.next) {
                Some((tier, node)) if same_tier(*tier) => {
                    self.next += 1;
                    *node
                }
                _ => self.again.pop_front()?,
            };
            if accepts(node as usize) {
                self.again.push_back(node);
                return Some(node as usize);
            }
        }
    }
}
