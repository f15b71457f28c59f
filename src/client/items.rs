//! Decodes a list as it arrives, so that no page is ever held whole.

use serde::de::IgnoredAny;

use super::ApiError;
use autofission_core::{
    ledger::{Kind, Metadata, Object, Streamed},
    model::{DecodeError, Key},
};

/// An object that cannot be decoded is left out, and only its name and the field are logged.
pub fn log_skipped(kind: Kind, key: &Key, error: &DecodeError) {
    tracing::warn!("ignoring {} {key}: {error}", kind.name());
}

fn decode_or_skip(kind: Kind, json: &[u8]) -> Option<Object> {
    kind.decode(json).inspect_err(|error| log_skipped(kind, &Metadata::of(json).key(), error)).ok()
}

pub struct Items {
    kind: Kind,
    within: Within,
    pub place: Metadata,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    List,
    Items,
    Done,
}

impl Items {
    pub fn new(kind: Kind) -> Self {
        Self { kind, within: Within::Nothing, place: Metadata::default() }
    }

    pub fn is_done(&self) -> bool {
        self.within == Within::Done
    }

    /// Takes what is whole from the start of `json`, and returns how many bytes that was.
    pub fn read(&mut self, json: &[u8], objects: &mut Vec<Object>) -> Result<usize, ApiError> {
        // The parser calls a number that is cut short malformed, and not incomplete.
        let unfinished = json.iter().rev().take_while(|byte| b"0123456789eE.+-".contains(byte));
        let (json, mut at) = (&json[..json.len() - unfinished.count()], 0);
        loop {
            at += skip(&json[at..], b',');
            let Some(next) = json.get(at) else { return Ok(at) };
            let length = match (self.within, next) {
                (Within::Nothing, b'{') | (Within::Items, b']') => {
                    Some(self.enter(Within::List, 1))
                }
                (Within::List, b'}') => Some(self.enter(Within::Done, 1)),
                (Within::List, _) => self.member(&json[at..])?,
                (Within::Items, _) => self.item(&json[at..], objects)?,
                (Within::Nothing | Within::Done, _) => return Err(ApiError::Malformed),
            };
            match length {
                Some(length) => at += length,
                None => return Ok(at),
            }
        }
    }

    fn enter(&mut self, within: Within, length: usize) -> usize {
        self.within = within;
        length
    }

    fn member(&mut self, json: &[u8]) -> Result<Option<usize>, ApiError> {
        let Some((name, mut at)) = whole(Streamed::<String>::read(json))? else { return Ok(None) };
        at += skip(&json[at..], b':');
        let length = match &*name {
            "items" if json.get(at) == Some(&b'[') => Some(self.enter(Within::Items, 1)),
            "metadata" => whole(Streamed::read(&json[at..]))?.map(|(place, length)| {
                self.place = place;
                length
            }),
            _ => whole(Streamed::<IgnoredAny>::read(&json[at..]))?.map(|(_, length)| length),
        };
        Ok(length.map(|length| at + length))
    }

    fn item(&self, json: &[u8], objects: &mut Vec<Object>) -> Result<Option<usize>, ApiError> {
        let (object, length) = match self.kind.decode_first(json) {
            Streamed::Whole(object, length) => (Some(object), length),
            Streamed::Incomplete => return Ok(None),
            Streamed::Malformed => match whole(Streamed::<IgnoredAny>::read(json))? {
                Some((_, length)) => (decode_or_skip(self.kind, &json[..length]), length),
                None => return Ok(None),
            },
        };
        objects.extend(object);
        Ok(Some(length))
    }
}

fn skip(json: &[u8], separator: u8) -> usize {
    json.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == separator).count()
}

fn whole<T>(read: Streamed<T>) -> Result<Option<(T, usize)>, ApiError> {
    match read {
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
            let (mut items, mut objects) = (Items::new(Kind::Pod), Vec::new());
            let used = items.read(&LIST.as_bytes()[..split], &mut objects).unwrap();
            assert!(!items.is_done());
            items.read(&LIST.as_bytes()[used..], &mut objects).unwrap();
            let names: Vec<_> = objects.iter().map(|object| object.key().to_string()).collect();
            assert_eq!(names, ["a", "b"], "split at {split}");
            assert_eq!((items.is_done(), &*items.place.resource_version), (true, "7"));
        }
    }

    #[test]
    fn a_web_page_is_no_list() {
        assert_eq!(
            Items::new(Kind::Pod).read(b"<html>", &mut Vec::new()),
            Err(ApiError::Malformed)
        );
    }
}
