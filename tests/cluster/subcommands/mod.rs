//! `status`, `explain`, `check` and `doctor`.

mod check;
mod doctor;
mod live;
mod offline;

use std::path::PathBuf;

use serde_json::Value;

use test_support::{Autofission, Finished, scratch};

/// A file with these objects, as `kubectl get -o json` lists them.
fn dump(objects: &[Value]) -> PathBuf {
    let path = scratch("dump").join("dump.json");
    let list = serde_json::json!({"apiVersion": "v1", "items": objects, "kind": "List"});
    std::fs::write(&path, format!("{list:#}")).unwrap();
    path
}

fn json_of(autofission: Autofission) -> Value {
    parsed(&autofission.args(["-o", "json"]).run().succeeds())
}

fn parsed(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}
