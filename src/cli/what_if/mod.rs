//! `--with` and `--without-node`: the cluster as it would be.

mod change;
mod daemon_sets;
mod draft;
mod injection;
mod nodes;
mod notice;
mod objects;
mod ownership;
mod pods;
mod rollout;
mod stored;
mod workload;
mod workloads;

pub use change::{Change, WhatIf};
