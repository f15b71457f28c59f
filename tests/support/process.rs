//! Child processes with captured output.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::sandbox::{process_group, scratch};
use super::wait::{PATIENCE, eventually_within, within};

/// A running program. Dropping it kills it, and during a panic shows the end of its log.
pub struct Process {
    name: String,
    child: Child,
    directory: PathBuf,
}

/// What a program left behind.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program to its end.
pub fn run(command: &mut Command) -> Finished {
    Process::spawn(command).wait_for(Duration::from_mins(5))
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let name = command.get_program().display().to_string();
        let directory = scratch("output");
        let child = command
            .process_group(process_group())
            .stdin(Stdio::null())
            .stdout(File::create(directory.join("stdout")).unwrap())
            .stderr(File::create(directory.join("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, directory }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.join(stream)).unwrap_or_default()).into()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for `ready`, and fails at once if the program ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut ready: impl FnMut() -> bool) {
        let mut running = true;
        eventually_within(2 * PATIENCE, what, || {
            running = self.is_running();
            !running || ready()
        });
        assert!(running, "{} ended while waiting for {what}", self.name);
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it has been reaped, its pid may be another process's.
        assert!(self.is_running(), "{} has already ended", self.name);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// SIGTERM, then waits for the end.
    pub fn terminate(&mut self) -> Finished {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// SIGKILL, then waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        self.wait_for(PATIENCE)
    }

    #[track_caller]
    pub fn wait_for(&mut self, limit: Duration) -> Finished {
        let what = format!("{} to end", self.name);
        let status = within(limit, &what, || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout: self.stdout(), stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            // No metrics are served, and the HPA says so every second.
            let lines: Vec<_> =
                log.lines().filter(|line| !line.contains("pods.metrics.k8s.io")).collect();
            let tail = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("--- end of the log of {} ---\n{tail}", self.name);
        }
        let _ = fs::remove_dir_all(&self.directory);
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }
}

/// A figure of a running process's memory, by its name in `/proc/PID/status`, such as `VmHWM`.
pub fn memory_kib(pid: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.expect("it still runs").trim_end_matches("kB").trim().parse().unwrap()
}
