//! JSON or protobuf. A reply says which it is, since a proxy may answer in JSON whatever was asked.

use autofission_core::{
    ledger::{Kind, Metadata, WatchEvent},
    protobuf::envelope,
};
use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// The `Accept` header of a list or a watch.
    pub fn accepted_for(kind: Kind) -> HeaderValue {
        HeaderValue::from_static(match kind.schema() {
            Some(_) => "application/vnd.kubernetes.protobuf, application/json",
            None => "application/json",
        })
    }

    pub fn of(reply: &HeaderMap) -> Self {
        let media_type = reply.get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        if media_type.starts_with(envelope::MEDIA_TYPE.as_bytes()) {
            Self::Protobuf
        } else {
            Self::Json
        }
    }

    /// The first whole event of a watch's stream, and the bytes that it takes there. The stream's first
    /// `searched` bytes are known to hold none.
    pub fn first_event(self, stream: &[u8], searched: usize) -> Option<(&[u8], usize)> {
        match self {
            Self::Json => {
                let newline = searched + memchr::memchr(b'\n', &stream[searched..])?;
                Some((&stream[..newline], newline + 1))
            }
            Self::Protobuf => envelope::first_frame(stream),
        }
    }

    pub fn read_event(self, kind: Kind, event: &[u8]) -> Option<WatchEvent> {
        match self {
            Self::Json => WatchEvent::read(kind, event),
            Self::Protobuf => WatchEvent::read_protobuf(kind, event),
        }
    }

    pub fn metadata_of_event(self, event: &[u8]) -> Metadata {
        match self {
            Self::Json => Metadata::of_event(event),
            Self::Protobuf => Metadata::of_protobuf(envelope::event(event).unwrap_or_default().1),
        }
    }

    /// Empty if the body is no `Status`.
    pub fn status_as_json(self, body: &[u8]) -> Vec<u8> {
        match self {
            Self::Json => body.to_vec(),
            Self::Protobuf => {
                envelope::unwrap(body).and_then(envelope::status_as_json).unwrap_or_default()
            }
        }
    }
}
