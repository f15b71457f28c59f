//! What follows from a Function's spec and the flags, before any node is looked at.

mod drift;
mod function_plan;
mod limit;
mod plans;
mod settings;
mod stored;
mod tiers;
mod unknown;

pub use function_plan::Plan;
pub use limit::Limit;
pub use plans::Plans;
pub use settings::{Settings, Sharing, WriteTo};
pub use tiers::{CannotGiveWay, ClassChange, ReplicaTiers, TierClass, TierProblem, TierSettings};
pub use unknown::Unknown;
