//! What takes a Function back to how its user left it.

use std::fmt;

use serde_json::{Value, json};

use super::{Function, Policy, annotation};

pub struct Restoration<'a> {
    function: &'a Function,
    /// Its own, if another is stored.
    pub max_scale: Option<u32>,
}

impl<'a> Restoration<'a> {
    /// `None` if Autofission has written nothing on it.
    pub fn of(function: &'a Function) -> Option<Self> {
        annotation::WRITTEN.iter().find_map(|key| function.annotation(key))?;
        // Under a soft gate the value is the user's, even where it equals the advice.
        let is_ours = !Policy::of(function).0.soft && function.spec_error.is_none();
        let own = function.own_max_scale();
        Some(Self {
            function,
            max_scale: (is_ours && function.max_scale != Some(own)).then_some(own),
        })
    }

    /// A merge patch. The version makes it fail rather than undo another's write.
    pub fn body(&self) -> Value {
        let annotations = Value::from_iter(annotation::WRITTEN.map(|key| (key, Value::Null)));
        let version = &self.function.resource_version;
        let mut body =
            json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
        if let Some(own) = self.max_scale {
            body["spec"] = json!({"InvokeStrategy": {"ExecutionStrategy": {"MaxScale": own}}});
        }
        body
    }
}

impl fmt::Display for Restoration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(own) = self.max_scale {
            write!(
                f,
                "MaxScale goes from {} to its own {own}, and ",
                self.function.max_scale.unwrap_or(0)
            )?;
        }
        f.write_str("Autofission's annotations go")
    }
}
