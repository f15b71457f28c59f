//! Starts and ends one replica's containers as a kubelet does. The drain and its hook are real.
//!
//! There is no network namespace, so each Pod has a loopback address of its own.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::runtime::{self, Calls, OnSigterm, Server};
use crate::binary::Autofission;
use crate::client::Client;
use crate::kubelet::{ready_status, report};
use crate::objects::Object;
use crate::process::Process;
use crate::sandbox::scratch;

pub const UNPULLABLE_IMAGE: &str = "example.test/missing:1";
const DRAIN: &str = "autofission-drain";
const TICK: Duration = Duration::from_millis(10);
/// The least that a kubelet allows between SIGTERM and SIGKILL.
const MINIMUM_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Run,
    End { grace: Duration },
    Abandon,
}

/// Dropping it kills the containers.
pub struct PodWorker {
    order: Arc<Mutex<Order>>,
    /// Returns whether a container had to be killed.
    thread: Option<JoinHandle<bool>>,
}

impl PodWorker {
    pub fn start(api: &Client, pod: &Value, on_sigterm: OnSigterm, calls: &Calls) -> Self {
        let order = Arc::new(Mutex::new(Order::Run));
        let sandbox = Sandbox::new(pod, order.clone());
        let (api, calls) = (api.clone(), calls.clone());
        Self { order, thread: Some(thread::spawn(move || sandbox.run(&api, on_sigterm, &calls))) }
    }

    /// A grace that has begun cannot be changed.
    pub fn end(&self, grace: Duration) {
        let mut order = self.order.lock();
        if *order == Order::Run {
            *order = Order::End { grace };
        }
    }

    /// Once, when the containers have ended: whether one had to be killed.
    pub fn take_result(&mut self) -> Option<bool> {
        Some(self.thread.take_if(|thread| thread.is_finished())?.join().unwrap())
    }
}

impl Drop for PodWorker {
    fn drop(&mut self) {
        *self.order.lock() = Order::Abandon;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Sandbox {
    pod: Value,
    address: Ipv4Addr,
    /// Stands for the drain's volume.
    volume: PathBuf,
    order: Arc<Mutex<Order>>,
}

impl Sandbox {
    fn new(pod: &Value, order: Arc<Mutex<Order>>) -> Self {
        // Far from those of another test process, and from the Services' 127.77.
        static NEXT: LazyLock<AtomicU32> =
            LazyLock::new(|| AtomicU32::new(fastrand::u32(0x7f80_0000..0x7ff0_0000)));
        let address = NEXT.fetch_add(1, Ordering::Relaxed).into();
        Self { pod: pod.clone(), address, volume: scratch("volume"), order }
    }

    fn run(self, api: &Client, on_sigterm: OnSigterm, calls: &Calls) -> bool {
        let containers = self.pod["spec"]["containers"].as_array().unwrap();
        let server = Server::start(SocketAddr::from((self.address, 8888)), self.pod.name(), calls);
        let mut runtime = runtime::process(on_sigterm);
        let runtime_id = runtime.id();
        let mut drain = None;
        let mut status = ready_status();
        match containers.iter().find(|container| container["name"] == DRAIN) {
            Some(container) if container["image"] == UNPULLABLE_IMAGE => status = pull_failure(),
            Some(container) => drain = Some((container, self.start_drain(container))),
            None => {}
        }
        // The API server refuses a loopback endpoint. `KubeProxy` undoes this, and dials no other.
        let [_, b, c, d] = self.address.octets();
        let ip = Ipv4Addr::new(10, b, c, d);
        report(api, &self.pod, &status.with(json!({"podIP": ip, "podIPs": [{"ip": ip}]})));

        let grace = loop {
            let order = *self.order.lock();
            match order {
                Order::Run => thread::sleep(TICK),
                Order::End { grace } => break grace,
                Order::Abandon => return false,
            }
        };
        let deadline = Instant::now() + grace;
        thread::scope(|scope| {
            let drain = drain.map(|(container, mut process)| {
                let sandbox = &self;
                scope.spawn(move || sandbox.stop(container, &mut process, deadline, runtime_id))
            });
            let mut killed = self.stop(&containers[0], &mut runtime, deadline, runtime_id);
            drop(server);
            killed |= drain.is_some_and(|drain| drain.join().unwrap());
            killed
        })
    }

    fn start_drain(&self, container: &Value) -> Process {
        let arguments = self.localize(&container["args"], 0);
        let mut drain = Autofission::new().args(arguments).spawn();
        while !drain.log().contains("listening on") {
            assert!(drain.is_running(), "the drain failed: {}", drain.log());
            thread::sleep(TICK);
        }
        drain
    }

    /// The hook, SIGTERM, and at the deadline SIGKILL. Returns whether it came to that.
    fn stop(
        &self,
        container: &Value,
        process: &mut Process,
        deadline: Instant,
        runtime_id: u32,
    ) -> bool {
        let hook = &container["lifecycle"]["preStop"];
        if let Some(seconds) = hook["sleep"]["seconds"].as_u64() {
            self.wait(deadline.min(Instant::now() + Duration::from_secs(seconds)), || false);
        }
        let command = self.localize(&hook["exec"]["command"], runtime_id);
        // A hook that cannot be run fails, and SIGTERM follows at once.
        if let Some(program) = command.first().map(Path::new).filter(|program| program.is_file()) {
            let mut hook = Autofission::from_path(program).args(&command[1..]).spawn();
            self.wait(deadline, || !hook.is_running());
        }
        process.signal(Signal::TERM);
        let deadline = deadline.max(Instant::now() + MINIMUM_GRACE);
        let exited = self.wait(deadline, || !process.is_running());
        process.kill();
        !exited
    }

    fn wait(&self, deadline: Instant, mut is_done: impl FnMut() -> bool) -> bool {
        while !is_done() && Instant::now() < deadline && *self.order.lock() != Order::Abandon {
            thread::sleep(TICK);
        }
        is_done()
    }

    /// Puts this Pod's address, volume and process in place of those that a container would see.
    fn localize(&self, words: &Value, runtime_id: u32) -> Vec<String> {
        let address = self.address.to_string();
        let localize = |word: &Value| {
            word.text("")
                .replace("127.0.0.1", &address)
                .replace("[::]", &address)
                .replace("/autofission-drain/", &format!("{}/", self.volume.display()))
                .replace("--interrupt=1", &format!("--interrupt={runtime_id}"))
        };
        words.as_array().into_iter().flatten().map(localize).collect()
    }
}

impl Drop for Sandbox {
    /// What the hook left running ends with the container.
    fn drop(&mut self) {
        for process in fs::read_dir("/proc").unwrap().flatten() {
            let program = fs::read_link(process.path().join("exe"));
            if program.is_ok_and(|program| program.starts_with(&self.volume))
                && let Some(id) = process.file_name().to_str().and_then(|id| id.parse().ok())
            {
                let _ = kill_process(Pid::from_raw(id).unwrap(), Signal::KILL);
            }
        }
        let _ = fs::remove_dir_all(&self.volume);
    }
}

fn pull_failure() -> Value {
    let waiting = json!({"reason": "ErrImagePull", "message": "failed to pull and unpack image"});
    json!({"phase": "Pending", "containerStatuses": [{
        "name": DRAIN,
        "image": UNPULLABLE_IMAGE,
        "imageID": "",
        "ready": false,
        "restartCount": 0,
        "state": {"waiting": waiting},
    }]})
}
