//! The rooms of one shape of replica, which all Functions of that shape start from.

use std::sync::{Arc, OnceLock};

use super::{FitLimit, Limit, NodeFit, grid::Need, memo::Memo};
use crate::model::{HostPort, Name, NodeRules, PodInfo, Shared};

/// What replicas of different Functions have in common when their rooms are the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub need: Need,
    pub nodes: Shared<NodeRules>,
    pub ports: Vec<HostPort>,
    /// A key that tells every node apart, and allows one replica for each value.
    pub apart: Option<Name>,
}

/// A shape's rooms, before any Function's own Pods and other Pods' rules.
#[derive(Clone)]
pub struct Base {
    pub rooms: Vec<NodeFit>,
    pub tally: Tally,
    usable: OnceLock<Vec<u64>>,
}

#[derive(Default)]
pub struct Bases {
    known: Memo<Shape, Base>,
    /// Those of the last survey, and the nodes that have changed since.
    inherited: Option<(Memo<Shape, Base>, Vec<usize>)>,
}

/// A copy starts empty, as a [`Memo`]'s does.
impl Clone for Bases {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Base {
    pub fn new(rooms: Vec<NodeFit>) -> Self {
        let mut tally = Tally::default();
        for room in &rooms {
            tally.add(*room, 1);
        }
        Self { rooms, tally, usable: OnceLock::new() }
    }

    /// A bit for each node.
    pub fn usable(&self) -> &[u64] {
        let word = |rooms: &[NodeFit]| {
            rooms.iter().rev().fold(0, |word, room| word << 1 | u64::from(room.is_usable()))
        };
        self.usable.get_or_init(|| self.rooms.chunks(64).map(word).collect())
    }
}

impl Bases {
    /// The nodes must be at the same positions in both.
    pub fn inherit(&mut self, earlier: &Self, changed: Vec<usize>) {
        self.inherited = Some((earlier.known.shared(), changed));
    }

    pub fn get(
        &self,
        shape: &Shape,
        all: impl FnOnce() -> Vec<NodeFit>,
        room: impl Fn(usize) -> NodeFit,
    ) -> Arc<Base> {
        self.known.get(shape, || {
            // A port can change hands while a node's totals stay the same.
            let inherited = self.inherited.as_ref().filter(|_| shape.ports.is_empty());
            let old = inherited.and_then(|(bases, changed)| Some((bases.take(shape)?, changed)));
            let Some((old, changed)) = old else {
                return Base::new(all());
            };
            let mut base = Arc::unwrap_or_clone(old);
            base.usable.take();
            for node in changed {
                let new = room(*node);
                base.tally.replace(std::mem::replace(&mut base.rooms[*node], new), new);
            }
            base
        })
    }
}

#[derive(Clone, Default)]
pub struct Tally {
    pub total: i64,
    /// The number of nodes that each resource limits.
    resources: Vec<i64>,
    siblings: i64,
}

impl Tally {
    pub fn replace(&mut self, old: NodeFit, new: NodeFit) {
        self.add(old, -1);
        self.add(new, 1);
    }

    /// What limits the most nodes, of those that take replicas at all.
    pub fn limit(&self, profile: &PodInfo) -> Limit {
        let named = profile.usage.amounts.iter().zip(&self.resources);
        match named.min_by_key(|(_, nodes)| -**nodes) {
            Some(((resource, _), nodes)) if *nodes > self.siblings => {
                Limit::Resource(resource.clone())
            }
            _ => Limit::Placement,
        }
    }

    fn add(&mut self, room: NodeFit, sign: i64) {
        self.total += sign * i64::from(room.count);
        match room.bound {
            FitLimit::Resource(at) => {
                let at = usize::from(at);
                if self.resources.len() <= at {
                    self.resources.resize(at + 1, 0);
                }
                self.resources[at] += sign;
            }
            FitLimit::Siblings => self.siblings += sign,
            _ => {}
        }
    }
}
