//! A toleration of taints.

use std::cmp::Ordering;

use serde::Deserialize;

use super::name::Name;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: Name,
    operator: Name,
    value: Name,
    effect: Name,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

impl Toleration {
    pub fn of_any_value(key: &str, effect: &str, seconds: Option<i64>) -> Self {
        let operator = "Exists".into();
        Self { key: key.into(), operator, value: Name::default(), effect: effect.into(), seconds }
    }

    /// Of a taint with this key and effect, whatever its value.
    pub fn exists(key: &str, effect: &str) -> Self {
        let operator = "Exists".into();
        Self { key: key.into(), operator, effect: effect.into(), ..Self::default() }
    }

    /// Why the API server would reject it.
    pub fn validation_error(&self) -> Option<&'static str> {
        let exists = self.operator == "Exists";
        let compares = matches!(&*self.operator, "Gt" | "Lt");
        if !exists && !compares && !matches!(&*self.operator, "" | "Equal") {
            Some("an operator other than Equal, Exists, Gt or Lt")
        } else if compares && integer(&self.value).is_none() {
            Some("Gt or Lt with a value that is no plain integer")
        } else if exists && !self.value.is_empty() {
            Some("a value beside the operator Exists")
        } else if !exists && self.key.is_empty() {
            Some("neither a key nor the operator Exists")
        } else if !matches!(&*self.effect, "" | "NoSchedule" | "PreferNoSchedule" | "NoExecute") {
            Some("an effect other than NoSchedule, PreferNoSchedule or NoExecute")
        } else if self.seconds.is_some() && self.effect != "NoExecute" {
            Some("tolerationSeconds without the effect NoExecute")
        } else {
            None
        }
    }

    /// Whether it tolerates all that the other does, as a Namespace's whitelist is checked.
    pub fn includes(&self, other: &Self) -> bool {
        let lasts_as_long = match self.seconds {
            Some(seconds) => other.seconds.is_some_and(|others| others <= seconds),
            None => true,
        };
        let includes_values = match &*self.operator {
            "Exists" => true,
            "" | "Equal" => other.operator == "Equal" && other.value == self.value,
            _ => false,
        };
        self == other
            || (self.applies_to(&other.key, &other.effect) && lasts_as_long && includes_values)
    }

    pub fn applies_to(&self, key: &str, effect: &str) -> bool {
        (self.effect.is_empty() || self.effect == effect)
            && (self.key.is_empty() || self.key == key)
    }

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        self.applies_to(key, effect)
            && match &*self.operator {
                "Exists" => true,
                "" | "Equal" => self.value == value,
                "Gt" => self.compare(value) == Some(Ordering::Greater),
                "Lt" => self.compare(value) == Some(Ordering::Less),
                _ => false,
            }
    }

    /// How a taint's value compares with its own, if both are integers.
    fn compare(&self, taint_value: &str) -> Option<Ordering> {
        Some(integer(taint_value)?.cmp(&integer(&self.value)?))
    }
}

/// Kubernetes takes no plus sign and no leading zero.
fn integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if text != "0" && digits.starts_with(['0', '+']) {
        return None;
    }
    text.parse().ok()
}
