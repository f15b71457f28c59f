//! Logs, metrics and health.

mod health;
mod log;
mod markers;
mod metrics;

pub use health::Readiness;
pub use log::{FATAL, LogFormat, LogLevel, LogOnce, start_log};
pub use markers::{Marker, Markers};
pub use metrics::{Gauges, Metrics};
