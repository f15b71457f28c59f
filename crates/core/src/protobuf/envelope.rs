//! What the API server wraps around a message.

use serde_json::Value;

use super::{
    deserializer::decode,
    schema::STATUS,
    wire::{Fields, Malformed},
};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// It precedes a `runtime.Unknown`.
pub const MAGIC: &[u8] = b"k8s\0";
/// The field of a `runtime.Unknown` that holds the message.
pub const RAW: u32 = 2;

pub fn unwrap(wrapped: &[u8]) -> Result<&[u8], Malformed> {
    Fields(wrapped.strip_prefix(MAGIC).ok_or(Malformed)?).find_bytes(RAW)
}

/// The first frame of a watch's stream, once it is whole, and the bytes that it takes there.
pub fn first_frame(stream: &[u8]) -> Option<(&[u8], usize)> {
    let (length, rest) = stream.split_first_chunk()?;
    let frame = rest.get(..usize::try_from(u32::from_be_bytes(*length)).ok()?)?;
    Some((frame, length.len() + frame.len()))
}

/// The type of a frame's event, and its object's message.
pub fn event(frame: &[u8]) -> Result<(&[u8], &[u8]), Malformed> {
    let raw_extension = Fields(frame).find_bytes(2)?;
    Ok((Fields(frame).find_bytes(1)?, unwrap(Fields(raw_extension).find_bytes(1)?)?))
}

pub fn status_as_json(message: &[u8]) -> Result<Vec<u8>, Malformed> {
    let status: Value = decode(message, &STATUS)?;
    Ok(status.to_string().into_bytes())
}
