//! One event of a watch.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    object::{Kind, Object},
    records::Ledger,
};
use crate::{
    model::{DecodeError, Key, decode},
    protobuf::{self, envelope, schema::ANY_OBJECT},
};

/// The metadata of a list or of an object, as far as a client steers by it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub resource_version: String,
    pub r#continue: String,
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct MetadataOnly {
    #[serde(default)]
    metadata: Metadata,
}

impl Metadata {
    pub fn of(object: &[u8]) -> Self {
        decode::<MetadataOnly>(object).map(|object| object.metadata).unwrap_or_default()
    }

    pub fn of_protobuf(message: &[u8]) -> Self {
        let object = protobuf::decode::<MetadataOnly>(message, &ANY_OBJECT);
        object.map(|object| object.metadata).unwrap_or_default()
    }

    /// Empty if the line has no object.
    pub fn of_event(line: &[u8]) -> Self {
        let envelope = serde_json::from_slice::<Envelope>(line);
        envelope.map(|envelope| Self::of(envelope.object.get().as_bytes())).unwrap_or_default()
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

pub enum WatchEvent {
    Changed(Object),
    Deleted(Kind, Key),
    /// Its older record must go too.
    Undecodable(Kind, Key, DecodeError),
    Bookmark,
    /// The JSON of a `Status`.
    Error(Vec<u8>),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl WatchEvent {
    /// `None` if the line is no event.
    pub fn read(kind: Kind, line: &[u8]) -> Option<Self> {
        let Envelope { r#type, object } = serde_json::from_slice(line).ok()?;
        let json = object.get().as_bytes();
        Some(match r#type {
            "ERROR" => Self::Error(json.to_vec()),
            "BOOKMARK" => Self::Bookmark,
            "DELETED" => Self::Deleted(kind, Metadata::of(json).key()),
            _ => match kind.decode(json) {
                Ok(object) => Self::Changed(object),
                Err(error) => Self::Undecodable(kind, Metadata::of(json).key(), error),
            },
        })
    }

    /// `None` if the frame is no event.
    pub fn read_protobuf(kind: Kind, frame: &[u8]) -> Option<Self> {
        let (r#type, message) = envelope::event(frame).ok()?;
        let key = || Metadata::of_protobuf(message).key();
        Some(match r#type {
            b"ERROR" => Self::Error(envelope::status_as_json(message).ok()?),
            b"BOOKMARK" => Self::Bookmark,
            b"DELETED" => Self::Deleted(kind, key()),
            _ => match kind.decode_protobuf(message) {
                Ok(object) => Self::Changed(object),
                Err(error) => Self::Undecodable(kind, key(), error),
            },
        })
    }

    /// Returns whether a record differs afterwards.
    pub fn apply(self, ledger: &mut Ledger) -> bool {
        match self {
            Self::Changed(object) => ledger.apply(object),
            Self::Deleted(kind, key) | Self::Undecodable(kind, key, _) => ledger.remove(kind, key),
            Self::Bookmark | Self::Error(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = r#"{"metadata":{"name":"a","resourceVersion":"7","labels":null}}"#;

    /// As the API server spells it, and as a proxy might.
    fn spellings(r#type: &str, object: &str) -> [String; 3] {
        [
            format!(r#"{{"type":"{type}","object":{object}}}"#),
            format!(r#"{{"type":"{type}","object":{object},"more":{{}}}}"#),
            format!("{{ \"object\": {object}, \"type\": \"{type}\" }}\r"),
        ]
    }

    #[test]
    fn every_spelling_of_an_event_has_the_same_effect() {
        let undecodable = r#"{"metadata":{"name":"a","resourceVersion":"7"},"spec":7}"#;
        for (r#type, object, stays) in [
            ("MODIFIED", POD, true),
            ("BOOKMARK", POD, true),
            ("DELETED", POD, false),
            ("MODIFIED", undecodable, false),
        ] {
            for (added, line) in spellings("ADDED", POD).iter().zip(spellings(r#type, object)) {
                let mut ledger = Ledger::default();
                let mut apply = |line: &str| {
                    WatchEvent::read(Kind::Pod, line.as_bytes()).unwrap().apply(&mut ledger)
                };
                assert_eq!((apply(added), apply(&line)), (true, !stays), "{line}");
                assert_eq!(Metadata::of_event(line.as_bytes()).resource_version, "7");
            }
        }
    }

    #[test]
    fn a_damaged_line_is_no_event() {
        let [line, ..] = spellings("ADDED", POD);
        for end in 0..line.len() {
            assert!(WatchEvent::read(Kind::Pod, &line.as_bytes()[..end]).is_none(), "cut at {end}");
        }
    }
}
