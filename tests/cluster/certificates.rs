//! Key formats, renewal, and `autofission certs`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::scene::{assert_mentions, room_for};
use test_support::release::Release;
use test_support::{
    Authority, Autofission, Http, Object, Pair, consistently, eventually, free_port, function,
    parse_yaml, repository, run, scratch, tool,
};

/// A new client, because an open connection would not show a new certificate.
fn is_trusted(host: &str, port: u16, ca_pem: &str) -> bool {
    Http::tls(&format!("https://{host}:{port}"), ca_pem).answers("/healthz")
}

/// A CA and a pair from Go's crypto library, which is cert-manager's too, by way of Helm.
fn issued_by_go(algorithm: &str) -> (String, Pair) {
    let chart = scratch("chart");
    fs::create_dir(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: keys, version: 1.0.0}").unwrap();
    let template = r#"
{{- $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
{{- $ips := list "127.0.0.1" }}
{{- $leaf := genSignedCert "leaf" $ips nil 1 $ca }}
{{- if ne .Values.algorithm "rsa" }}
{{- $leaf = genSignedCertWithKey "leaf" $ips nil 1 $ca (genPrivateKey .Values.algorithm) }}
{{- end }}
{{ dict "ca" $ca.Cert "certificate" $leaf.Cert "key" $leaf.Key | toYaml }}"#;
    fs::write(chart.join("templates/pair.yaml"), template).unwrap();
    let algorithm = format!("--set=algorithm={algorithm}");
    let rendered = run(tool("helm").arg("template").arg(chart).arg(algorithm)).succeeds();
    let issued = &parse_yaml(&rendered.stdout)[0];
    let ca = issued.text("/ca").to_owned();
    let certificate = issued.text("/certificate").to_owned();
    let key = issued.text("/key").to_owned();
    (ca, Pair { certificate, key })
}

/// Updates a Secret volume as the kubelet does: a new directory, then one link replaced.
fn mount(pair: &Pair, volume: &Path) {
    let version = scratch("secret");
    pair.write(&version);
    symlink(version, volume.join("..next")).unwrap();
    fs::rename(volume.join("..next"), volume.join("..data")).unwrap();
}

#[test]
fn each_key_format_is_served_and_renewed_without_a_restart() {
    let plane = room_for(8);
    let volume = scratch("volume");
    let port = free_port();
    for file in ["tls.crt", "tls.key"] {
        symlink(Path::new("..data").join(file), volume.join(file)).unwrap();
    }
    let mut daemon = None;
    for (algorithm, header) in
        [("rsa", "BEGIN RSA PRIVATE"), ("ecdsa", "BEGIN EC PRIVATE"), ("ed25519", "BEGIN PRIVATE")]
    {
        let (ca, pair) = issued_by_go(algorithm);
        assert_mentions(&pair.key, &[header]);
        mount(&pair, &volume);
        daemon.get_or_insert_with(|| plane.autofission().serving(&volume, port).daemon());
        eventually(header, || is_trusted("127.0.0.1", port, &ca));
    }
}

#[test]
fn a_half_written_or_mismatched_pair_keeps_the_last_good_one() {
    let plane = room_for(8);
    let webhook = plane.autofission().unregistered_webhook();
    let next = Authority::generate();
    let pair = next.issue(&["127.0.0.1"]);
    for certificate in [&pair.certificate[..200], &pair.certificate] {
        fs::write(webhook.certificates.join("tls.crt"), certificate).unwrap();
        consistently("the old pair", Duration::from_millis(1500), || {
            is_trusted("127.0.0.1", webhook.port, &webhook.authority.pem())
        });
    }
    pair.write(&webhook.certificates);
    eventually("the new pair", || is_trusted("127.0.0.1", webhook.port, &next.pem()));
}

#[test]
fn an_unusable_pair_at_start_exits_2_and_names_the_file() {
    let plane = room_for(8);
    let directory = scratch("tls");
    let start = || plane.autofission().serving(&directory, free_port()).spawn().wait().exits(2);
    assert_mentions(&start().stderr, &["tls.crt"]);

    let authority = Authority::generate();
    let key = authority.issue(&["localhost"]).key;
    Pair { key, ..authority.issue(&["localhost"]) }.write(&directory);
    assert_mentions(&start().stderr, &["tls.key"]);
}

#[test]
fn certs_writes_a_pair_that_the_api_server_accepts() {
    let certs = Autofission::new().arg("certs");
    let directory = certs.directory.join("certs");
    let printed = certs.run().succeeds().stdout;
    assert_mentions(&printed, &["kubectl", "helm", "webhook.certificate.mode=existingSecret"]);
    for key in ["ca.key", "tls.key"] {
        assert_eq!(fs::metadata(directory.join(key)).unwrap().permissions().mode() & 0o777, 0o600);
    }

    let plane = room_for(8);
    let port = free_port();
    let _daemon = plane.autofission().serving(&directory, port).daemon();
    let ca = fs::read_to_string(directory.join("ca.crt")).unwrap();
    assert!(is_trusted("localhost", port, &ca));
    let bundle = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, ca);
    plane.register_webhook(&format!("https://127.0.0.1:{port}"), &bundle);
    assert_eq!(plane.api.create(&function("hello", "python").with_max_scale(500)).max_scale(), 8);
}

#[test]
fn certs_overwrites_only_when_forced_and_keeps_its_ca() {
    let directory = scratch("certs");
    let certs = || Autofission::new().args(["certs", "--dir"]).arg(&directory);
    let read =
        || ["ca.crt", "ca.key", "tls.key"].map(|file| fs::read(directory.join(file)).unwrap());
    certs().run().succeeds();
    let first = read();

    let again = certs().run();
    assert_ne!(again.code, Some(0));
    assert_mentions(&again.stderr, &["--force"]);
    assert!(read() == first);

    certs().arg("--force").run().succeeds();
    let renewed = read();
    assert!(renewed[..2] == first[..2] && renewed[2] != first[2]);
}

#[test]
fn the_commands_that_certs_prints_work_and_keep_a_releases_values() {
    let plane = room_for(8);
    let values =
        json!({"image": {"repository": "example.test/mine"}, "webhook": {"enabled": false}});
    let release = Release::new(&plane, "autofission").with(values);
    release.deploy("install", &[]).succeeds();
    let printed =
        Autofission::new().args(["certs", "--dir"]).arg(scratch("my certs")).run().succeeds();
    let (_, commands) = printed.stdout.split_once("pair:").unwrap();

    let tools = ["helm", "kubectl"].map(|name| PathBuf::from(tool(name).get_program()));
    let path = std::env::join_paths(tools.iter().filter_map(|tool| tool.parent())).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", commands]).current_dir(repository("")).env("HOME", scratch("home"));
    run(shell.env("PATH", path).env("KUBECONFIG", &plane.kubeconfig)).succeeds();

    let pod = release.get("Deployment")["spec"]["template"]["spec"].take();
    assert_mentions(&pod.to_string(), &["example.test/mine", "autofission-tls"]);
    let configuration = release.get("ValidatingWebhookConfiguration");
    assert_ne!(configuration.text("/webhooks/0/clientConfig/caBundle"), "");
}
