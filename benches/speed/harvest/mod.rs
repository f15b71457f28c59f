//! Useful work on idle room, and what it costs the room's owners.
//!
//! Each contender has a cluster of its own, and they run at once, on the same seed.

mod calls;
mod cluster;
mod metrics_api;
mod owners;
mod picture;
mod run;

use std::{
    path::{Path, PathBuf},
    thread,
};

use clap::{Args, ValueEnum};

use self::{calls::Load, cluster::Totals};
use crate::figures::{Sheet, percentile};

pub const NODES: [&str; 3] = ["a", "b", "c"];
/// In millicores. A node holds 16 replicas.
pub const NODE_CPU: i64 = 8000;
pub const CLUSTER_CPU: i64 = 3 * NODE_CPU;
pub const REPLICA_CPU: i64 = 500;

#[derive(Args)]
#[command(next_help_heading = "harvest")]
pub struct Options {
    /// A folder with invocations.csv and durations.csv, as in Azure's trace of 2019 [default: a seeded load]
    #[arg(long, value_name = "DIRECTORY")]
    trace: Option<PathBuf>,
    /// Only this load
    #[arg(long)]
    load: Option<LoadKind>,
    /// Only these contenders
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How long each load is measured
    #[arg(long, default_value = "10", value_parser = clap::value_parser!(u32).range(1..=480))]
    minutes: u32,
    #[arg(long, default_value = "1")]
    seed: u64,
    /// The Functions' --targetcpu
    #[arg(long, default_value = "80", value_name = "PERCENT")]
    target_cpu: u32,
    /// Where to draw Autofission's run under the backlog
    #[arg(long, value_name = "FILE.svg")]
    picture: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum LoadKind {
    Backlog,
    Trace,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Contender {
    /// The owners alone, to which their waits are compared
    #[value(skip)]
    NoFunction,
    /// A MaxScale that fits beside the owners' peak
    Cautious,
    /// A MaxScale that fills the cluster
    Generous,
    Python,
    Autofission,
}

pub fn measure(options: &Options, binary: &Path, peer: Option<&Path>, sheet: &mut Sheet) {
    let mut contenders = vec![Contender::NoFunction];
    contenders.extend(Contender::value_variants().iter().filter(|each| {
        (options.contenders.is_empty() || options.contenders.contains(each))
            && (**each != Contender::Python || peer.is_some())
    }));
    for kind in [LoadKind::Backlog, LoadKind::Trace] {
        if options.load.is_some_and(|only| only != kind) {
            continue;
        }
        let load = match kind {
            LoadKind::Backlog => Load::Backlog,
            LoadKind::Trace => {
                Load::replay(options.trace.as_deref(), options.minutes, options.seed)
            }
        };
        let results: Vec<_> = thread::scope(|scope| {
            let run = |contender: &Contender| {
                let (contender, load) = (*contender, &load);
                scope.spawn(move || run::run(contender, load, options, binary, peer))
            };
            let runs: Vec<_> = contenders.iter().map(run).collect();
            runs.into_iter().map(|run| run.join().unwrap()).collect()
        });
        for (contender, totals) in contenders.iter().zip(&results).skip(1) {
            let mut put = |figure: &str, value| {
                sheet.put(format!("{kind:?}, {contender:?}: {figure}"), value);
            };
            report(totals, &results[0], &mut put);
            if let (LoadKind::Backlog, Contender::Autofission, Some(path)) =
                (kind, contender, &options.picture)
            {
                picture::draw(&totals.samples, path);
            }
        }
    }
}

fn report(totals: &Totals, alone: &Totals, put: &mut dyn FnMut(&str, f64)) {
    let sum = |read: fn(&cluster::Sample) -> f64| totals.samples.iter().map(read).sum::<f64>();
    let idle = sum(cluster::Sample::idle);
    put(
        "idle room used, %",
        sum(|sample| (sample.base + sample.surplus).min(sample.idle())) / idle * 100.0,
    );
    put(
        "idle room above the ceilings, %",
        sum(|sample| (sample.idle() - sample.ceilings).max(0.0)) / idle * 100.0,
    );
    put("calls completed", totals.completed.into());
    put("calls lost, of those shorter than the surplus grace", totals.lost_short.into());
    put("calls lost, of the longer ones", totals.lost_long.into());

    let mut delays = Vec::new();
    for (workload, waits) in &totals.waits {
        let without =
            alone.waits.get(workload).into_iter().flatten().chain(std::iter::repeat(&0.0));
        delays.extend(waits.iter().zip(without).map(|(with, without)| with - without));
    }
    put("owners' Pods", delays.len() as f64);
    put("an owner waits longer, median, s", percentile(&delays, 50));
    put("an owner waits longer, p99, s", percentile(&delays, 99));
    put("the longest call on a replica that ended, s", totals.longest_drained_call);
    put("replicas ended", totals.ended.into());
    put("the fewest that would have made the room", totals.fewest[0] as f64);
    put("the fewest that also keep 5% free", totals.fewest[1] as f64);
    put("writes of MaxScale", totals.writes.into());
    put("reversals within 5 s", totals.reversals.into());
}
