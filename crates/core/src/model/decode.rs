//! Decodes one object's JSON, reading a null as an absent field, as Kubernetes does.

use serde::de::DeserializeOwned;

/// `cause` may quote the object, so it is for the object's author and never for the log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot decode {path}")]
pub struct DecodeError {
    pub path: String,
    pub cause: String,
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    // Nulls are rare, so only a failure pays for a copy and for tracking the path.
    serde_json::from_slice(json).or_else(|_| {
        let json = without_nulls(json);
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&json)).map_err(
            |error| {
                let cause = error.inner().to_string();
                // The position is in the copy, and would mislead.
                let cause = cause.rsplit_once(" at line ").map_or(&*cause, |split| split.0);
                let number = ["i32", "i64", "u32"].iter().find_map(|name| cause.strip_suffix(name));
                let cause =
                    number.map_or_else(|| cause.to_owned(), |it| format!("{it}a whole number"));
                DecodeError { path: error.path().to_string(), cause }
            },
        )
    })
}

/// Drops null members and elements, and the space between tokens. It works on the text because a
/// tree of values can take a hundred times the input's size.
fn without_nulls(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    let (mut at, mut entry) = (0, 0);
    while let Some(&byte) = json.get(at) {
        let mut length = 1;
        match byte {
            b'"' => {
                while json.get(at + length).is_some_and(|next| *next != b'"') {
                    length += if json[at + length] == b'\\' { 2 } else { 1 };
                }
                length = (length + 1).min(json.len() - at);
                out.extend_from_slice(&json[at..at + length]);
            }
            b'n' if entry > 0 && json[at..].starts_with(b"null") => {
                length = 4;
                out.truncate(entry);
            }
            b',' if out.len() == entry => {}
            b'{' | b'[' | b',' => {
                out.push(byte);
                entry = out.len();
            }
            b'}' | b']' => {
                out.pop_if(|last| *last == b',');
                out.push(byte);
                entry = 0;
            }
            b' ' | b'\t' | b'\r' | b'\n' => {}
            _ => out.push(byte),
        }
        at += length;
    }
    out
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
