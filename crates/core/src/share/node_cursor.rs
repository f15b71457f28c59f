//! Where a Function's next replica goes.
//!
//! The nodes that the fewest others can use come first, so that a Function with a choice leaves
//! room to one without. Among equals it goes round, as the scheduler spreads a Deployment.

use std::collections::VecDeque;

use crate::scheduling::saturating_count;

pub struct NodeOrder(Vec<Candidate>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    contention: u32,
    node_index: u32,
}

impl NodeOrder {
    pub fn new(nodes: impl Iterator<Item = usize>, contention: &[u32]) -> Self {
        let mut order = Vec::new();
        for node in nodes {
            order.push(Candidate {
                contention: contention[node],
                node_index: saturating_count(node),
            });
        }
        order.sort_unstable();
        Self(order)
    }
}

#[derive(Clone, Default)]
pub struct NodeCursor {
    /// How many nodes of the order have been tried.
    tried: usize,
    /// Nodes that took a replica, and may take another.
    to_revisit: VecDeque<u32>,
}

impl NodeCursor {
    /// A node that declines is never asked again.
    pub fn find(
        &mut self,
        order: &NodeOrder,
        mut accepts: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        loop {
            let node_index = self.next(order)?;
            if accepts(node_index as usize) {
                self.to_revisit.push_back(node_index);
                return Some(node_index as usize);
            }
        }
    }

    /// A more contended node is tried only when all the less contended ones are full.
    fn next(&mut self, order: &NodeOrder) -> Option<u32> {
        if let Some(untried) = order.0.get(self.tried)
            && (self.to_revisit.is_empty()
                || untried.contention == order.0[self.tried - 1].contention)
        {
            self.tried += 1;
            return Some(untried.node_index);
        }
        self.to_revisit.pop_front()
    }
}
