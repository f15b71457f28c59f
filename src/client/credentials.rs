//! A client whose credentials are read again when they expire, or the API server refuses them.

use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;

/// Reading them may run a credential plugin, and every watch is refused at about the same time.
const MIN_RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// Makes a client from the files as they are now.
type Load = Box<dyn Fn() -> BoxFuture<'static, Option<SignedIn>> + Send + Sync>;

#[derive(Clone)]
pub struct SignedIn {
    pub client: kube::Client,
    pub expires: Option<Instant>,
}

pub struct Credentials {
    current: Mutex<Loaded>,
    load: Load,
    /// Locked during a reload, so that other requests wait for its result.
    last_reload: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub struct Loaded {
    pub signed_in: SignedIn,
    generation: u64,
}

impl Credentials {
    pub fn new(signed_in: SignedIn, load: Load) -> Self {
        let current = Mutex::new(Loaded { signed_in, generation: 0 });
        Self { current, load, last_reload: tokio::sync::Mutex::default() }
    }

    /// Expired ones, if no others can be had. The API server may still take them.
    pub async fn current(&self) -> Loaded {
        let current = self.current.lock().clone();
        if current.signed_in.expires.is_none_or(|expires| expires > Instant::now()) {
            return current;
        }
        self.replace(&current).await.unwrap_or(current)
    }

    /// Newer ones, if they can be had now.
    pub async fn replace(&self, used: &Loaded) -> Option<Loaded> {
        let mut last_reload = self.last_reload.lock().await;
        let current = self.current.lock().clone();
        if current.generation != used.generation {
            return Some(current);
        }
        if last_reload.is_some_and(|time| time.elapsed() < MIN_RELOAD_INTERVAL) {
            return None;
        }
        let signed_in = (self.load)().await;
        *last_reload = Some(Instant::now());
        let loaded = Loaded { signed_in: signed_in?, generation: current.generation + 1 };
        *self.current.lock() = loaded.clone();
        Some(loaded)
    }
}
