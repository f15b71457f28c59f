//! A toleration of taints.

use serde::Deserialize;

use super::name::Name;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

impl Toleration {
    /// Of a taint with this key and effect, whatever its value.
    pub fn exists(key: &str, effect: &str) -> Self {
        let operator = "Exists".into();
        Self { key: key.into(), operator, effect: effect.into(), ..Self::default() }
    }

    /// Why the API server would reject it.
    pub fn validation_error(&self) -> Option<&'static str> {
        let exists = self.operator == "Exists";
        if !exists && !matches!(&*self.operator, "" | "Equal") {
            Some("an operator other than Equal or Exists")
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

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        (self.effect.is_empty() || self.effect == effect)
            && (self.key.is_empty() || self.key == key)
            && match &*self.operator {
                "Exists" => true,
                "" | "Equal" => self.value == value,
                _ => false,
            }
    }
}
