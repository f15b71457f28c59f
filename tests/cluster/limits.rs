//! What the servers take from a client, and the memory that it may cost.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::proxy::{Tls, connect};
use crate::scene::{assert_mentions, room_for};
use test_support::{
    Object, PATIENCE, Webhook, eventually, free_port, function, memory_kib, review, scratch,
    unmanaged_function,
};

const MIB: usize = 1 << 20;

/// Of its resident memory.
fn peak_mib(webhook: &Webhook) -> u64 {
    memory_kib(webhook.daemon.id(), "VmHWM") / 1024
}

/// Well within the chart's limit of 256 MiB.
#[track_caller]
fn assert_bounded(webhook: &Webhook, after: &str) {
    let peak = peak_mib(webhook);
    println!("peak after {after}: {peak} MiB");
    assert!(peak < 160, "{peak} MiB after {after}");
}

fn open(webhook: &Webhook, text: &str) -> Tls {
    let mut stream = connect(webhook.port, &webhook.authority.pem()).unwrap();
    stream.sock.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn head(length: usize) -> String {
    format!("POST /mutate HTTP/1.1\r\ncontent-length: {length}\r\n\r\n")
}

/// The status of the next answer, or nothing if the connection is closed.
fn status(stream: &mut impl Read) -> String {
    let mut line = [0; 12];
    match stream.read_exact(&mut line) {
        Ok(()) => String::from_utf8_lossy(&line[9..]).into(),
        Err(error) if error.kind() == ErrorKind::WouldBlock => panic!("it is still open"),
        Err(_) => String::new(),
    }
}

fn good() -> Value {
    review(&function("hello", "python"), None)
}

fn assert_answers(webhook: &Webhook) {
    let body = good().to_string();
    assert_eq!(status(&mut open(webhook, &(head(body.len()) + &body))), "200");
}

fn at_once(clients: usize, client: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 0..clients {
            scope.spawn(&client);
        }
    });
}

#[test]
fn a_list_of_large_functions_is_never_held_whole() {
    let plane = room_for(8);
    let without = peak_mib(&plane.autofission().unregistered_webhook());
    let note = json!({"metadata": {"annotations": {"note": "x".repeat(250_000)}}});
    for number in 0..300 {
        let large = unmanaged_function(&format!("large-{number}"), "python");
        plane.api.create(&large.with(note.clone()));
    }
    let with = peak_mib(&plane.autofission().unregistered_webhook());
    assert!(with < without + 40, "75 MB of Functions took it from {without} to {with} MiB");
}

#[test]
fn a_review_of_7_mib_is_answered_and_a_larger_one_gets_a_quick_413() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    assert_bounded(&webhook, "the start");
    let mut largest = good().to_string();
    largest += &" ".repeat(7 * MIB - largest.len());
    let answered = AtomicUsize::new(0);
    at_once(24, || {
        let start = Instant::now();
        let reply = webhook.https.post("/mutate", largest.as_bytes()).ok();
        if let Some(reply) = reply.filter(|reply| reply.status != 408) {
            assert_eq!(reply.ok()["response"]["allowed"], true);
            answered.fetch_add(1, Ordering::Relaxed);
        } else {
            // On a busy machine the last may run out of time in the queue, even while they send.
            assert!(start.elapsed() >= Duration::from_secs(10), "dropped before the body's 10 s");
        }
    });
    let answered = answered.into_inner();
    assert!(answered > 4, "four are read at a time, and only {answered} were answered");
    assert_eq!(webhook.https.post("/mutate", largest.as_bytes()).unwrap().status, 200);
    assert_bounded(&webhook, "24 reviews of 7 MiB at once");

    assert_eq!(status(&mut open(&webhook, &head(7 * MIB + 1))), "413", "before any of the body");
    let chunk = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB));
    let chunked = "POST /mutate HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n".to_owned();
    assert_eq!(status(&mut open(&webhook, &(chunked + &chunk.repeat(8)))), "413");
    let long = format!("GET /healthz HTTP/1.1\r\nlong: {}\r\n\r\n", "a".repeat(70_000));
    assert_ne!(status(&mut open(&webhook, &long)), "200");
    assert_answers(&webhook);
    assert_bounded(&webhook, "larger ones");
}

