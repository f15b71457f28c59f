//! The command line and the environment that the kubelet gives a container.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Container;

/// Linux starts no process with a longer argument or variable. Without a limit, variables that
/// refer to each other could double until memory runs out.
const LONGEST_VALUE: usize = 128 << 10;

pub type Variables = BTreeMap<String, String>;

/// Those with a literal value. What `valueFrom` and `envFrom` supply is not in the Pod's spec.
pub fn variables(container: &Container) -> Variables {
    let mut variables = Variables::new();
    for variable in container.env.iter().flatten() {
        if variable.value_from.is_some() {
            // It replaces any earlier value.
            variables.remove(&variable.name);
        } else {
            let value = expand(variable.value.as_deref().unwrap_or_default(), &variables);
            variables.insert(variable.name.clone(), value);
        }
    }
    variables
}

/// `command`, and then `args`.
pub fn arguments(container: &Container, variables: &Variables) -> Vec<String> {
    let arguments = container.command.iter().chain(&container.args).flatten();
    arguments.map(|argument| expand(argument, variables)).collect()
}

/// Replaces `$(NAME)` by its value and `$$` by `$`. A reference to an unknown name stays.
fn expand(text: &str, variables: &Variables) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let reference = after.strip_prefix('(').and_then(|inside| inside.split_once(')'));
        if let Some((name, after_reference)) = reference {
            match variables.get(name) {
                Some(value) => expanded.push_str(value),
                None => expanded.extend(["$(", name, ")"]),
            }
            rest = after_reference;
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
        if expanded.len() > LONGEST_VALUE {
            return text.to_owned();
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_expand_as_in_the_kubelet() {
        let variables = Variables::from([("A".into(), "1".into()), ("B".into(), "$(A)".into())]);
        for (text, expected) in [
            ("x$(A)-$(A)y", "x1-1y"),
            ("$(B)", "$(A)"),
            ("$(UNKNOWN)$()", "$(UNKNOWN)$()"),
            ("$$(A)", "$(A)"),
            ("$$$(A)", "$1"),
            ("$A ${A} $é $", "$A ${A} $é $"),
            ("$(A", "$(A"),
            ("$($(A))", "$($(A))"),
        ] {
            assert_eq!(expand(text, &variables), expected, "{text}");
        }
    }

    #[test]
    fn a_variable_sees_only_earlier_ones_and_an_argument_sees_all() {
        let container = serde_json::from_value(json!({
            "name": "autofission",
            "command": ["$(EARLY)"],
            "args": ["$(LATE)", "$(EMPTY)", "$(REPLACED)"],
            "env": [
                {"name": "EARLY", "value": "a$(LATE)"},
                {"name": "LATE", "value": "b$(EARLY)"},
                {"name": "EMPTY"},
                {"name": "REPLACED", "value": "c"},
                {"name": "REPLACED", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            ],
        }))
        .unwrap();
        let arguments = arguments(&container, &variables(&container));
        assert_eq!(arguments, ["a$(LATE)", "ba$(LATE)", "", "$(REPLACED)"]);
    }

    #[test]
    fn a_variable_that_keeps_doubling_stays_small() {
        let env = vec![json!({"name": "A", "value": "$(A)$(A)"}); 24];
        let container = serde_json::from_value(json!({"name": "a", "env": env})).unwrap();
        assert!(variables(&container)["A"].len() <= LONGEST_VALUE);
    }
}
