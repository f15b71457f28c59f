//! Autofission as its users meet it: the binary and the chart, against a real API server.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod admission_create;
mod admission_update;
mod apply;
mod availability;
mod bad_input;
mod capacity;
mod certificates;
mod chart;
mod chart_confinement;
mod chart_tiers;
mod closed_loop;
mod command_line;
mod cuts;
mod differential;
mod drain;
mod encodings;
mod faults;
mod harness;
mod kubeconfigs;
mod leaving;
mod limits;
mod manual;
mod metrics;
mod migration;
mod mock;
mod pod_admission;
mod policy;
mod proxy;
mod reconciling;
mod recorded;
mod scene;
mod soak;
mod subcommands;
mod trial;
mod write_rules;
mod write_to;
mod wrong_view;
