//! A loopback proxy before the real API server, for faults of the way there.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::mock;
use test_support::{Autofission, ControlPlane, provider};

pub type Tls = StreamOwned<ClientConnection, TcpStream>;

/// A connection to a loopback port. The handshake comes with its first use.
pub fn connect(port: u16, ca_pem: &str) -> io::Result<Tls> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes()).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    let session = ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
    let socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nodelay(true)?;
    Ok(StreamOwned::new(session, socket))
}

/// What becomes of a request.
pub enum Fate {
    Pass,
    /// Passes without its `Accept` header.
    PassAsJson,
    /// Passes with this request line instead.
    Rewrite(String),
    /// This status, with a `Retry-After` of 4 s.
    Refuse(u16),
    /// 429, with a `Retry-After` of this many seconds.
    Throttle(u32),
    /// A watch opens, and says that its version is too old.
    Expire,
    /// No answer, ever.
    Hang,
    /// The connection is closed.
    Close,
}

type Rule = Box<dyn FnMut(&str) -> Fate + Send>;

/// A client's socket, and whether it has gone silent.
type Link = Arc<(TcpStream, AtomicBool)>;

/// How the answers to some watches are passed on, open watches included.
#[derive(Clone, Copy)]
enum Pace {
    Held,
    /// Ten bytes a second.
    Trickle,
}

struct State {
    /// For the watches whose target has this text.
    pace: Option<(&'static str, Pace)>,
    rule: Rule,
    requests: Vec<String>,
    headers: BTreeSet<String>,
    links: Vec<Link>,
    ended: bool,
}

#[derive(Clone)]
struct Upstream {
    port: u16,
    ca: String,
    token: String,
}

/// Takes plain HTTP, so that it sees each request, and passes it on as the user `autofission`.
pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn before(plane: &ControlPlane) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let rule = Box::new(|_: &str| Fate::Pass);
        let state = State {
            pace: None,
            rule,
            requests: Vec::new(),
            headers: BTreeSet::new(),
            links: Vec::new(),
            ended: false,
        };
        let state = Arc::new(Mutex::new(state));
        let token = plane.autofission_token.clone();
        let upstream = Upstream { port: plane.port, ca: plane.authority.pem(), token };
        let shared = state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.lock().ended) {
                let link = Arc::new((socket, AtomicBool::new(false)));
                shared.lock().links.push(link.clone());
                let state = shared.clone();
                let upstream = upstream.clone();
                std::thread::spawn(move || {
                    let _ = relay(&link, &state, &upstream);
                    if !link.1.load(SeqCst) {
                        state.lock().links.retain(|other| !Arc::ptr_eq(other, &link));
                    }
                });
            }
        });
        Self { port, state }
    }

    /// The binary, with this proxy as its API server.
    pub fn autofission(&self) -> Autofission {
        Autofission::new().kubeconfig(&mock::kubeconfig(&format!("http://127.0.0.1:{}", self.port)))
    }

    /// Decides each new request by its method and target, such as `GET /api/v1/pods?watch=true`.
    pub fn decide(&self, rule: impl FnMut(&str) -> Fate + Send + 'static) {
        self.state.lock().rule = Box::new(rule);
    }

    /// Those of all requests that were passed on, one to a line.
    pub fn headers(&self) -> String {
        Vec::from_iter(self.state.lock().headers.clone()).join("\n")
    }

    /// Passes every new request. Silent connections stay silent.
    pub fn mend(&self) {
        self.decide(|_| Fate::Pass);
        self.state.lock().pace = None;
    }

    /// They deliver nothing until [`Proxy::mend`].
    pub fn hold_watches_of(&self, target: &'static str) {
        self.state.lock().pace = Some((target, Pace::Held));
    }

    pub fn trickle_watches_of(&self, target: &'static str) {
        self.state.lock().pace = Some((target, Pace::Trickle));
    }

    /// Nothing more arrives on any connection, open or new, and none is closed.
    pub fn silence(&self) {
        self.decide(|_| Fate::Hang);
        for link in &self.state.lock().links {
            link.1.store(true, SeqCst);
        }
    }

    /// Closes the open connections.
    pub fn cut(&self) {
        for link in self.state.lock().links.drain(..) {
            let _ = link.0.shutdown(Shutdown::Both);
        }
    }

    /// How many requests so far had this text in their method and target.
    pub fn count(&self, text: &str) -> usize {
        self.state.lock().requests.iter().filter(|request| request.contains(text)).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.lock().ended = true;
        self.cut();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn relay(link: &Link, state: &Mutex<State>, upstream: &Upstream) -> io::Result<()> {
    let mut client = &link.0;
    let silent = &link.1;
    let mut reader = BufReader::new(client);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((first, headers)) = head.split_first() else { return Ok(()) };
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;

    let request = first.trim_end_matches(" HTTP/1.1");
    let fate = {
        let mut state = state.lock();
        state.requests.push(request.to_owned());
        (state.rule)(request)
    };
    let request = match &fate {
        Fate::Pass | Fate::PassAsJson => request,
        Fate::Rewrite(other) => other,
        Fate::Refuse(status) => return refuse(client, *status, 4),
        Fate::Throttle(seconds) => return refuse(client, 429, *seconds),
        Fate::Expire => {
            let event =
                r#"{"type":"ERROR","object":{"kind":"Status","reason":"Expired","code":410}}"#;
            return write!(client, "HTTP/1.1 200 \r\nconnection: close\r\n\r\n{event}\n");
        }
        Fate::Hang => {
            silent.store(true, SeqCst);
            return Ok(());
        }
        Fate::Close => return Ok(()),
    };
    let mut headers = headers.to_vec();
    state.lock().headers.extend(headers.clone());
    headers.retain(|line| !matches!(fate, Fate::PassAsJson) || !line.starts_with("accept:"));
    let headers = headers.join("\r\n");
    let token = &upstream.token;
    let head = format!(
        "{request} HTTP/1.1\r\n{headers}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\r\n"
    );
    let mut server = connect(upstream.port, &upstream.ca)?;
    server.write_all(&[head.as_bytes(), &body].concat())?;
    let mut buffer = vec![0; 16 << 10];
    loop {
        let length = server.read(&mut buffer)?;
        if length == 0 || silent.load(SeqCst) {
            return Ok(());
        }
        let mut unsent = &buffer[..length];
        while !unsent.is_empty() {
            let sendable = match pace_of(request, &state.lock()) {
                None => unsent.len(),
                Some(Pace::Trickle) => 1,
                Some(Pace::Held) => 0,
            };
            if sendable < unsent.len() {
                std::thread::sleep(Duration::from_millis(100));
            }
            client.write_all(&unsent[..sendable])?;
            unsent = &unsent[sendable..];
        }
    }
}

fn pace_of(request: &str, state: &State) -> Option<Pace> {
    let (target, pace) = state.pace?;
    (!state.ended && request.contains(target) && request.contains("watch=true")).then_some(pace)
}

fn refuse(mut client: &TcpStream, status: u16, retry_after: u32) -> io::Result<()> {
    let rest = "content-length: 0\r\nconnection: close\r\n\r\n";
    client
        .write_all(format!("HTTP/1.1 {status} \r\nretry-after: {retry_after}\r\n{rest}").as_bytes())
}
