//! `LeastAllocated` and `BalancedAllocation`: the emptiest node, with CPU and memory used alike.

use super::weight::MAX_SCORE;
use crate::{
    model::{CPU, MEMORY, PodInfo},
    scheduling::{filter::Context, free_resources::FreeResources},
};

/// Each pair is of CPU and memory.
pub struct NodeResources {
    columns: [Option<usize>; 2],
    /// By node.
    allocatable: Vec<[i64; 2]>,
}

/// A Pod's CPU and memory.
pub struct Requests {
    stated: [i64; 2],
    unstated: [i64; 2],
}

impl Requests {
    pub fn of(pod: &PodInfo) -> Self {
        let amounts = &pod.usage.amounts;
        let stated = [narrow(amounts.of(&CPU)), narrow(amounts.of(&MEMORY))];
        Self { stated, unstated: pod.usage.unstated }
    }
}

impl NodeResources {
    pub fn new(context: &Context) -> Self {
        let mut allocatable = Vec::with_capacity(context.cluster.node_count());
        for entry in &context.cluster.snapshot.nodes {
            let amounts = &entry.node.allocatable;
            allocatable.push([narrow(amounts.of(&CPU)), narrow(amounts.of(&MEMORY))]);
        }
        let free = &context.room.free;
        Self { columns: [free.column(&CPU), free.column(&MEMORY)], allocatable }
    }

    /// The sum of both scores. `unstated` is that of the node's Pods.
    #[expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, reason = "a score")]
    pub fn score(
        &self,
        pod: &Requests,
        free: &FreeResources,
        node_index: usize,
        unstated: [i64; 2],
    ) -> i64 {
        let mut percent_free = 0;
        let mut fractions_used = [None; 2];
        let mut resources = 0;
        for (position, allocatable) in self.allocatable[node_index].into_iter().enumerate() {
            let Some(column) = self.columns[position] else { continue };
            if allocatable <= 0 {
                continue;
            }
            let left = (narrow(free.in_column(node_index, column)) - pod.stated[position]).max(0);
            fractions_used[position] = Some((allocatable - left) as f64 / allocatable as f64);
            let unstated = unstated[position].saturating_add(pod.unstated[position]);
            percent_free += left.saturating_sub(unstated).max(0) * MAX_SCORE / allocatable;
            resources += 1;
        }
        let least_allocated = if resources == 2 { percent_free / 2 } else { percent_free };
        if pod.stated == [0, 0] {
            return least_allocated;
        }
        let deviation = match fractions_used {
            [Some(cpu), Some(memory)] => ((cpu - memory) / 2.0).abs(),
            _ => 0.0,
        };
        least_allocated + ((1.0 - deviation) * MAX_SCORE as f64) as i64
    }
}

/// Small enough to be multiplied by a score in 64 bits, where division is several times quicker.
fn narrow(amount: i128) -> i64 {
    const LARGEST: i64 = i64::MAX / (2 * MAX_SCORE);
    i64::try_from(amount.max(0)).unwrap_or(LARGEST).min(LARGEST)
}
