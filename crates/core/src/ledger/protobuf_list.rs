//! Decodes a list in protobuf as it arrives, so that no page is ever held whole.

use super::{
    object::{Kind, Object},
    watch_event::Metadata,
};
use crate::{
    model::{DecodeError, Key},
    protobuf::{
        Fields, Malformed, Value, decode,
        envelope::{MAGIC, RAW},
        schema::LIST_METADATA,
    },
};

pub type Item = Result<Object, (Key, DecodeError)>;

pub struct ProtobufList {
    kind: Kind,
    position: Position,
    /// The list's own, with its `resourceVersion` and `continue`.
    pub metadata: Metadata,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Start,
    InEnvelope,
    /// With the bytes that are left of it.
    InList(usize),
}

impl ProtobufList {
    pub fn new(kind: Kind) -> Self {
        Self { kind, position: Position::Start, metadata: Metadata::default() }
    }

    pub fn is_done(&self) -> bool {
        self.position == Position::InList(0)
    }

    /// Takes what is complete from the start of `bytes`, and returns how many that was. What is
    /// malformed looks incomplete, and so leaves the list undone.
    pub fn decode(&mut self, bytes: &[u8], mut take: impl FnMut(Item)) -> usize {
        let mut rest = Fields(bytes);
        while !self.is_done() {
            let mut ahead = rest;
            let Ok(position) = self.step(&mut ahead, &mut take) else { break };
            self.position = position;
            rest = ahead;
        }
        bytes.len() - rest.0.len()
    }

    fn step(
        &mut self,
        rest: &mut Fields,
        take: &mut impl FnMut(Item),
    ) -> Result<Position, Malformed> {
        match self.position {
            Position::Start => {
                rest.0 = rest.0.strip_prefix(MAGIC).ok_or(Malformed)?;
                Ok(Position::InEnvelope)
            }
            Position::InEnvelope => match rest.enter()? {
                (RAW, length) => Ok(Position::InList(length)),
                (_, length) => {
                    rest.0.split_off(..length).ok_or(Malformed)?;
                    Ok(Position::InEnvelope)
                }
            },
            Position::InList(left) => {
                let before = rest.0.len();
                let field = rest.read()?.ok_or(Malformed)?;
                let left = left.checked_sub(before - rest.0.len()).ok_or(Malformed)?;
                match field {
                    (1, Value::Bytes(message)) => self.metadata = decode(message, &LIST_METADATA)?,
                    (2, Value::Bytes(message)) => take(self.item(message)),
                    _ => {}
                }
                Ok(Position::InList(left))
            }
        }
    }

    fn item(&self, message: &[u8]) -> Item {
        let named = |error| (Metadata::of_protobuf(message).key(), error);
        self.kind.decode_protobuf(message).map_err(named)
    }
}
