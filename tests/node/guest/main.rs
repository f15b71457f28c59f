//! One static program for each stand-in in the guest. Its first argument says which it is.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a harness fails by panicking")]

#[allow(dead_code, reason = "a server reads no response")]
#[path = "../../support/traffic/message.rs"]
mod message;

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;
use std::{env, thread};

use tokio::signal::unix::{SignalKind, signal};

use message::Message;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut terminate = signal(SignalKind::terminate()).unwrap();
    let mut interrupt = signal(SignalKind::interrupt()).unwrap();
    match &*env::args().nth(1).unwrap() {
        "pause" => {}
        "fetcher" => listen(8000, answer),
        "runtime" => listen(8888, answer),
        "tunnel" => listen(3128, tunnel),
        other => panic!("there is no {other}"),
    }
    tokio::select! {
        _ = terminate.recv(), if env::var_os("IGNORE_SIGTERM").is_none() => {}
        _ = interrupt.recv() => {}
    }
}

fn listen(port: u16, serve: fn(&TcpStream) -> io::Result<()>) {
    let listener = TcpListener::bind(("0.0.0.0", port)).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(&stream));
        }
    });
}

/// A call takes as long as it asks to, and is answered with its id.
fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let pod = env::var("HOSTNAME").unwrap();
    let mut reader = BufReader::new(stream);
    loop {
        let request = Message::read(&mut reader)?;
        let millis = request.header("call-ms").map_or(0, |text| text.parse().unwrap());
        thread::sleep(Duration::from_millis(millis));
        let id = request.header("call-id").unwrap_or_default();
        let head = format!("HTTP/1.1 200 OK\r\nPod: {pod}\r\nContent-Length: {}", id.len());
        stream.write_all(format!("{head}\r\n\r\n{id}").as_bytes())?;
    }
}

/// HTTP's `CONNECT`, by which the host reaches Services through the real kube-proxy.
fn tunnel(mut caller: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(caller);
    let request = Message::read_head(&mut reader)?;
    let target = TcpStream::connect(request.head.split(' ').nth(1).unwrap())?;
    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    caller.set_nodelay(true)?;
    target.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut reader, &mut &target);
            target.shutdown(Shutdown::Both)
        });
        let _ = io::copy(&mut &target, &mut caller);
        caller.shutdown(Shutdown::Both)
    })
}
