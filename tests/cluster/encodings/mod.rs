//! JSON and protobuf fill the same records, for seeded objects as the real API server sends them.

mod objects;

use std::collections::BTreeMap;
use std::io::Read;

use autofission_core::ledger::{Kind, Metadata, Object as Record, ProtobufList, WatchEvent};
use autofission_core::protobuf::envelope;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::differential::seeds;
use crate::proxy::{Fate, Proxy};
use crate::scene::{room_for, service};
use test_support::{Client, ControlPlane, Object, eventually_eq, function, object, priority_class};

/// `Debug` shows every field of a record.
type Records = BTreeMap<String, String>;

fn insert(records: &mut Records, record: &Record) {
    records.insert(record.key().to_string(), format!("{record:#?}"));
}

fn path(kind: Kind) -> String {
    let root = if kind.api_version() == "v1" { "api" } else { "apis" };
    format!("/{root}/{}/{}", kind.api_version(), kind.plural())
}

fn in_protobuf(api: &Client, path: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    api.http.accepting(envelope::MEDIA_TYPE).stream(path).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

fn from_json(api: &Client, kind: Kind) -> Records {
    let mut records = Records::new();
    for item in api.http.get(&path(kind)).unwrap().ok()["items"].as_array().unwrap() {
        insert(&mut records, &kind.decode(item.to_string().as_bytes()).unwrap());
    }
    records
}

fn from_protobuf_list(api: &Client, kind: Kind) -> Records {
    let mut records = Records::new();
    let mut list = ProtobufList::new(kind);
    list.decode(&in_protobuf(api, &path(kind)), |item| insert(&mut records, &item.unwrap()));
    assert!(list.is_done() && list.metadata.resource_version.parse::<u64>().is_ok());
    records
}

/// A watch from version 0 begins with every object.
fn from_protobuf_watch(api: &Client, kind: Kind) -> Records {
    let stream = in_protobuf(api, &(path(kind) + "?watch=true&resourceVersion=0&timeoutSeconds=1"));
    let mut records = Records::new();
    let mut rest = &stream[..];
    while let Some((frame, length)) = envelope::first_frame(rest) {
        let Some(WatchEvent::Changed(record)) = WatchEvent::read_protobuf(kind, frame) else {
            panic!()
        };
        assert_ne!(Metadata::of_protobuf(envelope::event(frame).unwrap().1).resource_version, "");
        insert(&mut records, &record);
        rest = &rest[length..];
    }
    records
}

#[test]
fn both_encodings_fill_the_same_records() {
    let plane = ControlPlane::lease();
    let api = &plane.api;
    let overhead = json!({"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}});
    api.load(&[priority_class("low", -10), object("RuntimeClass", "sandbox").with(overhead)]);
    let seeds = seeds("AUTOFISSION_TEST_ENCODING_SEEDS", 0..40);
    let count = seeds.clone().count();
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        for mut object in objects::one_of_each_kind(rng, &format!("seed-{seed}")) {
            let status = object["status"].take();
            let stored = test_support::eventually_some("its classes to be known", || {
                let reply = api.try_create(&object);
                (reply.status != 403).then(|| reply.ok())
            });
            api.set_status(&stored, &status);
            if stored["metadata"]["finalizers"] != Value::Null {
                api.request("DELETE", &Client::path_of(&stored), &Value::Null).ok();
            }
        }
    }

    for kind in Kind::ALL.iter().copied().filter(|kind| kind.schema().is_some()) {
        let expected = from_json(api, kind);
        assert_eq!(expected.len(), count);
        for records in [from_protobuf_list(api, kind), from_protobuf_watch(api, kind)] {
            for (key, record) in &expected {
                let same = records.get(key).is_some_and(|other| other == record);
                assert!(same, "{kind:?} {key}: from JSON {record}, from protobuf {}", records[key]);
            }
        }
    }
}

#[test]
fn a_proxy_may_answer_in_json() {
    let plane = room_for(8);
    let hello = plane.api.create(&function("hello", "python"));
    let proxy = Proxy::before(&plane);
    proxy.decide(|_| Fate::PassAsJson);
    let _daemon = proxy.autofission().arg("--settle-seconds=0").daemon();
    eventually_eq("MaxScale", 8, || plane.api.max_scale(&hello));
    plane.api.create(&service("web", 3));
    eventually_eq("MaxScale", 5, || plane.api.max_scale(&hello));
    assert_eq!(proxy.count("/pods"), 2, "one list and one watch");
    assert!(proxy.headers().contains(envelope::MEDIA_TYPE) && !proxy.headers().contains("gzip"));
}

#[test]
fn the_command_line_asks_for_gzip() {
    let plane = room_for(8);
    // The API server compresses only what is over 128 kB.
    plane.api.create(&service("web", 3).annotated("note", &"x".repeat(200_000)));
    plane.api.create(&function("hello", "python"));
    let proxy = Proxy::before(&plane);
    let status = proxy.autofission().args(["status", "-o", "json"]).run().succeeds();
    assert!(proxy.headers().contains("accept-encoding: gzip"));
    let status: Value = serde_json::from_str(&status.stdout).unwrap();
    assert_eq!(status["functions"][0]["capacity"], 5);
}
