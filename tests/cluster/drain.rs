//! `autofission drain` between a caller and a runtime, both played byte by byte. It needs no cluster.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use rustix::process::Signal;

use crate::scene::assert_mentions;
use test_support::traffic::Message;
use test_support::{
    Autofission, PATIENCE, Process, eventually, eventually_some, free_port, memory_kib,
};

const GET: &str = "GET / HTTP/1.1\r\nHost: f\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

struct Drain {
    process: Process,
    port: u16,
    runtime: TcpListener,
}

/// One end of a connection.
struct Peer(BufReader<TcpStream>);

fn spawn(port: u16, runtime: u16) -> Process {
    let flags = [format!("--listen=127.0.0.1:{port}"), format!("--runtime=127.0.0.1:{runtime}")];
    let mut process = Autofission::new().arg("drain").args(flags).spawn();
    process.wait_until("its port", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    process
}

impl Drain {
    fn start() -> Self {
        let runtime = TcpListener::bind("127.0.0.1:0").unwrap();
        runtime.set_nonblocking(true).unwrap();
        let port = free_port();
        Self { process: spawn(port, runtime.local_addr().unwrap().port()), port, runtime }
    }

    fn call(&self, request: &str) -> Peer {
        Peer::connect(self.port).with(request)
    }

    /// The runtime's end of the next connection, and the head that arrives on it.
    fn accept(&self) -> (Peer, Message) {
        let (stream, _) = eventually_some("a connection", || self.runtime.accept().ok());
        let mut peer = Peer::new(stream);
        let head = peer.head();
        (peer, head)
    }

    /// Answers on a connection that the drain cannot use again.
    fn answer(&self) {
        self.accept().0.send(&OK.replace("\r\n\r\n", "\r\nConnection: close\r\n\r\n"));
    }

    #[track_caller]
    fn still_serves(&self) {
        let mut caller = self.call(GET);
        self.answer();
        assert_eq!(caller.message().body, b"ok");
    }

    fn terminate(&mut self) {
        self.process.signal(Signal::TERM);
        eventually("the drain to start", || self.process.log().contains("draining"));
    }

    fn peak_kibibytes(&self) -> u64 {
        memory_kib(self.process.id(), "VmHWM")
    }
}

impl Peer {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    fn connect(port: u16) -> Self {
        Self::new(TcpStream::connect(("127.0.0.1", port)).unwrap())
    }

    fn with(mut self, text: &str) -> Self {
        self.send(text);
        self
    }

    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn head(&mut self) -> Message {
        Message::read_head(&mut self.0).unwrap()
    }

    fn message(&mut self) -> Message {
        Message::read(&mut self.0).unwrap()
    }

    #[track_caller]
    fn receives(&mut self, text: &str) {
        let mut bytes = vec![0; text.len()];
        self.0.read_exact(&mut bytes).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes), text);
    }

    #[track_caller]
    fn is_closed(&mut self) {
        let read = self.0.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(read, Ok(0) | Err(io::ErrorKind::ConnectionReset)), "{read:?}");
    }
}

fn lines(head: &str) -> Vec<&str> {
    let mut lines: Vec<_> = head.trim_end().lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn both_messages_pass_unchanged_but_for_hop_by_hop_headers() {
    let drain = Drain::start();
    let hop = "Connection: keep-alive, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\n";
    let request = "POST /a%2Fb//c?d=%20 HTTP/1.1\r\nHost: f\r\nX-Fission-Params-iD: é\r\n\
                   Cookie: a\r\nCookie: b\r\nContent-Length: 4\r\n";
    let mut caller = drain.call(&format!("{request}{hop}\r\nbody"));
    let (mut runtime, received) = drain.accept();
    assert_eq!(lines(&received.head), lines(request));
    runtime.receives("body");

    let response =
        "HTTP/1.1 418 Brewing\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 3\r\n";
    runtime.send(&format!("{response}{hop}\r\ntea"));
    let answer = caller.message();
    assert_eq!((lines(&answer.head), &*answer.body), (lines(response), &b"tea"[..]));
}

#[test]
fn bodies_stream_both_ways_at_once() {
    let drain = Drain::start();
    let mut caller = drain.call("POST / HTTP/1.1\r\nHost: f\r\nTransfer-Encoding: chunked\r\n\r\n");
    let (mut runtime, _) = drain.accept();
    runtime.send(CHUNKED);
    caller.head();
    for chunk in ["1\r\na\r\n", "2\r\nbc\r\n", "0\r\n\r\n"] {
        caller.send(chunk);
        runtime.receives(chunk);
        runtime.send(chunk);
        caller.receives(chunk);
    }
}

#[test]
fn a_large_body_costs_no_memory() {
    const SIZE: u64 = 256 << 20;
    let drain = Drain::start();
    drain.still_serves();
    let before = drain.peak_kibibytes();
    let pour = |from: &mut Peer, to: &mut Peer| {
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut io::repeat(7).take(SIZE), from.0.get_mut()).unwrap());
            assert_eq!(io::copy(&mut (&mut to.0).take(SIZE), &mut io::sink()).unwrap(), SIZE);
        });
    };
    let mut caller = drain.call(&format!("PUT / HTTP/1.1\r\nContent-Length: {SIZE}\r\n\r\n"));
    let (mut runtime, _) = drain.accept();
    pour(&mut caller, &mut runtime);
    runtime.send(&format!("HTTP/1.1 200 OK\r\nContent-Length: {SIZE}\r\n\r\n"));
    caller.head();
    pour(&mut runtime, &mut caller);
    assert!(drain.peak_kibibytes() < before + 4096, "{before} {}", drain.peak_kibibytes());
}

