//! The controller as a process.

mod config;
mod error;
mod function_versions;
mod run;
mod signals;
#[cfg(test)]
mod tests;

pub use config::{Config, WebhookConfig};
pub use run::run;
