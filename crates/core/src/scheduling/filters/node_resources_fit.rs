//! Every resource that a Pod requests must be free, beyond what `min-free` keeps.

use std::sync::Arc;

use crate::{
    fission::Headroom,
    model::{Name, PodInfo},
    scheduling::{
        filter::{Context, Filter, Input, NodeInfo},
        node_fit::{FitLimit, NodeFit, saturating_count},
        signature::Signature,
    },
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeResourcesFit {
    /// In the order of the Pod's amounts.
    requests: Arc<[Request]>,
}

#[derive(PartialEq, Eq, Hash)]
struct Request {
    resource: Name,
    /// Of the free resources. `None` if no node has this one.
    column: Option<usize>,
    amount: i128,
    min_free: Option<Headroom>,
}

impl Request {
    fn available_on(&self, node: &NodeInfo) -> i128 {
        let free = self.column.map_or(0, |column| node.free_in_column(column));
        match &self.min_free {
            None => free,
            Some(min_free) => free - min_free.of(node.node.allocatable.of(&self.resource)),
        }
    }

    fn times_within(&self, available: i128) -> u32 {
        // Division in 128 bits is several times slower, and only absurd sums need it.
        match (u64::try_from(available), u64::try_from(self.amount)) {
            (Ok(available), Ok(amount)) => saturating_count(available / amount),
            _ => saturating_count(available / self.amount),
        }
    }
}

impl Filter for NodeResourcesFit {
    fn input() -> Input {
        Input::FreeResources
    }

    fn pre_filter(context: &Context, pod: &PodInfo) -> Option<Self> {
        let requests = pod.usage.amounts.iter().map(|(resource, amount)| {
            let min_free = context.min_free.get(resource);
            Request {
                resource: resource.clone(),
                column: context.room.free.column(resource),
                amount,
                min_free: (min_free != Headroom::default()).then_some(min_free),
            }
        });
        Some(Self { requests: requests.collect() })
    }

    fn filter(&self, _: &Context, node: &NodeInfo) -> Result<(), FitLimit> {
        for (position, request) in self.requests.iter().enumerate() {
            if request.available_on(node) < request.amount {
                return Err(FitLimit::Resource(position));
            }
        }
        Ok(())
    }

    fn max_replicas(&self, node: &NodeInfo) -> Option<NodeFit> {
        let mut fewest = u32::MAX;
        let mut scarcest = 0;
        for (position, request) in self.requests.iter().enumerate() {
            let available = request.available_on(node);
            if available < request.amount {
                return Some(NodeFit::none(FitLimit::Resource(position)));
            }
            // Spares a division, which is most of the cost of counting a node.
            if available >= request.amount * i128::from(fewest) {
                continue;
            }
            let count = request.times_within(available);
            if count < fewest {
                fewest = count;
                scarcest = position;
            }
        }
        Some(NodeFit { count: fewest, limit: FitLimit::Resource(scarcest) })
    }

    fn signature(&self) -> Option<Signature> {
        Some(Signature::of(self.clone()))
    }
}
