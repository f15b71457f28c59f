//! That the schemas keep up with the records. `tests/cluster/encodings` compares real messages.

use std::{cell::RefCell, collections::BTreeSet};

use super::schema::{Field, Type};
use crate::{ledger::Kind, testing::protobuf::message_with_every_field};

thread_local!(static UNKNOWN: RefCell<BTreeSet<&'static str>> = RefCell::default());

/// Is told of the fields that each struct reads.
pub(super) fn note_fields(r#type: &Type, read: &[&'static str]) {
    let Type::Message(schema) = r#type else { return };
    UNKNOWN
        .with_borrow_mut(|unknown| unknown.extend(read.iter().filter(|name| !has(schema, name))));
}

fn has(schema: &[Field], name: &str) -> bool {
    schema.iter().any(|field| match field.r#type {
        Type::Inline(inner) => has(inner, name),
        _ => field.name == name,
    })
}

#[test]
fn every_field_that_a_record_reads_is_in_its_schema() {
    for kind in Kind::ALL {
        if let Some(schema) = kind.schema() {
            kind.decode_protobuf(&message_with_every_field(schema)).unwrap();
        }
    }
    // One struct serves all disks, a claim's template has no status, and quotas share `Requirement`.
    let of_other_messages = [
        "diskURI",
        "image",
        "iqn",
        "monitors",
        "pdName",
        "pool",
        "scopeName",
        "status",
        "volumeID",
    ];
    assert_eq!(UNKNOWN.take(), BTreeSet::from(of_other_messages));
}
