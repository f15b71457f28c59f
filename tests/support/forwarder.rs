//! A stand-in for kube-proxy.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};

/// Gives each connection to the next endpoint that accepts it.
pub struct Forwarder {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Forwarder {
    pub fn start(address: SocketAddr, mut endpoints: Vec<SocketAddr>) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let stopped = Arc::new(AtomicBool::new(false));
        let is_stopped = stopped.clone();
        let thread = thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if is_stopped.load(SeqCst) {
                    break;
                }
                if let Ok(server) = TcpStream::connect(endpoints.as_slice()) {
                    copy(&client, &server);
                    copy(&server, &client);
                }
                endpoints.rotate_left(1);
            }
        });
        Self { address, stopped, thread: Some(thread) }
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        // A connection wakes the listener.
        if TcpStream::connect(self.address).is_ok()
            && let Some(thread) = self.thread.take()
        {
            let _ = thread.join();
        }
    }
}

/// Copies in a thread of its own, until either side closes.
pub fn copy(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
