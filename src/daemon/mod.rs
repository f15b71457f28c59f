//! The controller as a process.

mod config;
mod error;
mod run;
mod signals;
#[cfg(test)]
mod tests;

pub use config::{Config, WebhookConfig};
pub use run::run;
