//! The figures of `docs/performance.md`: `cargo bench -- [ROW]...`.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a benchmark fails by panicking"
)]
#![allow(clippy::cast_precision_loss, reason = "figures have three digits")]

mod drain;
mod figures;
mod harvest;
mod in_process;
mod large;
mod peer;
mod real;
mod usage;
mod world;

use std::{cell::LazyCell, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};

use self::{
    figures::{Figures, Sheet},
    real::Cluster,
    world::World,
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// Idle room used, calls lost and how long owners wait, beside fixed limits and the peer
    Harvest,
    /// `--once` on 500 nodes, beside the peer and a plain download
    Once,
    /// From a new Pod to a lower MaxScale, beside the peer
    Reaction,
    /// 20 Pod changes a second, beside the peer
    Steady,
    /// What the webhook adds to a create
    Create,
    /// What it adds to the creation of a Pod
    Scale,
    /// The ledger, events and passes on 5,000 nodes, in process
    Core,
    /// The binary's memory on 5,000 nodes, also during a relist
    Memory,
    /// Reviews over TLS on 5,000 nodes
    Reviews,
    /// Inputs with which one tenant could cost the most memory or CPU
    Tenants,
    /// Ten idle nodes, and the binary's size
    Idle,
    /// The drain as a proxy, beside nginx and HAProxy
    Proxy,
    /// How long a neighbour waits for replicas that serve requests, and how the load spreads
    Endings,
}

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Arguments {
    /// What to measure [default: everything]
    rows: Vec<Row>,
    /// Measure only at a tenth of the size, or only at the full size
    #[arg(long)]
    only: Option<Size>,
    /// Leave the Python tool out
    #[arg(long)]
    no_peer: bool,
    /// The Python tool [default: installed from PyPI, under target/]
    #[arg(long, env = "AUTOFISSION_BENCH_PEER", value_name = "PROGRAM")]
    peer: Option<PathBuf>,
    /// Another build to measure, such as the image's
    #[arg(long, env = "AUTOFISSION_BENCH_BINARY", value_name = "PROGRAM")]
    binary: Option<PathBuf>,
    /// An older build, to run beside it in `once`, `reaction`, `steady` and `create`
    #[arg(long, env = "AUTOFISSION_BENCH_BASELINE", value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// The length of `steady` at the full size, for each program
    #[arg(long, default_value = "300", value_parser = clap::value_parser!(u64).range(50..))]
    steady_seconds: u64,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
    #[command(flatten)]
    harvest: harvest::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Size {
    Tenth,
    Full,
}

fn main() {
    if usage::serve_as_launcher() || in_process::serve_as_child() {
        return;
    }
    let arguments = Arguments::parse();
    // `cargo test --all-targets` runs this too.
    if !arguments.bench {
        return eprintln!("These are benchmarks: run `cargo bench`.");
    }
    let wanted = |row| arguments.rows.is_empty() || arguments.rows.contains(&row);
    let absolute = |path: &PathBuf| std::path::absolute(path).unwrap();
    let binary = arguments.binary.as_ref().map(absolute);
    let binary = binary.unwrap_or_else(|| env!("CARGO_BIN_EXE_autofission").into());
    let compared = !arguments.no_peer
        && [Row::Harvest, Row::Once, Row::Reaction, Row::Steady].map(wanted) != [false; 4];
    let peer = compared.then(|| arguments.peer.as_ref().map_or_else(peer::install, absolute));

    let baseline = arguments.baseline.as_ref().map(absolute);

    let mut figures = Figures::default();
    for (size, divisor) in [(Size::Full, 1), (Size::Tenth, 10)] {
        if arguments.only.is_some_and(|only| only != size) {
            continue;
        }
        let mut measure = |row: Row, run: &dyn Fn(&mut Sheet)| {
            if wanted(row) {
                let name = row.to_possible_value().unwrap().get_name().to_owned();
                run(&mut figures.sheet(name, size == Size::Full));
            }
        };
        let cluster = LazyCell::new(|| {
            Cluster::start(World::new(500 / divisor), &binary, baseline.as_deref(), peer.as_deref())
        });
        let steady = Duration::from_secs(arguments.steady_seconds / divisor as u64);
        measure(Row::Once, &|sheet| real::once(&cluster, sheet));
        measure(Row::Reaction, &|sheet| real::reaction(&cluster, sheet));
        measure(Row::Steady, &|sheet| real::steady(&cluster, steady, sheet));
        measure(Row::Create, &|sheet| real::create(&cluster, sheet));
        measure(Row::Scale, &|sheet| real::scale(&cluster, sheet));
        drop(cluster);

        let largest = World::new(5000 / divisor);
        measure(Row::Core, &|sheet| in_process::measure(largest, sheet));
        measure(Row::Memory, &|sheet| large::memory(largest, &binary, sheet));
        measure(Row::Reviews, &|sheet| large::reviews(largest, &binary, sheet));
        measure(Row::Tenants, &|sheet| large::tenants(10 / divisor, &binary, sheet));
        if size == Size::Full {
            measure(Row::Harvest, &|sheet| {
                harvest::measure(&arguments.harvest, &binary, peer.as_deref(), sheet);
            });
            measure(Row::Idle, &|sheet| real::idle(&binary, sheet));
            measure(Row::Proxy, &|sheet| drain::proxy(&binary, sheet));
            measure(Row::Endings, &|sheet| drain::endings(sheet));
        }
    }
    print!("{figures}");
}
