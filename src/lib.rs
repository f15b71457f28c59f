//! Keeps each opted-in Fission Function's `MaxScale` equal to what the cluster has room for.
//!
//! The product is the `autofission` binary. This library is its body, and has no other interface.

mod cli;
mod client;
mod controller;
mod daemon;
mod drain;
mod manifests;
mod server;
mod telemetry;

/// Does what the process's arguments and environment ask.
#[must_use]
pub fn run() -> std::process::ExitCode {
    cli::run()
}
