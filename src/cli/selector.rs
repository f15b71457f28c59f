//! A label selector, as kubectl's `--selector` spells it.

use autofission_core::model::{LabelSelector, Name, Operator, Requirement};

use super::values::{label_key, label_value};

/// Every requirement becomes a match expression, so that it can serve as node affinity.
pub fn parse(text: &str) -> Result<LabelSelector, String> {
    let mut selector = LabelSelector::default();
    if text.trim().is_empty() {
        return Ok(selector);
    }
    let mut in_parentheses = false;
    let is_separator = |character| {
        if matches!(character, '(' | ')') {
            in_parentheses = character == '(';
        }
        character == ',' && !in_parentheses
    };
    for part in text.split(is_separator).map(str::trim) {
        let requirement = requirement(part).ok_or_else(|| {
            let examples = "KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) or KEY notin (A,B)";
            format!("'{}' is no label requirement: expected {examples}", part.escape_debug())
        })?;
        if !selector.match_expressions.contains(&requirement) {
            selector.match_expressions.push(requirement);
        }
    }
    Ok(selector)
}

fn requirement(text: &str) -> Option<Requirement> {
    if let Some(key) = text.strip_prefix('!') {
        return build(key, Operator::DoesNotExist, &[]);
    }
    let key_end =
        text.find(|character: char| character.is_whitespace() || "=!<>".contains(character));
    let Some(key_end) = key_end else { return build(text, Operator::Exists, &[]) };
    let (key, rest) = text.split_at(key_end);
    let rest = rest.trim_start();

    for (sign, operator) in [("==", Operator::In), ("=", Operator::In), ("!=", Operator::NotIn)] {
        if let Some(value) = rest.strip_prefix(sign) {
            return build(key, operator, &[value]);
        }
    }
    for (sign, operator) in [(">", Operator::Gt), ("<", Operator::Lt)] {
        if let Some(number) = rest.strip_prefix(sign) {
            number.trim().parse::<i64>().ok()?;
            return build(key, operator, &[number]);
        }
    }
    for (word, operator) in [("in", Operator::In), ("notin", Operator::NotIn)] {
        if let Some(list) = rest.strip_prefix(word) {
            let list = list.trim_start().strip_prefix('(')?.strip_suffix(')')?;
            return build(key, operator, &list.split(',').collect::<Vec<_>>());
        }
    }
    None
}

fn build(key: &str, operator: Operator, values: &[&str]) -> Option<Requirement> {
    let key = Name::from(label_key(key.trim()).ok()?.as_str());
    let values: Vec<_> = values.iter().map(|value| Name::from(value.trim())).collect();
    let are_valid = values.iter().all(|value| value.is_empty() || label_value(value).is_ok());
    are_valid.then_some(Requirement { key, operator, values })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_spelling_becomes_a_match_expression() {
        let text = "!a.test/b, c,d=1, e == 2,f!=3,g in (4, 5),h notin(6),i>7,j=";
        assert_eq!(
            json!(parse(text).unwrap().match_expressions),
            json!([
                {"key": "a.test/b", "operator": "DoesNotExist"},
                {"key": "c", "operator": "Exists"},
                {"key": "d", "operator": "In", "values": ["1"]},
                {"key": "e", "operator": "In", "values": ["2"]},
                {"key": "f", "operator": "NotIn", "values": ["3"]},
                {"key": "g", "operator": "In", "values": ["4", "5"]},
                {"key": "h", "operator": "NotIn", "values": ["6"]},
                {"key": "i", "operator": "Gt", "values": ["7"]},
                {"key": "j", "operator": "In", "values": [""]},
            ])
        );
    }

    /// The API server would refuse every surplus replica that got one of these.
    #[test]
    fn what_is_no_valid_node_affinity_is_refused() {
        for text in [
            "a,", "!a=b", "a b", "a=b c", "a in b", "a in (b", "a>x", "a>-1", "a: b", "a..b/c",
            "a.-b/c", "-a",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
