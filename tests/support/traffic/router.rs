//! Steady callers behind a stand-in for Fission's router.
//!
//! It keeps connections as Fission's does at its defaults, and dials again when it is refused.
//! Unlike Fission's it sends no request again, not even a GET.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::kube_proxy::KubeProxy;
use super::message::Message;
use super::runtime::Calls;
use crate::wait::PATIENCE;

const MAX_IDLE: usize = 32;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const REDIAL_PERIOD: Duration = Duration::from_millis(50);

/// Half send GETs and half POSTs, each as soon as its last is answered.
pub struct Callers {
    router: Arc<Router>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
pub struct Outcome {
    pub sent: usize,
    /// What went wrong with each that failed.
    pub failed: Vec<String>,
    pub ran_twice: usize,
}

struct Router {
    /// Connects to the Function's Service, unless that is refused.
    dial: Box<dyn Fn() -> Option<TcpStream> + Send + Sync>,
    /// The one that was used last is last.
    idle: Mutex<Vec<(TcpStream, Instant)>>,
    finished: AtomicUsize,
    failed: Mutex<Vec<String>>,
    /// The Pods that have named themselves in an answer.
    answered_by: Mutex<HashSet<String>>,
    stopped: AtomicBool,
}

impl Callers {
    pub fn start(
        kube_proxy: &KubeProxy,
        function: &str,
        count: usize,
        call_millis: RangeInclusive<u64>,
    ) -> Self {
        let (kube_proxy, function) = (kube_proxy.clone(), function.to_owned());
        let dial = move || TcpStream::connect(kube_proxy.pick(&function)?).ok();
        Self::dialing(dial, count, call_millis)
    }

    pub fn dialing(
        dial: impl Fn() -> Option<TcpStream> + Send + Sync + 'static,
        count: usize,
        call_millis: RangeInclusive<u64>,
    ) -> Self {
        let router = Arc::new(Router {
            dial: Box::new(dial),
            answered_by: Mutex::default(),
            idle: Mutex::default(),
            finished: AtomicUsize::new(0),
            failed: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let start = |method| {
            let (router, call_millis) = (router.clone(), call_millis.clone());
            thread::spawn(move || router.keep_calling(method, &call_millis))
        };
        let threads = ["GET", "POST"].into_iter().cycle().take(count).map(start).collect();
        Self { router, threads }
    }

    /// The calls that have been answered or have failed.
    pub fn finished(&self) -> usize {
        self.router.finished.load(Relaxed)
    }

    pub fn was_answered_by(&self, pod: &str) -> bool {
        self.router.answered_by.lock().contains(pod)
    }

    /// Waits for the calls in flight.
    pub fn stop(mut self, calls: &Calls) -> Outcome {
        self.router.stopped.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            thread.join().unwrap();
        }
        let mut runs = HashMap::<_, usize>::new();
        for call in calls.lock().iter() {
            *runs.entry(call.id.clone()).or_default() += 1;
        }
        Outcome {
            sent: self.finished(),
            failed: self.router.failed.lock().clone(),
            ran_twice: runs.values().filter(|count| **count > 1).count(),
        }
    }
}

impl Drop for Callers {
    fn drop(&mut self) {
        self.router.stopped.store(true, Relaxed);
    }
}

impl Outcome {
    #[track_caller]
    pub fn assert_nothing_lost(&self) {
        assert!(self.sent > 0 && self.failed.is_empty() && self.ran_twice == 0, "{self:#?}");
    }
}

impl Router {
    fn keep_calling(&self, method: &str, call_millis: &RangeInclusive<u64>) {
        while !self.stopped.load(Relaxed) {
            if let Err(error) = self.call(method, fastrand::u64(call_millis.clone())) {
                self.failed.lock().push(format!("{method}: {error}"));
            }
            self.finished.fetch_add(1, Relaxed);
        }
    }

    fn call(&self, method: &str, millis: u64) -> io::Result<()> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT.fetch_add(1, Relaxed).to_string();
        let body = if method == "POST" { "Content-Length: 2\r\n\r\n{}" } else { "\r\n" };
        let request = format!(
            "{method} / HTTP/1.1\r\nHost: function\r\nCall-Id: {id}\r\nCall-Ms: {millis}\r\n{body}"
        );
        let mut stream = self.take_idle().map_or_else(|| self.dial(), Ok)?;
        stream.write_all(request.as_bytes())?;
        let response = Message::read(&mut BufReader::new(&stream))?;
        if response.status() != "200" || response.body != id.as_bytes() {
            return Err(io::Error::other(response.head));
        }
        self.answered_by.lock().extend(response.header("pod").map(str::to_owned));
        let mut idle = self.idle.lock();
        if !response.closes() && idle.len() < MAX_IDLE {
            idle.push((stream, Instant::now()));
        }
        Ok(())
    }

    fn take_idle(&self) -> Option<TcpStream> {
        let mut idle = self.idle.lock();
        let mut latest_first = std::iter::from_fn(|| idle.pop());
        let found =
            latest_first.find(|(stream, since)| since.elapsed() < IDLE_TIMEOUT && is_open(stream));
        found.map(|(stream, _)| stream)
    }

    fn dial(&self) -> io::Result<TcpStream> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            if let Some(stream) = (self.dial)() {
                stream.set_read_timeout(Some(PATIENCE))?;
                return Ok(stream);
            }
            thread::sleep(REDIAL_PERIOD);
        }
        Err(io::Error::other("no replica accepts a connection"))
    }
}

/// Go watches its idle connections, and drops one that the other side has closed.
fn is_open(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let peeked = stream.peek(&mut [0]);
    stream.set_nonblocking(false).unwrap();
    peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}
