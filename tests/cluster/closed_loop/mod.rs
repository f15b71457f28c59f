//! Autofission with the real scheduler and the real Deployment, ReplicaSet, quota and HPA controllers.

mod claims;
mod install;
mod promise;
mod replay;
mod replay_cluster;
mod requests;
mod rig;
mod sharing;
mod teams;
mod tiers;
mod tutorial;
mod write_to;
mod yielding;
