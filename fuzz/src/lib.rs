//! What must hold for any input. Each property panics if it does not.
//!
//! Each returns whether the input was accepted, so that a caller can tell how much it has tested.

#![allow(clippy::unwrap_used, reason = "a panic is how a property fails")]

#[cfg(test)]
mod seeded;

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use autofission_core::{
    admission::{
        function::{FunctionReview, Route},
        wire,
    },
    decide::Decisions,
    fission::{Function, Policy, annotation},
    ledger::{Kind, Ledger, ProtobufList, WatchEvent},
    model::{Quantity, decode},
};

/// A quantity prints as text that reads back as the same.
pub fn quantity(text: &str) -> bool {
    let Ok(quantity) = text.parse::<Quantity>() else { return false };
    assert_eq!(quantity.to_string().parse::<Quantity>().ok(), Some(quantity));
    assert_eq!(quantity.amount("memory") > 0, quantity.is_positive());
    true
}

/// Each line is the value of one annotation. Whatever is accepted is in range.
pub fn policy(text: &str) -> bool {
    let mut function = Function { min_scale: 2, ..Function::default() };
    for (key, value) in annotation::POLICY.into_iter().zip(text.lines()) {
        if !value.is_empty() {
            function.annotations.insert(key.to_owned(), value.to_owned());
        }
    }
    let (policy, refusals) = Policy::of(&function);
    assert!((1..=100).contains(&policy.weight));
    assert!(i32::try_from(policy.bound(&function, u32::MAX)).is_ok_and(|bound| bound >= 2));
    assert!(policy.burst == 0 || policy.max_scale.is_some() || !refusals.is_empty());
    assert!(policy.min_free.cpu.of(4000) >= 0 && policy.min_free.memory.of(1 << 40) >= 0);
    assert!(refusals.iter().all(|refusal| refusal.for_author().len() < 1024));
    refusals.is_empty()
}

/// Any bytes are a list, an event or neither, and a list reads the same wherever its chunks end.
pub fn protobuf(bytes: &[u8]) -> bool {
    let mut accepted = false;
    for kind in Kind::ALL.iter().copied().filter(|kind| kind.schema().is_some()) {
        let read = |split: usize| {
            let mut items = Vec::new();
            let mut list = ProtobufList::new(kind);
            let used = list.decode(&bytes[..split], |item| items.push(item));
            list.decode(&bytes[used..], |item| items.push(item));
            (list.is_done() && items.iter().all(Result::is_ok), format!("{items:?}"))
        };
        let whole = read(bytes.len());
        assert_eq!(read(bytes.len() / 2), whole);
        let event = WatchEvent::read_protobuf(kind, bytes);
        accepted |= whole.0 || matches!(event, Some(WatchEvent::Changed(_)));
        if let Some(event) = event {
            event.apply(&mut Ledger::default());
        }
    }
    accepted
}

static EVALUATOR: LazyLock<Decisions> = LazyLock::new(|| {
    let node = json!({"metadata": {"name": "a"}, "status": {
        "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }});
    let mut ledger = Ledger::default();
    ledger.apply(Kind::Node.decode(node.to_string().as_bytes()).unwrap());
    Decisions::at_once(ledger.snapshot(None), &Arc::default())
});

/// Any body is an error or gets an answer, with plain messages and a well-formed patch.
pub fn review(body: &[u8]) -> bool {
    let Ok(request) = wire::Request::parse(body) else { return false };
    let Ok(Some(review)) = FunctionReview::of(&request, Some("autofission")) else { return false };
    let environment =
        br#"{"metadata":{},"spec":{"resources":{"requests":{"cpu":"1","memory":"1Gi"}}}}"#;
    let environment = Arc::new(decode(environment).unwrap());
    for route in [Route::Mutate, Route::Validate] {
        let answer = review.judge(route, &EVALUATOR, Some(Arc::clone(&environment)), false);
        assert!(route == Route::Mutate || !answer.changes());
        assert!(answer.max_scale.is_none_or(|value| value >= review.new.floor()));

        let reply = answer.into_response(&review.new).to_json(&request.uid).to_string();
        assert_well_formed(&serde_json::from_str::<Value>(&reply).unwrap()["response"]);
    }
    true
}

fn assert_well_formed(response: &Value) {
    let warnings = response["warnings"].as_array().into_iter().flatten();
    for message in warnings.chain([&response["status"]["message"]]).filter_map(Value::as_str) {
        assert!(!message.contains(['"', '\n']), "{message}");
    }
    if let Some(patch) = response["patch"].as_str() {
        let patch = BASE64_STANDARD.decode(patch).unwrap();
        serde_json::from_slice::<json_patch::Patch>(&patch).unwrap();
    }
}
