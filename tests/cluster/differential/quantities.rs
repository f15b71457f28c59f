//! Autofission reads a quantity as the real API server does.

use serde_json::{Value, json};

use super::dice::Dice;
use test_support::{
    Autofission, ControlPlane, Finished, Object, environment, function, node, scratch,
};

const DECIMAL: [&str; 8] = ["m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const LARGEST: u128 = 1000 * i64::MAX as u128;

fn spelling(dice: &mut Dice) -> String {
    let mut digits = |most| -> String {
        (0..dice.between(1, most))
            .map(|_| dice.pick(&['0', '0', '1', '2', '5', '7', '9']))
            .collect()
    };
    let short = digits(3);
    let long = digits(22);
    let fraction = digits(14);
    let number = dice.pick(&[
        format!("{short}.{fraction}"),
        format!(".{fraction}"),
        format!("+{short}."),
        format!("{long}.{short}"),
        short,
        long,
    ]);
    let suffix = match dice.between(0, 3) {
        0 => dice.pick(&DECIMAL).to_owned(),
        1 => dice.pick(&BINARY).to_owned(),
        2 => dice.pick(&["n", "u", "m", ""]).to_owned(),
        _ => format!("{}{}", dice.pick(&["e", "E", "e+", "e-", "E-0"]), dice.between(0, 30)),
    };
    number + &suffix
}

/// Thousandths, up to where Autofission saturates. What either side prints is rounded already.
fn milli(printed: &str) -> u128 {
    let end = printed.find(char::is_alphabetic).unwrap_or(printed.len());
    let (number, suffix) = printed.split_at(end);
    let position = |list: &[&str]| list.iter().zip(0..).find(|(s, _)| **s == suffix).map(|s| s.1);
    let factor = match (position(&DECIMAL), position(&BINARY)) {
        (Some(power), _) => 1000_u128.pow(power),
        (_, Some(power)) => 1000 * 1024_u128.pow(power + 1),
        _ => 10_u128.saturating_pow((suffix[1..].parse::<i32>().unwrap() + 3).try_into().unwrap()),
    };
    let decimals = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits = number.replace('.', "").parse().unwrap_or(u128::MAX);
    (digits.saturating_mul(factor) / 10_u128.pow(decimals.try_into().unwrap())).min(LARGEST)
}

fn with_capacity(values: &Value) -> Value {
    node("a", "1", "1Gi").with(json!({"status": {"capacity": values}}))
}

fn explain_requests(values: &Value) -> Finished {
    let python = environment("python", "1", "1Mi");
    let python = python.with(json!({"spec": {"resources": {"requests": values}}}));
    let objects = [node("a", "1", "1Gi"), python, function("hello", "python")];
    let path = scratch("quantities").join("objects.yaml");
    std::fs::write(&path, objects.map(|object| object.to_string()).join("\n---\n")).unwrap();
    Autofission::new().args(["explain", "hello", "-o", "json", "-f"]).arg(path).run()
}

#[test]
fn any_spelling_has_the_api_servers_value() {
    let plane = ControlPlane::lease();
    let mut dice = Dice::new(0);
    let spellings: Vec<_> = (0..1000).map(|_| spelling(&mut dice)).collect();
    let mut wrong = Vec::new();
    // An Environment may name 32 resources.
    for batch in spellings.chunks(30) {
        let values = batch.iter().enumerate().map(|(index, text)| (format!("q{index}"), &**text));
        let values: Value = values.collect();
        let theirs = plane.api.dry_run(&with_capacity(&values)).ok();
        let ours: Value =
            serde_json::from_str(&explain_requests(&values).succeeds().stdout).unwrap();

        for (index, text) in batch.iter().enumerate() {
            let mut parts = ours["replica"]["parts"].as_array().unwrap().iter();
            let part = parts.find(|part| part["resource"] == format!("q{index}"));
            let ours = part.map_or("0", |part| part.text("/request"));
            let stored = theirs.text(&format!("/status/capacity/q{index}"));
            if milli(ours) != milli(stored) {
                wrong.push(format!("{text}: {ours}, not {stored}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_misspelling_is_refused_as_the_api_server_refuses_it() {
    let plane = ControlPlane::lease();
    for text in
        ["", "1K", "1ki", "1mi", "512MB", "1,5", "1 Gi", "1.2.3", "--1", "1e", "1e1.5", "0x1"]
    {
        let values = json!({"q": text});
        assert_eq!(plane.api.dry_run(&with_capacity(&values)).status, 400, "{text}");
        let Finished { stdout, stderr, .. } = explain_requests(&values);
        assert!((stdout + &stderr).contains("spec.resources.requests.q"), "{text}: {stderr}");
    }
}
