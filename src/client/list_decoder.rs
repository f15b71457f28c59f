//! Decodes a list as it arrives, so that no page is ever held whole.

use autofission_core::{
    ledger::{Kind, Metadata, Object, Streamed},
    model::{DecodeError, Key},
};
use serde::de::IgnoredAny;

use super::error::ApiError;

pub struct ListDecoder {
    kind: Kind,
    position: Position,
    /// The list's own, with its `resourceVersion` and `continue`.
    pub metadata: Metadata,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    BeforeList,
    /// Between the list's own fields.
    InList,
    InItems,
    AfterList,
}

/// How many bytes a step took, or `None` if it needs more input.
type Step = Result<Option<usize>, ApiError>;

impl ListDecoder {
    pub fn new(kind: Kind) -> Self {
        Self { kind, position: Position::BeforeList, metadata: Metadata::default() }
    }

    pub fn is_done(&self) -> bool {
        self.position == Position::AfterList
    }

    /// Takes what is complete from the start of `json`, and returns how many bytes that was.
    pub fn decode(&mut self, json: &[u8], objects: &mut Vec<Object>) -> Result<usize, ApiError> {
        let json = without_trailing_number(json);
        let mut offset = 0;
        loop {
            offset += separator_length(&json[offset..], b',');
            match self.step(&json[offset..], objects)? {
                Some(length) => offset += length,
                None => return Ok(offset),
            }
        }
    }

    fn step(&mut self, json: &[u8], objects: &mut Vec<Object>) -> Step {
        let Some(first_byte) = json.first() else { return Ok(None) };
        self.position = match (self.position, first_byte) {
            (Position::BeforeList, b'{') | (Position::InItems, b']') => Position::InList,
            (Position::InList, b'}') => Position::AfterList,
            (Position::InList, _) => return self.decode_field(json),
            (Position::InItems, _) => return self.decode_item(json, objects),
            (Position::BeforeList | Position::AfterList, _) => return Err(ApiError::Malformed),
        };
        Ok(Some(1))
    }

    /// Of `items` it takes only the opening bracket.
    fn decode_field(&mut self, json: &[u8]) -> Step {
        let Some((name, name_length)) = complete(Streamed::<String>::read(json))? else {
            return Ok(None);
        };
        let value_start = name_length + separator_length(&json[name_length..], b':');
        let value = &json[value_start..];
        if name == "items" && value.starts_with(b"[") {
            self.position = Position::InItems;
            return Ok(Some(value_start + 1));
        }
        if name == "metadata" {
            let Some((metadata, length)) = complete(Streamed::read(value))? else {
                return Ok(None);
            };
            self.metadata = metadata;
            return Ok(Some(value_start + length));
        }
        Ok(skip_value(value)?.map(|length| value_start + length))
    }

    fn decode_item(&self, json: &[u8], objects: &mut Vec<Object>) -> Step {
        match self.kind.decode_first(json) {
            Streamed::Whole(object, length) => {
                objects.push(object);
                Ok(Some(length))
            }
            Streamed::Incomplete => Ok(None),
            Streamed::Malformed => {
                let Some(length) = skip_value(json)? else { return Ok(None) };
                // Only the slower decoder says which field is at fault.
                let item = &json[..length];
                match self.kind.decode(item) {
                    Ok(object) => objects.push(object),
                    Err(error) => log_skipped(self.kind, &Metadata::of(item).key(), &error),
                }
                Ok(Some(length))
            }
        }
    }
}

/// An object that cannot be decoded is left out, and only its name and the field are logged.
pub fn log_skipped(kind: Kind, key: &Key, error: &DecodeError) {
    tracing::warn!("ignoring {} {key}: {error}", kind.name());
}

/// The parser calls a number that is cut short malformed, and not incomplete.
fn without_trailing_number(json: &[u8]) -> &[u8] {
    let number = json.iter().rev().take_while(|byte| b"0123456789eE.+-".contains(byte));
    &json[..json.len() - number.count()]
}

/// With the white space around it.
fn separator_length(json: &[u8], separator: u8) -> usize {
    json.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == separator).count()
}

fn skip_value(json: &[u8]) -> Step {
    let value = complete(Streamed::<IgnoredAny>::read(json))?;
    Ok(value.map(|(_, length)| length))
}

/// A value and its length, or `None` if it needs more input.
fn complete<T>(streamed: Streamed<T>) -> Result<Option<(T, usize)>, ApiError> {
    match streamed {
        Streamed::Whole(value, length) => Ok(Some((value, length))),
        Streamed::Incomplete => Ok(None),
        Streamed::Malformed => Err(ApiError::Malformed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = r#"{"apiVersion":"v1", "items" : [
        {"metadata":{"name":"a"},"spec":{"priority":-12,"x":[1.5e-3,-1,"\u00e9"],"y":true}},
        {"metadata":{"name":"undecodable"},"spec":{"priority":"high","x":[-2.5e+1]}},
        {"metadata":{"name":"b","labels":null},"x":-1.0}
    ],"kind":"PodList","metadata":{"continue":"more","resourceVersion":"7"}}"#;

    #[test]
    fn a_list_reads_the_same_wherever_its_chunks_end() {
        for split in 0..LIST.len() {
            let mut decoder = ListDecoder::new(Kind::Pod);
            let mut objects = Vec::new();
            let used = decoder.decode(&LIST.as_bytes()[..split], &mut objects).unwrap();
            assert!(!decoder.is_done());
            decoder.decode(&LIST.as_bytes()[used..], &mut objects).unwrap();
            let names: Vec<_> = objects.iter().map(|object| object.key().to_string()).collect();
            assert_eq!(names, ["a", "b"], "split at {split}");
            assert!(decoder.is_done());
            assert_eq!(decoder.metadata.resource_version, "7");
        }
    }

    #[test]
    fn a_web_page_is_no_list() {
        assert_eq!(
            ListDecoder::new(Kind::Pod).decode(b"<html>", &mut Vec::new()),
            Err(ApiError::Malformed)
        );
    }
}
