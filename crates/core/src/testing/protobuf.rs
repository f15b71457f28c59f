//! Writes protobuf as the API server does.

use prost::encoding::{WireType, encode_key, encode_varint};

use crate::protobuf::{
    envelope::{MAGIC, RAW},
    schema::Type,
};

pub fn message_with_every_field(r#type: &Type) -> Vec<u8> {
    let (Type::Message(schema) | Type::Inline(schema)) = r#type else { return Vec::new() };
    schema.iter().flat_map(|field| any_value(field.number, &field.r#type)).collect()
}

fn any_value(number: u32, r#type: &Type) -> Vec<u8> {
    match r#type {
        Type::Text => bytes_field(number, b"text"),
        Type::Int | Type::Bool => {
            let mut field = Vec::new();
            encode_key(number, WireType::Varint, &mut field);
            encode_varint(1, &mut field);
            field
        }
        Type::Time => bytes_field(number, &any_value(1, &Type::Int)),
        Type::Quantity => bytes_field(number, &bytes_field(1, b"500m")),
        Type::Message(_) | Type::Inline(_) => {
            bytes_field(number, &message_with_every_field(r#type))
        }
        Type::List(item) => any_value(number, item),
        Type::Map(value) => {
            bytes_field(number, &[any_value(1, &Type::Text), any_value(2, value)].concat())
        }
    }
}

pub fn bytes_field(number: u32, bytes: &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut field);
    encode_varint(bytes.len() as u64, &mut field);
    field.extend(bytes);
    field
}

pub fn wrapped(message: &[u8]) -> Vec<u8> {
    [MAGIC, &bytes_field(1, b"\x0a\x02v1"), &bytes_field(RAW, message), &bytes_field(3, b"")]
        .concat()
}

/// At resource version 7.
pub fn list(items: &[&[u8]]) -> Vec<u8> {
    let mut message = bytes_field(1, &bytes_field(2, b"7"));
    message.extend(items.iter().flat_map(|item| bytes_field(2, item)));
    wrapped(&message)
}

/// A frame of a watch, without its length.
pub fn event(r#type: &str, message: &[u8]) -> Vec<u8> {
    [bytes_field(1, r#type.as_bytes()), bytes_field(2, &bytes_field(1, &wrapped(message)))].concat()
}
