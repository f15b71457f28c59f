//! Whether a Function asks to be managed.

use super::{Function, annotation, excerpt};

#[derive(Debug, Clone)]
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

    /// A warning, if the Function's value was probably meant to opt it in.
    pub fn near_miss(&self, function: &Function) -> Option<String> {
        let written = excerpt(self.value_of(function).filter(|value| *value != self.value)?);
        let (typed, wanted) = (written.trim().to_lowercase(), self.value.to_lowercase());
        let synonyms = ["yes", "y", "on", "1", "t", "enable", "enabled"];
        let near = strsim::osa_distance(&typed, &wanted) <= wanted.len().min(4) / 2
            || (wanted == "true" && synonyms.contains(&&*typed));
        let Self { key, value } = self;
        near.then(|| format!("{key} is '{written}', but only '{value}' opts a Function in"))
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
