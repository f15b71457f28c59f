//! The CPU time and memory of processes.

use std::{env, fs, path::Path, process::Command, time::Instant};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde::{Deserialize, Serialize};

use test_support::{Autofission, memory_kib};

const LAUNCH: &str = "AUTOFISSION_BENCH_LAUNCH";

/// In seconds and MiB.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    pub peak: f64,
}

/// A child's peak memory starts at its parent's, so a fresh copy of this program starts it.
pub fn launcher(program: &Path) -> Autofission {
    Autofission::from_path(&env::current_exe().unwrap()).env(LAUNCH, program)
}

impl Usage {
    pub fn of(launcher: Autofission) -> Self {
        serde_json::from_str(&launcher.run().succeeds().stdout).unwrap()
    }
}

/// Returns whether this process is a launcher.
pub fn serve_as_launcher() -> bool {
    let Some(program) = env::var_os(LAUNCH) else { return false };
    let mut command = Command::new(program);
    command.args(env::args_os().skip(1)).env_remove(LAUNCH).stdout(std::io::stderr());
    let started = Instant::now();
    let status = command.status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let wall = started.elapsed().as_secs_f64();
    assert!(status.success(), "{command:?}: {status}");
    let used = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let cpu = (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6;
    let usage = Usage { wall, cpu, peak: used.max_rss() as f64 / 1024.0 };
    println!("{}", serde_json::to_string(&usage).unwrap());
    true
}

/// In MiB.
pub fn resident(pid: u32) -> f64 {
    memory(pid, "VmRSS")
}

/// In MiB: what it shares with no other run of the same program.
pub fn anonymous(pid: u32) -> f64 {
    memory(pid, "RssAnon")
}

/// In MiB, since the program began.
pub fn peak(pid: u32) -> f64 {
    memory(pid, "VmHWM")
}

fn memory(pid: u32, field: &str) -> f64 {
    memory_kib(pid, field) as f64 / 1024.0
}

/// User and system time so far, in seconds.
pub fn cpu(pid: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let times = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

/// The percentage of one core that a process uses during `work`.
pub fn load(pid: u32, work: impl FnOnce()) -> f64 {
    let before = cpu(pid);
    let started = Instant::now();
    work();
    (cpu(pid) - before) / started.elapsed().as_secs_f64() * 100.0
}
