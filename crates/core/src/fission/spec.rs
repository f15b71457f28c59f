//! Decodes a spec apart from its metadata, so that an object with a broken spec keeps its name.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::model::{DecodeError, decode};

/// The spec, or an empty one and the error.
pub fn decode_spec<T: Default + DeserializeOwned>(
    raw: Option<&RawValue>,
) -> (T, Option<DecodeError>) {
    let Some(raw) = raw else { return (T::default(), None) };
    match decode(raw.get().as_bytes()) {
        Ok(spec) => (spec, None),
        Err(DecodeError { path, cause }) => {
            let path = format!("spec.{path}").trim_end_matches('.').to_owned();
            (T::default(), Some(DecodeError { path, cause }))
        }
    }
}
