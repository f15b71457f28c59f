//! A stand-in for a Function's runtime. Its threads serve for as long as its process lives.

use std::io::{BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::message::Message;
use crate::process::Process;

#[derive(Debug, Clone, Copy)]
pub enum OnSigterm {
    /// At once, whatever is in flight.
    Exit,
    /// As Fission's Python runtime does. SIGINT ends it.
    Ignore,
}

/// One run of a Function's code.
#[derive(Debug, Clone)]
pub struct Call {
    pub id: String,
    pub pod: String,
    pub began: Instant,
}

/// What every runtime has run, in order.
pub type Calls = Arc<Mutex<Vec<Call>>>;

/// `None` once the runtime has ended.
type Connections = Arc<Mutex<Option<Vec<Weak<TcpStream>>>>>;

pub(super) struct Server {
    address: SocketAddr,
    connections: Connections,
    acceptor: Option<JoinHandle<()>>,
}

/// The process that signals go to.
pub(super) fn process(on_sigterm: OnSigterm) -> Process {
    let mut command = Command::new("env");
    command.arg("--default-signal=INT");
    if let OnSigterm::Ignore = on_sigterm {
        command.arg("--ignore-signal=TERM");
    }
    Process::spawn(command.args(["sleep", "infinity"]))
}

impl Server {
    pub fn start(address: SocketAddr, pod: &str, calls: &Calls) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let connections: Connections = Arc::new(Mutex::new(Some(Vec::new())));
        let (open, pod, calls) = (connections.clone(), pod.to_owned(), calls.clone());
        let acceptor = thread::spawn(move || {
            for stream in listener.incoming().flatten().map(Arc::new) {
                let mut open = open.lock();
                let Some(open) = open.as_mut() else { return };
                open.retain(|connection| connection.strong_count() > 0);
                open.push(Arc::downgrade(&stream));
                let (pod, calls) = (pod.clone(), calls.clone());
                thread::spawn(move || serve(&stream, &pod, &calls));
            }
        });
        Self { address, connections, acceptor: Some(acceptor) }
    }
}

/// A call takes as long as it asks to, and is answered with its id.
fn serve(mut stream: &TcpStream, pod: &str, calls: &Calls) {
    let mut reader = BufReader::new(stream);
    while let Ok(request) = Message::read(&mut reader) {
        let id = request.header("call-id").unwrap();
        calls.lock().push(Call { id: id.to_owned(), pod: pod.to_owned(), began: Instant::now() });
        thread::sleep(Duration::from_millis(request.header("call-ms").unwrap().parse().unwrap()));
        let response = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{id}", id.len());
        if stream.write_all(response.as_bytes()).is_err() {
            return;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        for connection in self.connections.lock().take().iter().flatten() {
            if let Some(stream) = connection.upgrade() {
                let _ = stream.shutdown(Shutdown::Both);
            }
        }
        // A connection wakes the listener.
        let _ = TcpStream::connect(self.address);
        let _ = self.acceptor.take().unwrap().join();
    }
}
