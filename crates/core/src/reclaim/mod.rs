//! Decides which replicas end, for everything that needs room which they hold.
//!
//! One planner per pass takes the claims in order. For each it picks one node, and the fewest victims
//! that make the Pod fit there and within its quotas. [`ClaimHistory`] adds what depends on time.

mod attempt;
mod blockers;
mod claim;
mod cuts;
mod donors;
mod fair_share;
mod fewest;
mod history;
mod node_search;
mod overcommit;
mod planner;
mod pods;
mod queue;
mod reclaimable;
mod refused;
mod retries;
mod victims;

pub use claim::{Claim, ClaimId, ClaimState, Claims, Cut};
pub use cuts::Cuts;
pub use fair_share::{Due, serve_shares};
pub use history::{ClaimHistory, UndoneCut};
pub use overcommit::Overcommit;
pub use planner::MAX_CLAIMS;
pub use pods::serve_pods;