#[test]
fn a_websocket_is_carried_and_holds_the_drain_until_it_closes() {
    let mut drain = Drain::start();
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let mut caller = drain.call(&format!("GET / HTTP/1.1\r\nHost: f\r\n{upgrade}"));
    let (mut runtime, request) = drain.accept();
    assert_eq!(request.header("upgrade"), Some("websocket"));
    runtime.send(&format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}early"));
    assert_eq!(caller.head().header("connection"), Some("Upgrade"));
    caller.receives("early");

    drain.terminate();
    // Another drain that starts later, and has nothing in flight, is over first.
    Drain::start().process.terminate().succeeds();
    caller.send("ping");
    runtime.receives("ping");
    drop(caller);
    runtime.is_closed();
    drop(runtime);
    drain.process.wait().succeeds();
}

#[test]
fn a_caller_that_hangs_up_ends_its_request_at_the_runtime() {
    let drain = Drain::start();
    for answered_so_far in ["", CHUNKED, &format!("{CHUNKED}1\r\na\r\n")] {
        let mut caller = drain.call(GET);
        let (mut runtime, _) = drain.accept();
        runtime.send(answered_so_far);
        caller.receives(answered_so_far);
        drop(caller);
        runtime.is_closed();
    }
    let caller = drain.call("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
    let (mut runtime, _) = drain.accept();
    runtime.receives("1\r\na\r\n");
    drop(caller);
    runtime.is_closed();
}

#[test]
fn what_the_runtime_did_not_answer_is_no_success_and_is_not_sent_again() {
    let drain = Drain::start();
    for garbage in ["", "HTTP/1.1 200 OK\r\n", "secret\r\n\r\n"] {
        let mut caller = drain.call("GET /secret HTTP/1.1\r\nAuthorization: secret\r\n\r\n");
        drain.accept().0.send(garbage);
        assert_eq!(caller.message().status(), "502", "{garbage}");
        assert!(drain.runtime.accept().is_err(), "it was sent again");
    }
    for begun in ["HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", CHUNKED] {
        let mut caller = drain.call(GET);
        let (mut runtime, _) = drain.accept();
        runtime.send(begun);
        caller.receives(begun);
        drop(runtime);
        caller.is_closed();
    }
    drain.still_serves();
    assert_mentions(&drain.process.log(), &["the runtime gave no answer"]);
    assert!(!drain.process.log().contains("secret"));
}

#[test]
fn a_runtime_that_is_not_up_yet_is_waited_for_and_then_reported() {
    let (port, runtime_port) = (free_port(), free_port());
    let process = spawn(port, runtime_port);
    let refused = Peer::connect(port).with(GET).message();
    assert!(refused.status() == "502" && refused.closes(), "{refused:?}");

    let mut caller = Peer::connect(port).with(GET);
    let runtime = TcpListener::bind(("127.0.0.1", runtime_port)).unwrap();
    runtime.set_nonblocking(true).unwrap();
    let drain = Drain { process, port, runtime };
    drain.answer();
    assert_eq!(caller.message().body, b"ok");
}

#[test]
fn a_slow_or_malformed_caller_harms_no_other_and_holds_no_drain() {
    let mut drain = Drain::start();
    let mut slow: Vec<_> = (0..100).map(|_| drain.call("GET / HTTP/1.1\r\nHost:")).collect();
    slow[0].send(" f\r\n\r\nGET / HTTP/1.1\r\nHost:");
    drain.answer();
    for (request, status) in [
        ("\u{1}\r\n\r\n".to_owned(), "400"),
        ("POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n".to_owned(), "400"),
        (format!("GET / HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(1001)), "431"),
        (format!("GET / HTTP/1.1\r\nA: {}", "b".repeat((64 << 10) - 19)), "431"),
    ] {
        assert_eq!(drain.call(&request).head().status(), status, "{request:.40}");
    }
    drain.still_serves();
    drain.process.terminate().succeeds();
}

#[test]
fn an_old_connection_is_told_to_close_and_a_young_one_is_kept() {
    let drain = Drain::start();
    let mut caller = Peer::connect(drain.port);
    let mut answered = 0;
    eventually("Connection: close", || {
        caller.send(GET);
        drain.answer();
        answered += 1;
        caller.message().closes()
    });
    assert!(answered > 1);
    caller.is_closed();
}

#[test]
fn while_draining_it_serves_old_and_new_connections_and_ends_after_the_last_call() {
    let mut drain = Drain::start();
    let mut idle = drain.call(GET);
    drain.answer();
    idle.message();
    let mut slow = drain.call(GET);
    let (mut runtime, _) = drain.accept();
    let address = format!("127.0.0.1:{}", drain.port);
    let mut hook = Autofission::new().args(["await-drain", &address]).spawn();

    drain.terminate();
    Drain::start().process.terminate().succeeds();
    for mut caller in [idle, Peer::connect(drain.port)] {
        caller.send(GET);
        drain.answer();
        assert!(caller.message().closes());
    }
    assert!(hook.is_running());
    runtime.send(OK);
    let last = slow.message();
    assert!(last.closes() && last.body == b"ok", "{last:?}");
    drain.process.wait().succeeds();
    hook.wait().succeeds();
}

#[test]
fn a_bad_address_is_refused_with_its_cause() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (listen, code, cause) in
        [("8890x", 2, "--listen"), ("127.0.0.1:1", 2, "call itself"), (&taken, 1, "in use")]
    {
        let drain = Autofission::new().args(["drain", "--runtime=127.0.0.1:1", "--listen", listen]);
        assert_mentions(&drain.run().exits(code).stderr, &[cause]);
    }
}
