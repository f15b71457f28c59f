//! The operations of a JSON patch. `add` also replaces, and unlike `replace` needs no value there.

use json_patch::{
    AddOperation, MoveOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf,
};
use serde_json::Value;

pub fn add(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.to_vec()), value })
}

pub fn remove(path: &[&str]) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path.to_vec()) })
}

pub fn rename(from: &[&str], to: &[&str]) -> PatchOperation {
    let [from, path] = [from, to].map(|tokens| PointerBuf::from_tokens(tokens.to_vec()));
    PatchOperation::Move(MoveOperation { from, path })
}
