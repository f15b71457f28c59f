//! A stand-in for a mesh's webhook, which runs after ours and adds a container with a long sleep.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};

use super::hello;
use crate::closed_loop::{install::Chart, rig::Rig};
use test_support::{Authority, Object, eventually, node, object, pod};

fn inject(stream: TcpStream, tls: Arc<ServerConfig>) -> Option<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).ok()?, stream));
    let head: Vec<_> =
        stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?.parse().ok()?;
    let review: Value = serde_json::from_reader(stream.by_ref().take(length)).ok()?;

    let proxy = json!({"name": "mesh", "image": "example.test/mesh:1", "lifecycle": {"preStop": {"sleep": {"seconds": 120}}}});
    let patch = json!([{"op": "add", "path": "/spec/containers/0", "value": proxy}]);
    let response = json!({
        "uid": review["request"]["uid"],
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": BASE64_STANDARD.encode(patch.to_string()),
    });
    let body = review.with(json!({"request": null, "response": response})).to_string();
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
    write!(stream.get_mut(), "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok()
}

#[test]
#[expect(deprecated, reason = "the provider that the product uses")]
fn a_sleep_that_a_later_webhook_adds_leaves_each_replica_valid() {
    let rig =
        Rig::with_chart(&[node("a", "4100m", "8Gi")], &Chart { drain: true, ..Chart::default() });
    let authority = Authority::generate();
    let pair = authority.issue(&["127.0.0.1"]);
    let chain = vec![CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
    let tls = Arc::new(
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| _ = inject(stream, tls.clone()))
    });
    rig.api.create(&object("MutatingWebhookConfiguration", "mesh").with(json!({"webhooks": [{
        "name": "inject.mesh.test",
        "clientConfig": {"url": url, "caBundle": authority.bundle()},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    }]})));
    let probe =
        pod("probe", "1m", "1Mi").with(json!({"spec": {"terminationGracePeriodSeconds": 360}}));
    eventually("the mesh", || rig.api.dry_run(&probe).text.contains("example.test/mesh"));

    rig.deploy_patient(&hello());
    rig.fill("hello", 8);
    assert!(rig.running("hello").iter().all(|pod| pod.has_drain));
    assert_eq!(rig.running("hello").iter().filter(|pod| pod.is_surplus()).count(), 7);
}
