//! The AdmissionReview, as the API server sends and expects it.
//!
//! `kube::core`'s types do not serve here: they parse both objects whole, before any limit can be
//! applied, and write the patch as an array of numbers where the API specifies base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use json_patch::PatchOperation;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use crate::model::{Name, decode, is_unprintable};

/// The name of the objects that `doctor` creates in a dry run.
pub const PROBE: &str = "autofission-doctor";
/// The field manager of Autofission's own writes.
pub const FIELD_MANAGER: &str = "autofission";

const MAX_DEPTH: usize = 128;
/// Decoded, a tiny label takes twenty times its size. A real Function has a few hundred values.
const MAX_VALUES: usize = 50_000;
const MAX_MESSAGE_CHARS: usize = 2048;

#[derive(Deserialize)]
struct AdmissionReview<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    pub uid: String,
    operation: Option<String>,
    pub(super) namespace: Option<Name>,
    sub_resource: Option<String>,
    pub dry_run: Option<bool>,
    user_info: Option<UserInfo>,
    options: Option<Options>,
    #[serde(borrow)]
    pub(super) object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct UserInfo {
    username: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Create,
    Update,
}

impl<'a> Request<'a> {
    /// The error is for a body that has no uid to answer with.
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        let AdmissionReview { request } = serde_json::from_slice(body).map_err(|error| {
            plain(&format!("the body is no admission.k8s.io/v1 AdmissionReview: {error}"))
        })?;
        if !(1..=256).contains(&request.uid.len()) {
            return Err("request.uid must have 1 to 256 bytes".to_owned());
        }
        Ok(request)
    }

    /// `None` for a request that does not write the object itself.
    pub(super) fn operation(&self) -> Result<Option<Operation>, String> {
        if self.sub_resource.as_ref().is_some_and(|name| !name.is_empty()) {
            return Ok(None);
        }
        match self.operation.as_deref() {
            Some("CREATE") => Ok(Some(Operation::Create)),
            Some("UPDATE") => Ok(Some(Operation::Update)),
            Some("DELETE" | "CONNECT") => Ok(None),
            _ => Err("the review has no known request.operation".to_owned()),
        }
    }

    /// Anyone can claim a field manager, and a person may use Autofission's account. So both count.
    pub(super) fn is_own_write(&self, own_username: Option<&str>) -> bool {
        let username = self.user_info.as_ref().and_then(|user| user.username.as_deref());
        let manager = self.options.as_ref().and_then(|options| options.field_manager.as_deref());
        username.is_some() && username == own_username && manager == Some(FIELD_MANAGER)
    }
}

/// Decodes `request.{field}`, unless it is too large. The error is the text of a denial.
pub(super) fn decode_object<T: DeserializeOwned>(
    object: Option<&RawValue>,
    kind: &str,
    field: &str,
) -> Result<T, String> {
    let json = object.map_or("", RawValue::get).as_bytes();
    if !json.starts_with(b"{") {
        return Err(format!("the review has no {kind} in request.{field}"));
    }
    check_size(json, kind)?;
    decode(json).map_err(|error| format!("{} cannot be read: {}", error.path, error.cause))
}

pub(super) fn check_size(json: &[u8], kind: &str) -> Result<(), String> {
    // Counting brackets is far quicker than measuring, and clears nearly every object.
    let surely_small =
        json.len() <= MAX_VALUES && memchr::memchr2_iter(b'{', b'[', json).count() <= MAX_DEPTH;
    if !surely_small {
        let size = Size::of(json);
        if size.depth > MAX_DEPTH {
            return Err(format!("the {kind} is nested more than {MAX_DEPTH} levels deep"));
        }
        if size.values > MAX_VALUES {
            return Err(format!("the {kind} has more than {MAX_VALUES} values: remove some"));
        }
    }
    Ok(())
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Size {
    depth: usize,
    /// Approximate.
    values: usize,
}

impl Size {
    fn of(json: &[u8]) -> Self {
        let mut size = Self::default();
        let mut depth = 0_usize;
        let mut in_string = false;
        let mut bytes = json.iter();
        while let Some(byte) = bytes.next() {
            match byte {
                b'"' => in_string = !in_string,
                b'\\' => {
                    bytes.next();
                }
                b'{' | b'[' if !in_string => {
                    depth += 1;
                    size.values += 1;
                    size.depth = size.depth.max(depth);
                }
                b',' if !in_string => size.values += 1,
                b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        size
    }
}

/// The default admits the object as it is.
#[derive(Debug, Default)]
pub struct Response {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    pub patch: Vec<PatchOperation>,
}

impl Response {
    pub fn denied(message: String) -> Self {
        Self { denial: Some(message), ..Self::default() }
    }

    /// The whole AdmissionReview, for the request of this uid.
    pub fn to_json(&self, uid: &str) -> Value {
        let mut response = json!({"uid": uid, "allowed": self.denial.is_none()});
        if let Some(message) = &self.denial {
            response["status"] =
                json!({"code": 400, "reason": "BadRequest", "message": plain(message)});
        }
        if !self.warnings.is_empty() {
            response["warnings"] = self.warnings.iter().map(|warning| plain(warning)).collect();
        }
        if !self.patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(json!(self.patch).to_string()).into();
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}

/// The `fission` CLI escapes double quotes and newlines.
fn plain(message: &str) -> String {
    let shortened: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
    shortened.replace('"', "'").replace(is_unprintable, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_are_no_depth() {
        assert_eq!(Size::of(br#"{"a":["[[,\"[[\\",{}]}"#), Size { depth: 3, values: 4 });
    }

    #[test]
    fn messages_are_sent_on_one_line_without_double_quotes() {
        let mut response = Response::denied("a \"b\"\nc".to_owned());
        response.warnings.push("\"d\"\te".to_owned());
        response.warnings.push("f\u{9b}\u{202e}\u{2028}g".to_owned());
        let json = response.to_json("uid");
        assert_eq!(json["response"]["status"]["message"], "a 'b' c");
        assert_eq!(json["response"]["warnings"], json!(["'d' e", "f   g"]));
    }
}
