//! Kubeconfigs as users have them, each tried with the real kubectl too.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::scene::{assert_mentions, room_for};
use test_support::forwarder::copy;
use test_support::{
    Authority, Autofission, ControlPlane, Finished, Object, free_port, run, scratch, tool,
};

/// A home directory, with variables for both programs.
struct Home<'a> {
    plane: &'a ControlPlane,
    directory: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl<'a> Home<'a> {
    /// `cluster` and `user` are merged into entries that work.
    fn new(plane: &'a ControlPlane, cluster: Value, user: Value) -> Self {
        let home = Self { plane, directory: scratch("home"), variables: Vec::new() };
        let config = home.config(cluster, user).to_string();
        home.file(".kube/config", config)
    }

    fn plain(plane: &'a ControlPlane) -> Self {
        Self::new(plane, json!({}), json!({}))
    }

    fn config(&self, cluster: Value, user: Value) -> Value {
        let mut config: Value =
            serde_json::from_slice(&fs::read(&self.plane.kubeconfig).unwrap()).unwrap();
        config["clusters"][0]["cluster"] = config["clusters"][0]["cluster"].take().with(cluster);
        config["users"][0]["user"] = config["users"][0]["user"].take().with(user);
        config
    }

    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.directory.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        self
    }

    fn env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.replace('~', self.directory.to_str().unwrap())));
        self
    }

    fn kubectl(&self) -> Finished {
        let mut kubectl = Command::new(tool("kubectl").get_program());
        kubectl.env_clear().env("HOME", &self.directory).envs(self.variables.clone());
        run(kubectl.args(["get", "--raw=/api/v1/nodes"]))
    }

    fn status(&self) -> Finished {
        let mut autofission = Autofission::new().env("HOME", &self.directory);
        for (name, value) in &self.variables {
            autofission = autofission.env(name, value);
        }
        autofission.args(["status", "--retry-attempts=0"]).run()
    }

    #[track_caller]
    fn works(&self) {
        self.kubectl().succeeds();
        assert_mentions(&self.status().succeeds().stdout, &["on 1 of 1 node"]);
    }
}

fn wrapped(text: &str) -> String {
    let lines = text.as_bytes().chunks(64).map(|line| str::from_utf8(line).unwrap());
    lines.collect::<Vec<_>>().join("\n") + "\n"
}

fn plugin(command: &str) -> Value {
    json!({"token": null, "exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": command,
        "env": [{"name": "EMPTY", "value": ""}],
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": true,
        "installHint": "Get it from\nthe platform team.",
    }})
}

/// It adds what it was told to the file `runs`.
fn plugin_script(status: &Value) -> String {
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!(
        "#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" >>\"$HOME/runs\"\nprintf %s '{credential}'\n"
    )
}

#[test]
fn files_are_found_and_merged_as_kubectl_does() {
    let plane = room_for(8);
    let plain = || Home::plain(&plane);
    plain().works();
    plain().env("KUBECONFIG", "~/absent::~/.kube/config").works();
    plain()
        .file("first", "current-context: \"\"\nclusters: null\n")
        .env("KUBECONFIG", "~/first:~/.kube/config")
        .works();
    plain().file("empty", "").env("KUBECONFIG", "~/empty:~/.kube/config").works();
    plain()
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", "1")
        .env("KUBECONFIG", "~/absent:~/.kube/config")
        .works();

    let mut config = plain().config(json!({}), json!({}));
    let unused = json!({"name": "old", "user": {"auth-provider": {"name": "gcp", "config": null}}});
    config["users"].as_array_mut().unwrap().push(unused);
    plain().file(".kube/config", config.to_string()).works();

    let yaml = serde_saphyr::to_string(&config).unwrap();
    plain().file(".kube/config", format!("current-context: gone\n{yaml}")).works();
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    plain().file(".kube/config", utf16).works();
}

