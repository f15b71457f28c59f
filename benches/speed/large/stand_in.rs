//! Serves lists and watches of a generated cluster, in plain HTTP and as JSON.
//!
//! Loading 150,000 Pods into a real API server takes too long on a small machine.

use std::{
    fs,
    io::{self, BufRead, BufReader, BufWriter, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::world::{Mould, Workload, World, stored};
use test_support::{Client, eventually, scratch};

const BETWEEN_CHANGES: Duration = Duration::from_millis(50);

pub struct StandIn {
    port: u16,
    state: Arc<State>,
}

struct State {
    /// Without one, no Pod comes or goes.
    world: Option<World>,
    /// All but the workloads' Pods, each with its plural.
    objects: Vec<(String, String)>,
    workloads: Vec<Workload>,
    expire: AtomicBool,
    pod_lists: AtomicUsize,
    /// The number of lists when the last watch of Pods began.
    watched_after: AtomicUsize,
}

impl StandIn {
    pub fn start(world: World) -> Self {
        let functions: Vec<_> = world.functions().map(stored).collect();
        let others =
            world.setting().into_iter().chain(functions.iter().flat_map(|f| world.companions(f)));
        let objects = others.map(stored).chain(functions.iter().cloned());
        Self::serve(Some(world), objects, world.workloads(&functions, stored))
    }

    /// A cluster in which nothing changes.
    pub fn at_rest(objects: impl Iterator<Item = Value>, workloads: Vec<Workload>) -> Self {
        Self::serve(None, objects, workloads)
    }

    fn serve(
        world: Option<World>,
        objects: impl Iterator<Item = Value>,
        workloads: Vec<Workload>,
    ) -> Self {
        let entry = |object: Value| (plural(&Client::collection_of(&object)), object.to_string());
        let state = Arc::new(State {
            world,
            objects: objects.map(entry).collect(),
            workloads,
            expire: AtomicBool::default(),
            pod_lists: AtomicUsize::default(),
            watched_after: AtomicUsize::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let weak = Arc::downgrade(&state);
        thread::spawn(move || {
            while let Ok((stream, _)) = listener.accept()
                && let Some(state) = weak.upgrade()
            {
                thread::spawn(move || state.serve(&stream));
            }
        });
        Self { port, state }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        let config = json!({
            "clusters": [{"name": "a", "cluster": {"server": format!("http://127.0.0.1:{}", self.port)}}],
            "users": [{"name": "a", "user": {}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        });
        let path = scratch("user").join("kubeconfig");
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Lets the watch of Pods expire, and waits until they are listed and watched again.
    pub fn force_relist(&self) {
        let before = self.state.pod_lists.load(Relaxed);
        self.state.expire.store(true, Relaxed);
        eventually("a relist", || self.state.watched_after.load(Relaxed) > before);
    }
}

fn plural(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_owned()
}

impl State {
    /// One request for each connection.
    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        let mut input = BufReader::new(stream);
        let mut head = String::new();
        while input.read_line(&mut head)? > "\r\n".len() {}
        let url = head.split(' ').nth(1).unwrap_or_default();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let number = |name| query.split('&').find_map(|p| p.strip_prefix(name)?.parse().ok());
        let span = number("timeoutSeconds=").map(|seconds| Duration::from_secs(seconds as u64));
        let page = Page { start: number("continue=").unwrap_or(0), limit: number("limit=") };
        let mut out = BufWriter::with_capacity(1 << 16, stream);
        out.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
        out.flush()?;
        match (&*plural(path), span, self.world) {
            ("selfsubjectreviews", ..) => {
                write!(out, "{}", json!({"status": {"userInfo": {"username": "autofission"}}}))
            }
            _ if path.contains("/leases/") => {
                let spec = json!({"holderIdentity": "another", "leaseDurationSeconds": 3600});
                write!(out, "{}", json!({"metadata": {"resourceVersion": "1"}, "spec": spec}))
            }
            ("pods", Some(span), Some(world)) => self.watch_pods(world, &mut out, span),
            (_, Some(span), _) => {
                thread::sleep(span);
                Ok(())
            }
            // The checks for a restore of etcd ask for a name that no object has.
            (_, None, _) if query.contains("metadata.name") => {
                page.write(&mut out, &[], String::clone)
            }
            ("pods", None, _) => self.list_pods(&mut out, &page),
            (wanted, None, _) => {
                // Only Fission's own objects are listed by namespace, and there are none.
                let all = self.objects.iter().filter(|_| !path.contains("/namespaces/"));
                let items = all.filter(|(kind, _)| kind == wanted).map(|(_, object)| object);
                page.write(&mut out, &items.collect::<Vec<_>>(), |object| (*object).clone())
            }
        }?;
        out.flush()?;
        stream.shutdown(std::net::Shutdown::Write)?;
        // Closing on an unread body would reset the connection.
        io::copy(&mut input, &mut io::sink()).map(drop)
    }

    fn list_pods(&self, out: &mut impl Write, page: &Page) -> io::Result<()> {
        if page.start == 0 {
            self.pod_lists.fetch_add(1, Relaxed);
        }
        // Not `Workload::pods`, which would cast all the Pods before this page too.
        let mut pods: Vec<Box<dyn Fn() -> String>> = Vec::new();
        for workload in &self.workloads {
            for (number, node) in workload.nodes.iter().enumerate() {
                pods.push(Box::new(move || workload.mould.cast(number, node)));
            }
        }
        for (_, pod) in self.objects.iter().filter(|(kind, _)| kind == "pods") {
            pods.push(Box::new(|| pod.clone()));
        }
        page.write(out, &pods, |cast| cast())
    }

    /// Twenty Pods a second come or go.
    fn watch_pods(&self, world: World, out: &mut impl Write, span: Duration) -> io::Result<()> {
        self.watched_after.store(self.pod_lists.load(Relaxed), Relaxed);
        let mould = Mould::new(&stored(world.passer_by()));
        let started = Instant::now();
        for step in (0..).take_while(|_| started.elapsed() < span) {
            if self.expire.swap(false, Relaxed) {
                return writeln!(out, "{}", json!({"type": "ERROR", "object": {"code": 410}}));
            }
            let change = ["ADDED", "DELETED"][step / 20 % 2];
            let number = step % 20;
            let pod = mould.cast(number, &world.node(step / 40 * 20 + number));
            writeln!(out, r#"{{"type":"{change}","object":{pod}}}"#)?;
            out.flush()?;
            thread::sleep(BETWEEN_CHANGES);
        }
        Ok(())
    }
}

struct Page {
    start: usize,
    limit: Option<usize>,
}

impl Page {
    fn write<T>(&self, out: &mut impl Write, all: &[T], text: fn(&T) -> String) -> io::Result<()> {
        let end = self.limit.map_or(all.len(), |limit| all.len().min(self.start + limit));
        let token = if end < all.len() { end.to_string() } else { String::new() };
        let metadata = json!({"resourceVersion": "48151623", "continue": token});
        write!(out, r#"{{"metadata":{metadata},"items":["#)?;
        for (number, item) in all[self.start..end].iter().enumerate() {
            write!(out, "{}{}", if number == 0 { "" } else { "," }, text(item))?;
        }
        out.write_all(b"]}")
    }
}
