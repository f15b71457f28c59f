//! Logs, metrics and health. Callers pass in what is reported, so it imports none of them.

mod borrowed;
mod gauges;
mod health;
mod log;
mod markers;
mod metrics;
mod pages;

pub use gauges::Gauges;
pub use health::{Readiness, health_routes};
pub use log::{FATAL, LogFormat, LogLevel, LogOnce, start_log};
pub use markers::{Marker, Markers};
pub use metrics::Metrics;
