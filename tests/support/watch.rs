//! Runs a stand-in on watches, so that it costs nothing while the cluster is at rest.

use std::io::BufRead;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::client::Client;
use super::kinds::Kind;
use super::objects::Object;

const TICK: Duration = Duration::from_millis(50);

pub struct Change {
    pub object: Value,
    pub deleted: bool,
}

pub trait Controller: Send + 'static {
    fn observe(&mut self, change: Change);
    /// Called after each batch of changes, and at every tick.
    fn reconcile(&mut self);
}

/// Stops its controller when dropped.
pub struct Running<C> {
    controller: Arc<Mutex<C>>,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl<C: Controller> Running<C> {
    /// The controller is told of every change to these kinds from now on.
    pub fn start(api: &Client, kinds: &[&str], controller: C) -> Self {
        let stopped = Arc::new(AtomicBool::new(false));
        let (sender, changes) = mpsc::channel();
        for kind in kinds {
            Watch::start(api, kind, sender.clone(), stopped.clone());
        }
        let controller = Arc::new(Mutex::new(controller));
        let thread = thread::spawn({
            let controller = controller.clone();
            let stopped = stopped.clone();
            move || {
                while !stopped.load(Ordering::Relaxed) {
                    let first = changes.recv_timeout(TICK);
                    assert!(
                        !matches!(first, Err(mpsc::RecvTimeoutError::Disconnected))
                            || stopped.load(Ordering::Relaxed),
                        "the watches ended"
                    );
                    let mut controller = controller.lock();
                    for change in first.into_iter().chain(changes.try_iter()) {
                        controller.observe(change);
                    }
                    controller.reconcile();
                }
            }
        });
        Self { controller, stopped, thread: Some(thread) }
    }

    pub fn lock(&self) -> MutexGuard<'_, C> {
        self.controller.lock()
    }
}

impl<C> Drop for Running<C> {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            assert!(thread.join().is_ok() || thread::panicking(), "a stand-in failed");
        }
    }
}

struct Watch {
    api: Client,
    collection: String,
    version: String,
    changes: mpsc::Sender<Change>,
}

impl Watch {
    /// Nobody joins the thread: it only reads, and ends with its current request.
    fn start(api: &Client, kind: &str, changes: mpsc::Sender<Change>, stopped: Arc<AtomicBool>) {
        let collection = Kind::named(kind).collection(None);
        let list = api.request("GET", &format!("{collection}?limit=1"), &Value::Null).ok();
        let version = list.version().to_owned();
        let mut watch = Self { api: api.clone(), collection, version, changes };
        thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                if let Err(error) = watch.follow_one_request() {
                    assert!(stopped.load(Ordering::Relaxed), "{}: {error}", watch.collection);
                }
            }
        });
    }

    fn follow_one_request(&mut self) -> anyhow::Result<()> {
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds=30&resourceVersion={}",
            self.collection, self.version
        );
        for line in self.api.http.stream(&path)?.lines() {
            let mut event: Value = serde_json::from_str(&line?)?;
            let object = event["object"].take();
            object.version().clone_into(&mut self.version);
            match event.text("/type") {
                "ADDED" | "MODIFIED" => self.changes.send(Change { object, deleted: false })?,
                "DELETED" => self.changes.send(Change { object, deleted: true })?,
                "BOOKMARK" => {}
                _ => anyhow::bail!("the watch failed: {event} {object}"),
            }
        }
        Ok(())
    }
}
