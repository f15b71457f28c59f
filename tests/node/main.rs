//! The real image and chart on a real node: `cargo test --test node -- --ignored`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod chart;
mod functions;
mod images;
mod machine;

use std::time::{Duration, Instant};

use functions::Functions;
use machine::Machine;
use test_support::eventually_within;

/// With more patience than elsewhere, since the guest may be emulated.
#[track_caller]
fn wait(what: &str, holds: impl FnMut() -> bool) {
    let start = Instant::now();
    eventually_within(Duration::from_mins(4), what, holds);
    println!("{:>6.1?} for {what}", start.elapsed());
}

/// One test, because a guest is slow to boot and each step builds on the last.
#[test]
#[ignore = "boots a virtual machine"]
fn the_whole_job_on_a_real_node() {
    let machine = Machine::start();
    let release = chart::installs(&machine.plane);
    chart::takes_up_a_new_certificate(&machine.plane.api, &release);

    let functions = Functions::start(&machine);
    functions.a_plain_one_gives_way();
    functions.an_extra_base_replica_is_replaced();
    functions.a_restricted_one_that_ignores_sigterm_gives_way();

    let unpullable = format!("--set=drain.image={}", test_support::traffic::UNPULLABLE_IMAGE);
    chart::upgrades_with_no_failed_review(&machine.plane.api, &release, &unpullable);
    functions.one_whose_drain_cannot_be_pulled_runs_without();
    functions.get_their_own_max_scale_back(&release);
}
