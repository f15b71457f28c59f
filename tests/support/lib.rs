//! A real Kubernetes control plane on loopback, and the means to run Autofission against it.
//!
//! Everything is synchronous, and panics with the reason when it cannot do what was asked.
//!
//! ```ignore
//! let plane = ControlPlane::lease();
//! plane.api.load(&[node("a", "4", "8Gi"), environment("python", "490m", "240Mi")]);
//! let hello = plane.api.create(&function("hello", "python"));
//! let _daemon = plane.autofission().args(["--settle-seconds=0"]).daemon();
//! eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));
//! ```

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a harness fails by panicking"
)]

mod account;
mod binary;
mod client;
mod crds;
pub mod download;
mod executor;
pub mod forwarder;
mod http;
mod https;
mod kinds;
mod kubelet;
mod metrics;
mod objects;
mod pki;
mod plane;
mod pool;
mod process;
pub mod release;
mod sandbox;
pub mod tools;
pub mod traffic;
mod wait;
pub mod watch;
mod webhook;
mod wipe;
pub mod workloads;

pub use account::{Account, peer_rules};
pub use binary::{Autofission, Daemon, RUN_AS_BINARY};
pub use client::Client;
pub use crds::Crds;
pub use executor::Executor;
pub use http::{Http, Reply, provider};
pub use https::serve_json;
pub use kubelet::{Kubelet, PodRecord, ready_status, report};
pub use metrics::Metrics;
pub use objects::*;
pub use pki::{Authority, Pair};
pub use plane::{ControlPlane, GUEST_API_ADDRESS, scheduler_config};
pub use pool::Lease;
pub use process::{Finished, Process, memory_kib, run};
pub use sandbox::{fixture, free_port, repository, scratch};
pub use tools::tool;
pub use wait::{
    PATIENCE, consistently, eventually, eventually_eq, eventually_some, eventually_within, within,
};
pub use webhook::{Webhook, review};
