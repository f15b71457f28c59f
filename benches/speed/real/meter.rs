//! A TCP proxy that counts the bytes between a program and the API server.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

pub struct Meter {
    pub port: u16,
    bytes: Arc<AtomicUsize>,
}

impl Meter {
    pub fn before(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let meter = Self { port: listener.local_addr().unwrap().port(), bytes: Arc::default() };
        let bytes = meter.bytes.clone();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let from = from.try_clone().unwrap();
                    let to = to.try_clone().unwrap();
                    let bytes = bytes.clone();
                    thread::spawn(move || copy(from, to, &bytes));
                }
            }
        });
        meter
    }

    /// In both directions, so far.
    pub fn bytes(&self) -> f64 {
        self.bytes.load(Ordering::Relaxed) as f64
    }
}

fn copy(mut from: TcpStream, mut to: TcpStream, bytes: &AtomicUsize) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..length]).is_ok()
    {
        bytes.fetch_add(length, Ordering::Relaxed);
    }
    let _ = to.shutdown(Shutdown::Both);
}
