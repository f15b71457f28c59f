//! Whether a Function asks to be managed.

use super::{annotation, function::Function, refusal::excerpt};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OptIn {
    pub key: String,
    pub value: String,
}

impl Default for OptIn {
    fn default() -> Self {
        Self { key: annotation::OPT_IN.to_owned(), value: "true".to_owned() }
    }
}

impl OptIn {
    /// The annotation overrides the label.
    pub fn value_of<'a>(&self, function: &'a Function) -> Option<&'a str> {
        let label = || function.labels.find(&self.key).map(|value| &**value);
        function.annotation(&self.key).or_else(label)
    }

    pub fn includes(&self, function: &Function) -> bool {
        self.value_of(function) == Some(&self.value)
    }

    /// The value of `held-for` on the HPAs that this installation writes.
    pub fn held_for(&self) -> String {
        format!("{}={}", self.key, self.value)
    }

    /// The value of `managed-for` to write beside the other annotations.
    pub fn signature(&self, function: &Function) -> Option<String> {
        let is_signed = function.annotation(annotation::MANAGED_FOR).is_some();
        (is_signed || *self != Self::default()).then(|| self.held_for())
    }

    pub fn is_signed_by_another(&self, function: &Function) -> bool {
        function
            .annotation(annotation::MANAGED_FOR)
            .is_some_and(|signature| signature != self.held_for())
    }

    /// Whether it has opted out, and still has what this installation wrote.
    pub fn was_left_by(&self, function: &Function) -> bool {
        let has = |key| function.annotation(key).is_some();
        let is_ours = match function.annotation(annotation::MANAGED_FOR) {
            Some(signature) => signature == self.held_for(),
            // The Python tool writes neither of these.
            None => {
                *self == Self::default()
                    && [annotation::LIMITED_BY, annotation::PREVIOUS].into_iter().any(has)
            }
        };
        is_ours && !function.terminating && !self.includes(function)
    }

    /// An excerpt of the Function's value, if that was probably meant to opt it in and does not.
    pub fn near_miss(&self, function: &Function) -> Option<String> {
        const SYNONYMS_OF_TRUE: [&str; 7] = ["yes", "y", "on", "1", "t", "enable", "enabled"];
        let value = self.value_of(function)?;
        if value == self.value {
            return None;
        }
        let written = excerpt(value);
        let typed = written.trim().to_lowercase();
        let wanted = self.value.to_lowercase();
        let is_typo = strsim::osa_distance(&typed, &wanted) <= wanted.len().min(4) / 2;
        let is_synonym = wanted == "true" && SYNONYMS_OF_TRUE.contains(&typed.as_str());
        (is_typo || is_synonym).then_some(written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(label: &str, annotation: Option<&str>) -> Function {
        let key = annotation::OPT_IN;
        Function {
            labels: [(key.into(), label.into())].into_iter().collect(),
            annotations: annotation.iter().map(|v| (key.to_owned(), (*v).to_owned())).collect(),
            ..Function::default()
        }
    }

    #[test]
    fn the_annotation_overrides_the_label() {
        let opt_in = OptIn::default();
        assert!(opt_in.includes(&function("true", None)));
        assert!(opt_in.includes(&function("false", Some("true"))));
        assert!(!opt_in.includes(&function("true", Some("false"))));
    }

    #[test]
    fn typos_are_near_misses_and_a_clear_no_is_not() {
        let near = |value| OptIn::default().near_miss(&function(value, None)).is_some();
        assert_eq!(["True", "ture", " true", "yes", "'true'"].map(near), [true; 5]);
        assert_eq!(["true", "false", "no", "off", ""].map(near), [false; 5]);
    }
}
