//! Decodes one object's JSON, reading a null as an absent field, as Kubernetes does.

use serde::de::DeserializeOwned;

use super::limits::{MAX_TEXT_BYTES, shortened};

/// `cause` may quote the object, so it is for the object's author and never for the log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot decode {path}")]
pub struct DecodeError {
    pub path: String,
    pub cause: String,
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    // Nulls are rare, so only a failure pays for a copy and for tracking the path.
    serde_json::from_slice(json).or_else(|_| decode_without_nulls(json))
}

fn decode_without_nulls<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    let json = without_nulls(json);
    let mut deserializer = serde_json::Deserializer::from_slice(&json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| DecodeError {
        path: shortened(&error.path().to_string(), MAX_TEXT_BYTES).into_owned(),
        cause: shortened(&describe_cause(error.inner()), MAX_TEXT_BYTES).into_owned(),
    })
}

fn describe_cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    // The position is in the copy, and would mislead.
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _position)) => cause,
        None => &message,
    };
    for rust_type in ["i32", "i64", "u32"] {
        if let Some(start) = cause.strip_suffix(rust_type) {
            return format!("{start}a whole number");
        }
    }
    cause.to_owned()
}

/// Drops null members and elements, and the space between tokens. It works on the text because a
/// tree of values can take a hundred times the input's size.
fn without_nulls(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    let mut position = 0;
    // Where in `out` the current member or element begins, or 0 outside one.
    let mut entry_start = 0;
    while let Some(&byte) = json.get(position) {
        let mut length = 1;
        match byte {
            b'"' => {
                length = string_length(&json[position..]);
                out.extend_from_slice(&json[position..position + length]);
            }
            b'n' if entry_start > 0 && json[position..].starts_with(b"null") => {
                length = 4;
                out.truncate(entry_start);
            }
            b',' if out.len() == entry_start => {}
            b'{' | b'[' | b',' => {
                out.push(byte);
                entry_start = out.len();
            }
            b'}' | b']' => {
                out.pop_if(|last| *last == b',');
                out.push(byte);
                entry_start = 0;
            }
            b' ' | b'\t' | b'\r' | b'\n' => {}
            _ => out.push(byte),
        }
        position += length;
    }
    out
}

/// The length of the string that `json` starts with, quotes included.
fn string_length(json: &[u8]) -> usize {
    let mut length = 1;
    while let Some(byte) = json.get(length) {
        match byte {
            b'"' => return length + 1,
            b'\\' => length += 2,
            _ => length += 1,
        }
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn pruned(value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().filter(|v| !v.is_null()).map(pruned).collect(),
            Value::Object(members) => {
                let kept = members.into_iter().filter(|(_, v)| !v.is_null());
                kept.map(|(key, value)| (key, pruned(value))).collect()
            }
            scalar => scalar,
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"(null|[\\",\]{ n]){0,4}"#;
        let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), text.prop_map(Value::from)];
        leaf.prop_recursive(4, 32, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn only_nulls_are_dropped(value in values()) {
            let text = without_nulls(format!("{value:#}").as_bytes());
            prop_assert_eq!(serde_json::from_slice::<Value>(&text).unwrap(), pruned(value));
        }
    }

    #[test]
    fn an_error_shows_the_path_and_keeps_the_contents_apart() {
        let error = decode::<crate::model::Pod>(br#"{"spec":{"priority":"hunter2"}}"#).unwrap_err();
        assert_eq!(error.to_string(), "cannot decode spec.priority");
        assert_eq!(error.cause, r#"invalid type: string "hunter2", expected a whole number"#);
    }
}
