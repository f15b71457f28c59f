//! What Autofission makes of the scheduler's answer.
//!
//! A [`Plan`] says what a Function's replica is, and an [`Evaluator`] gives it its [`Verdict`].

mod ceiling;
mod claims;
mod coverage;
mod cuts;
mod daemon_pods;
mod devices;
mod drift;
mod evaluator;
mod fair_share;
mod limit;
mod namespace_weight;
mod object_counts;
mod plan;
mod quota;
mod replicas;
mod report;
mod resized;
mod room;
mod settings;
mod state;
mod storage_quota;
mod stored;
#[cfg(test)]
mod tests;
mod tiers;
mod unknown;
mod verdict;

pub use claims::{Claim, ClaimHistory, ClaimId, ClaimState, Cut, MAX_CLAIMS, UndoneCut};
pub use evaluator::{Evaluator, FitDetail};
pub use fair_share::NamespaceShare;
pub use limit::Limit;
pub use namespace_weight::MalformedWeight;
pub use plan::{Plan, Plans};
pub use quota::QuotaFit;
pub use report::{Report, State};
pub use room::ClusterRoom;
pub use settings::{Settings, Sharing, WriteTo};
pub use tiers::{ClassChange, ReplicaTiers, TierClass, TierProblem, TierSettings};
pub use unknown::Unknown;
pub use verdict::{Sizing, Verdict};
