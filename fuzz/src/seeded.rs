//! A short run of each property on stable Rust: valid inputs, mutated from a seed.

use std::{
    env,
    fmt::Debug,
    fs,
    panic::{self, RefUnwindSafe},
    path::Path,
};

use autofission_core::{fission::annotation, ledger::Kind, testing::protobuf as write};
use fastrand::Rng;
use serde_json::{Value, json};

const SEED: &str = "AUTOFISSION_TEST_FUZZ_SEED";
const CASES: usize = 3000;

/// Valid values, those next to a limit, and characters that a message must not repeat.
const WORDS: &[&str] = &[
    "",
    "0",
    "1",
    "2",
    "-1",
    "100",
    "101",
    "2147483647",
    "2147483648",
    "9223372036854775807",
    "500m",
    "1n",
    "0.5",
    "1e3",
    "1E-9",
    "256Mi",
    "1.5Gi",
    "8Ei",
    "10%",
    "100%",
    "soft",
    "hard",
    "true",
    "newdeploy",
    "poolmgr",
    "\"",
    "\n",
    "é",
];

/// Checks `property` on generated inputs, of which it must accept some and reject some.
fn check<T: Debug + RefUnwindSafe>(
    property: fn(&T) -> bool,
    mut generate: impl FnMut(&mut Rng) -> T,
) {
    let seed = match env::var(SEED) {
        Ok(text) => text.parse().unwrap_or_else(|_| panic!("{SEED} must be a whole number")),
        Err(_) => 1,
    };
    let mut rng = Rng::with_seed(seed);
    let mut accepted = 0;
    for _ in 0..CASES {
        let input = generate(&mut rng);
        let Ok(is_accepted) = panic::catch_unwind(|| property(&input)) else {
            panic!("with {SEED}={seed}, the property fails for {input:?}");
        };
        if is_accepted {
            accepted += 1;
        }
    }
    assert!((CASES / 20..CASES).contains(&accepted), "{accepted} of {CASES} inputs were accepted");
}

fn word(rng: &mut Rng) -> &'static str {
    WORDS[rng.usize(..WORDS.len())]
}

/// Up to twice, replaces a few characters by a word.
fn mutate_text(rng: &mut Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(..=2) {
        let start = rng.usize(..=characters.len());
        let end = characters.len().min(start + rng.usize(..3));
        characters.splice(start..end, word(rng).chars());
    }
    characters.into_iter().collect()
}

fn mutated_word(rng: &mut Rng) -> String {
    let word = word(rng);
    mutate_text(rng, word)
}

/// Replaces one value, at any depth.
fn mutate_json(rng: &mut Rng, value: &mut Value) {
    let child = match value {
        Value::Object(fields) => rng.choice(fields.values_mut()),
        Value::Array(items) => rng.choice(items.iter_mut()),
        _ => None,
    };
    match child {
        Some(child) if rng.u32(..10) > 0 => mutate_json(rng, child),
        _ => {
            let text = mutated_word(rng);
            *value = serde_json::from_str(&text).unwrap_or(Value::String(text));
        }
    }
}

fn recorded_reviews() -> Vec<Value> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/reviews");
    let mut paths: Vec<_> =
        directory.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths.iter().map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).collect()
}

#[test]
fn quantity() {
    check(|text: &String| crate::quantity(text), mutated_word);
}

#[test]
fn policy() {
    check(
        |text: &String| crate::policy(text),
        |rng| {
            let mut lines = vec![String::new(); annotation::POLICY.len()];
            for _ in 0..rng.usize(1..=3) {
                let line = rng.usize(..lines.len());
                lines[line] = mutated_word(rng);
            }
            lines.join("\n")
        },
    );
}

#[test]
fn review() {
    let recorded = recorded_reviews();
    check(
        |body: &String| crate::review(body.as_bytes()),
        |rng| {
            let mut review = rng.choice(&recorded).unwrap().clone();
            let function = &mut review["request"]["object"];
            if rng.bool() {
                let key = rng.choice(annotation::POLICY).unwrap();
                function["metadata"]["annotations"][key] = json!(mutated_word(rng));
            }
            match rng.u32(..4) {
                0 => mutate_json(rng, &mut function["spec"]["InvokeStrategy"]),
                1 => mutate_json(rng, function),
                2 => mutate_json(rng, &mut review),
                _ => return mutate_text(rng, &review.to_string()),
            }
            review.to_string()
        },
    );
}

#[test]
fn protobuf() {
    let schemas = Kind::ALL.iter().filter_map(|kind| kind.schema());
    let messages: Vec<_> = schemas.map(write::message_with_every_field).collect();
    check(
        |bytes: &Vec<u8>| crate::protobuf(bytes),
        |rng| {
            let message = rng.choice(&messages).unwrap();
            let r#type = rng.choice(["ADDED", "DELETED", "ERROR"]).unwrap();
            let mut bytes =
                if rng.bool() { write::list(&[message]) } else { write::event(r#type, message) };
            for _ in 0..rng.usize(..=3) {
                let start = rng.usize(..bytes.len());
                if rng.u8(..8) == 0 {
                    bytes.splice(start..start, [0xff; 9]);
                } else {
                    bytes[start] = rng.u8(..);
                }
            }
            bytes
        },
    );
}
