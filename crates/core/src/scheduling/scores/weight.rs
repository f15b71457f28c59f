//! Each plugin gives a node 0 to 100, times its weight. The two resource plugins weigh 1.

pub const MAX_SCORE: i64 = 100;

pub const TAINT_TOLERATION: i64 = 3;
pub const NODE_AFFINITY: i64 = 2;
pub const POD_TOPOLOGY_SPREAD: i64 = 2;
pub const INTER_POD_AFFINITY: i64 = 2;
