//! Which replicas get a drain, and where their Service leads. The proxy itself is in the binary.

mod failures;
mod network;
mod obstacle;
mod service;

pub use failures::{DrainFailure, DrainFailures};
pub use obstacle::{NoDrain, check, check_spec, container_for};
pub use service::wanted_target;
