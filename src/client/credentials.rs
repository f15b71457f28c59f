//! A client whose credentials are read again when the API server refuses them.

use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;

/// Reading them may run a credential plugin, and every watch is refused at about the same time.
const MIN_RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// Makes a client from the files as they are now.
type Load = Box<dyn Fn() -> BoxFuture<'static, Option<kube::Client>> + Send + Sync>;

pub struct Credentials {
    current: Mutex<Loaded>,
    load: Load,
    /// Locked during a reload, so that other refused requests wait for its result.
    last_reload: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub struct Loaded {
    pub client: kube::Client,
    generation: u64,
}

impl Credentials {
    pub fn new(client: kube::Client, load: Load) -> Self {
        let current = Mutex::new(Loaded { client, generation: 0 });
        Self { current, load, last_reload: tokio::sync::Mutex::default() }
    }

    pub fn current(&self) -> Loaded {
        self.current.lock().clone()
    }

    /// A client that is newer than the refused one, if one can be had now.
    pub async fn replace(&self, refused: &Loaded) -> Option<kube::Client> {
        let mut last_reload = self.last_reload.lock().await;
        let current = self.current();
        if current.generation != refused.generation {
            return Some(current.client);
        }
        if last_reload.is_some_and(|time| time.elapsed() < MIN_RELOAD_INTERVAL) {
            return None;
        }
        let client = (self.load)().await;
        *last_reload = Some(Instant::now());
        let client = client?;
        *self.current.lock() =
            Loaded { client: client.clone(), generation: current.generation + 1 };
        Some(client)
    }
}
