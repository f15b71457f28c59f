//! Three proxies of one thread each, in turns, between the same callers and the same runtime.

use std::{
    fs,
    io::{BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::{
    figures::{Sheet, median, milliseconds, percentile},
    usage,
};
use test_support::{Autofission, Process, free_port, scratch, traffic::Message};

/// With the headers that Fission's router sends.
const REQUEST: &str = "GET / HTTP/1.1\r\nHost: newdeploy-hello.default\r\nUser-Agent: curl/8.5.0\r\n\
    Accept: */*\r\nAccept-Encoding: gzip\r\nForwarded: host=router.fission;\r\n\
    X-Fission-Full-Url: /hello\r\nX-Fission-Function-Name: hello\r\n\
    X-Fission-Function-Namespace: default\r\nX-Fission-Function-Resourceversion: 1234\r\n\
    X-Fission-Function-Uid: 0b1f0a52-6f0e-4b53-9a76-399d856e155b\r\nX-Forwarded-For: 10.0.0.1\r\n\r\n";
const RESPONSE: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\
    Content-Length: 14\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\nhello, world!\n";
const ROUNDS: usize = 5;
const TURN: Duration = Duration::from_secs(3);

struct Proxy {
    name: &'static str,
    process: Process,
    port: u16,
}

pub fn proxy(binary: &Path, sheet: &mut Sheet) {
    let limit = rustix::process::Resource::Nofile;
    let maximum = rustix::process::getrlimit(limit).maximum;
    rustix::process::setrlimit(limit, rustix::process::Rlimit { current: maximum, maximum })
        .unwrap();
    let runtime = start_runtime();
    let start_ours = || {
        Proxy::start("Drain", |port| {
            let addresses =
                [format!("--listen=127.0.0.1:{port}"), format!("--runtime=127.0.0.1:{runtime}")];
            let copy = scratch("volume").join("autofission");
            Autofission::from_path(binary)
                .arg("drain")
                .args(addresses)
                .arg("--copy-to")
                .arg(copy)
                .spawn()
        })
    };
    let ready = [(); ROUNDS].map(|()| {
        let start = Instant::now();
        let proxy = start_ours();
        Caller::connect(proxy.port).call();
        milliseconds(start.elapsed())
    });
    sheet.put("Drain: from its start to its first answer, ms", median(ready));

    let proxies = [
        start_ours(),
        Proxy::start("nginx", |port| nginx(port, runtime)),
        Proxy::start("HAProxy", |port| haproxy(port, runtime)),
    ];
    for proxy in &proxies {
        sheet.put(format!("{}: idle, MiB", proxy.name), usage::anonymous(proxy.process.id()));
    }
    let rounds = [(); ROUNDS].map(|()| proxies.each_ref().map(|proxy| proxy.turn(runtime)));
    for (index, proxy) in proxies.iter().enumerate() {
        let labels =
            ["added at the median, µs", "added at the 99th, µs", "requests per CPU second"];
        for (figure, label) in labels.iter().enumerate() {
            let value = median(rounds.iter().map(|round| round[index][figure]));
            sheet.put(format!("{}: {label}", proxy.name), value);
        }
        let mut callers: Vec<_> = (0..1000).map(|_| Caller::connect(proxy.port)).collect();
        callers.iter_mut().for_each(Caller::call);
        let memory = usage::anonymous(proxy.process.id());
        sheet.put(format!("{}: with 1,000 connections, MiB", proxy.name), memory);
    }
}

impl Proxy {
    fn start(name: &'static str, spawn: impl FnOnce(u16) -> Process) -> Self {
        let port = free_port();
        let mut process = spawn(port);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(process.is_running(), "{name} failed: {}", process.log());
            thread::sleep(Duration::from_micros(200));
        }
        Self { name, process, port }
    }

    /// The latency that it adds for one caller, and its requests per CPU second under 32.
    fn turn(&self, runtime: u16) -> [f64; 3] {
        let (direct, proxied) = (latencies(runtime), latencies(self.port));
        let added = |percent| percentile(&proxied, percent) - percentile(&direct, percent);

        let before = usage::cpu(self.process.id());
        let mut callers: Vec<_> = (0..32).map(|_| Caller::connect(self.port)).collect();
        let (start, mut requests) = (Instant::now(), 0);
        while start.elapsed() < TURN {
            callers.iter_mut().for_each(Caller::send);
            callers.iter_mut().for_each(Caller::receive);
            requests += callers.len();
        }
        [added(50), added(99), requests as f64 / (usage::cpu(self.process.id()) - before)]
    }
}

/// In microseconds.
fn latencies(port: u16) -> Vec<f64> {
    let mut caller = Caller::connect(port);
    let call = |_| {
        let start = Instant::now();
        caller.call();
        milliseconds(start.elapsed()) * 1e3
    };
    (0..10_000).map(call).collect()
}

struct Caller(BufReader<TcpStream>);

impl Caller {
    fn connect(port: u16) -> Self {
        Self(BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap()))
    }

    fn send(&mut self) {
        self.0.get_mut().write_all(REQUEST.as_bytes()).unwrap();
    }

    fn receive(&mut self) {
        let response = Message::read(&mut self.0).unwrap();
        assert_eq!(response.status(), "200");
        if response.closes() {
            *self = Self::connect(self.0.get_ref().peer_addr().unwrap().port());
        }
    }

    fn call(&mut self) {
        self.send();
        self.receive();
    }
}

/// Answers at once, until this process ends.
fn start_runtime() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || {
                let mut stream = BufReader::new(stream);
                while Message::read(&mut stream).is_ok() {
                    let _ = stream.get_mut().write_all(RESPONSE.as_bytes());
                }
            });
        }
    });
    port
}

fn nginx(port: u16, runtime: u16) -> Process {
    let directory = scratch("nginx");
    let config = format!(
        "daemon off; master_process off; pid pid; events {{ worker_connections 4096; }}
        http {{
          access_log off; keepalive_requests 1000000000;
          client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
          upstream runtime {{ server 127.0.0.1:{runtime}; keepalive 64; keepalive_requests 1000000000; }}
          server {{
            listen 127.0.0.1:{port};
            location / {{ proxy_pass http://runtime; proxy_http_version 1.1; proxy_set_header Connection ''; }}
          }}
        }}"
    );
    fs::write(directory.join("nginx.conf"), config).unwrap();
    Process::spawn(
        Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(directory),
    )
}

fn haproxy(port: u16, runtime: u16) -> Process {
    let path = scratch("haproxy").join("haproxy.cfg");
    let config = format!(
        "global\n nbthread 1\n maxconn 2048\n\
         listen proxy\n mode http\n http-reuse always\n timeout connect 1m\n timeout client 1m\n \
         timeout server 1m\n bind 127.0.0.1:{port}\n server runtime 127.0.0.1:{runtime}\n"
    );
    fs::write(&path, config).unwrap();
    Process::spawn(Command::new("haproxy").arg("-db").arg("-f").arg(path))
}