#[test]
fn a_function_that_is_too_deep_or_has_too_many_values_is_denied() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let ask = |field: &str, json: String| {
        let marked = function("hello", "absent").with(json!({"metadata": {field: "HERE"}}));
        let body = review(&marked, None).to_string().replace(r#""HERE""#, &json);
        webhook.https.post("/mutate", body.as_bytes()).unwrap().ok()["response"].take()
    };
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert_eq!(ask("extra", nested(126))["allowed"], true);
    for levels in [127, 3 * MIB] {
        assert_mentions(ask("extra", nested(levels)).text("/status/message"), &["128 levels"]);
    }

    let labels = |count: usize| {
        let entries: Vec<_> = (0..count).map(|n| format!(r#""{n:x}":"""#)).collect();
        format!("{{{}}}", entries.join(","))
    };
    assert_mentions(ask("labels", labels(600_000)).text("/status/message"), &["50000 values"]);
    at_once(4, || assert_eq!(ask("labels", labels(49_000))["allowed"], true));
    assert_bounded(&webhook, "deep and wide Functions");
}

#[test]
fn an_error_does_not_repeat_a_large_review() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let long = "a".repeat(MIB);
    for request in [json!(long), json!({"uid": long})] {
        let body = good().with(json!({"request": request})).to_string();
        let reply = webhook.https.post("/mutate", body.as_bytes()).unwrap();
        assert!(reply.status == 400 && reply.text.len() <= 2048, "{:.300}", reply.text);
    }
}

#[test]
fn beyond_512_connections_the_one_idle_longest_gives_way() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let used = |_| {
        let mut stream = open(&webhook, "GET /healthz HTTP/1.1\r\n\r\n");
        assert_eq!(status(&mut stream), "200");
        stream
    };
    let mut idle: Vec<_> = (0..512).map(used).collect();

    // New ones, which have asked nothing yet, must not push each other out.
    let mut new: Vec<_> = (0..8).map(|_| open(&webhook, "GET /healthz")).collect();
    for stream in &mut new {
        stream.write_all(b" HTTP/1.1\r\n\r\n").unwrap();
        assert_eq!(status(stream), "200");
    }
    let end = idle[0].read_to_end(&mut Vec::new());
    assert!(!end.is_err_and(|error| error.kind() == ErrorKind::WouldBlock), "the oldest is open");

    let most_of_a_body = head(64 << 10) + &" ".repeat(63 << 10);
    for stream in &mut idle[8..] {
        stream.write_all(most_of_a_body.as_bytes()).unwrap();
    }
    assert_answers(&webhook);
    assert_bounded(&webhook, "512 connections with 63 KiB each");
}

#[test]
fn slow_clients_are_dropped_after_10_s_and_keep_nobody_waiting() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let since = Instant::now();
    let mut mute = TcpStream::connect(("127.0.0.1", webhook.port)).unwrap();
    mute.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut half_a_head = open(&webhook, "POST /mutate HT");
    let mut no_body: Vec<_> = (0..50).map(|_| open(&webhook, &head(7 * MIB))).collect();

    assert_answers(&webhook);
    let large = good().to_string() + &" ".repeat(MIB);
    assert_eq!(webhook.https.post("/mutate", large.as_bytes()).unwrap().status, 200);
    // A review does not wait until a slow client is dropped.
    let mut last = open(&webhook, &head(7 * MIB));
    assert_answers(&webhook);
    last.sock.set_nonblocking(true).unwrap();
    assert_eq!(last.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);

    assert_eq!([status(&mut mute), status(&mut half_a_head)], ["", ""]);
    assert!(no_body.iter_mut().all(|stream| status(stream) == "408"));
    assert!(since.elapsed() >= Duration::from_secs(10), "{:?}", since.elapsed());
    assert_bounded(&webhook, "50 slow clients");
}

/// Tests bind only to loopback. An IPv6 socket takes a mapped address only if it is dual-stack.
#[test]
fn an_ipv6_listener_takes_both_families_and_an_unusable_address_exits_2() {
    let plane = room_for(8);
    let listening = |host: &str, port| {
        plane.autofission().arg(format!("--metrics-address=[{host}]:{port}")).spawn()
    };
    for (host, client) in [("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1")] {
        let port = free_port();
        let mut daemon = listening(host, port);
        if TcpListener::bind((host, 0)).is_err() {
            println!("this host cannot bind {host}, so the refusal is tested instead");
            assert_mentions(&daemon.wait().exits(2).stderr, &["--metrics-address"]);
            continue;
        }
        eventually("the port", || TcpStream::connect((client, port)).is_ok());
        let mut stream = TcpStream::connect((client, port)).unwrap();
        stream.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").unwrap();
        assert_eq!(status(&mut stream), "200");
    }

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let volume = scratch("tls");
    plane.authority.issue(&["localhost"]).write(&volume);
    let clash = plane.autofission().serving(&volume, taken.local_addr().unwrap().port());
    assert_mentions(&clash.spawn().wait().exits(2).stderr, &["in use", "--webhook-address"]);
}