#[test]
fn each_kind_of_credential_works() {
    let plane = room_for(8);
    let token = &plane.autofission_token;
    let user = |user| Home::new(&plane, json!({}), user);
    user(json!({"token": null, "tokenFile": "token"}))
        .file(".kube/token", format!("{token}\n"))
        .works();
    user(json!({"client-certificate": "", "tokenFile": "", "username": "", "as": ""})).works();
    user(json!({"as": "someone", "as-groups": ["system:masters"]})).works();
    Home::new(
        &plane,
        json!({"certificate-authority-data": wrapped(&plane.authority.bundle())}),
        json!({}),
    )
    .works();

    let old = plane.authority.issue_version_1_for_admin();
    let in_place = |pem: &str| wrapped(&BASE64_STANDARD.encode(pem));
    user(json!({
        "token": null,
        "client-certificate-data": in_place(&old.certificate),
        "client-key-data": in_place(&old.key),
    }))
    .works();

    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let new = plane.authority.issue_for_admin();
    for status in [
        json!({"token": token, "expirationTimestamp": expiry.strftime("%FT%TZ").to_string()}),
        json!({"clientCertificateData": new.certificate, "clientKeyData": new.key}),
    ] {
        let home = user(plugin("./plugin")).file(".kube/plugin", plugin_script(&status));
        home.works();
        let runs = fs::read_to_string(home.directory.join("runs")).unwrap();
        let runs: Vec<Value> =
            serde_json::Deserializer::from_str(&runs).into_iter().map(Result::unwrap).collect();
        let [by_kubectl, ours, ..] = runs.as_slice() else { panic!("{runs:?}") };
        for field in
            ["/apiVersion", "/spec/interactive", "/spec/cluster/certificate-authority-data"]
        {
            assert_eq!(ours.pointer(field), by_kubectl.pointer(field), "{field}");
        }
    }
}

/// Tunnels each CONNECT to this port, and reports its head.
fn http_proxy(upstream: u16) -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (heads, received) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let _ = heads.send(lines.take_while(|line| !line.is_empty()).collect());
            let server = TcpStream::connect(("127.0.0.1", upstream)).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            copy(&client, &server);
            copy(&server, &client);
        }
    });
    (port, received)
}

#[test]
fn proxies_are_used_where_kubectl_uses_them() {
    let plane = room_for(8);
    let closed = format!("http://127.0.0.1:{}", free_port());
    Home::plain(&plane).env("HTTPS_PROXY", &closed).works();
    Home::plain(&plane).env("https_proxy", &closed).env("NO_PROXY", "example.test,").works();

    // Only the proxy knows this name.
    let (port, heads) = http_proxy(plane.port);
    let behind = json!({"server": "https://cluster.test", "tls-server-name": "localhost"});
    let proxy = format!("me:p%40ss@127.0.0.1:{port}");
    Home::new(&plane, behind.clone(), json!({}))
        .env("HTTPS_PROXY", &proxy)
        .env("NO_PROXY", "example.test,")
        .works();
    let own_proxy = behind.with(json!({"proxy-url": format!("http://{proxy}")}));
    Home::new(&plane, own_proxy, json!({})).env("NO_PROXY", "*").works();
    for head in heads.try_iter() {
        assert_mentions(&head, &["CONNECT cluster.test:443", &BASE64_STANDARD.encode("me:p@ss")]);
    }
}

#[test]
fn what_cannot_work_is_one_line_with_its_remedy() {
    let plane = room_for(8);
    let fails = |cluster: Value, user: Value, code, words: &[&str]| {
        let stderr = Home::new(&plane, cluster, user).status().exits(code).stderr;
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
        assert_mentions(&stderr, words);
        assert!(!stderr.contains("secret"), "{stderr}");
    };
    let none = || json!({});
    fails(none(), plugin("absent-plugin"), 2, &["absent-plugin", "Get it from the platform team"]);
    fails(none(), plugin("/bin/false"), 2, &["/bin/false failed"]);
    fails(none(), json!({"token": "secret\u{0}"}), 2, &["token"]);
    fails(none(), json!({"token": ["secret"]}), 2, &["users[0].user.token"]);
    for server in ["", "/api", "ftp://127.0.0.1", "https://:6443", "no address"] {
        fails(json!({"server": server}), none(), 2, &["https://HOST:PORT"]);
    }
    let other = Authority::generate().bundle();
    fails(json!({"certificate-authority-data": other}), none(), 1, &["certificate-authority"]);
    fails(json!({"tls-server-name": "other.test"}), none(), 1, &["tls-server-name"]);

    // kubectl would speak plain HTTP, although the entry has a CA.
    let bare = json!({"server": format!("127.0.0.1:{}", plane.port)});
    Home::new(&plane, bare, none()).status().succeeds();
}

/// Go accepts a CA's certificate as a server's own. Any TLS server will do to show it.
#[test]
fn a_server_that_the_tls_library_rules_out_is_named() {
    let mut parameters = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = parameters.self_signed(&key).unwrap().pem();
    let directory = scratch("self-signed");
    test_support::Pair { certificate: certificate.clone(), key: key.serialize_pem() }
        .write(&directory);
    let plane = room_for(8);
    let port = free_port();
    let _server = plane.autofission().serving(&directory, port).daemon();

    let cluster = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority-data": BASE64_STANDARD.encode(certificate),
    });
    let stderr = Home::new(&plane, cluster, json!({})).status().exits(1).stderr;
    assert_mentions(&stderr, &["a CA's certificate as its own", "kubectl proxy"]);
}
