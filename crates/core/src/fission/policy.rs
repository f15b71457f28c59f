//! A Function's policy annotations.

use std::ops::RangeInclusive;

use super::{
    annotation,
    function::Function,
    headroom::{Headroom, MinFree},
    refusal::{Refusal, excerpt},
};

/// Fission narrows scales to 32 bits with a sign.
pub const LARGEST_SCALE: u32 = i32::MAX.cast_unsigned();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    pub max_scale: Option<u32>,
    pub min_free: MinFree,
    /// Only advise, and leave `MaxScale` to the user.
    pub soft: bool,
    pub burst: u32,
    pub weight: u32,
    pub surplus_grace_seconds: Option<u32>,
    pub drain: bool,
}

impl Policy {
    /// A malformed value is reported, and stands at its default.
    pub fn of(function: &Function) -> (Self, Vec<Refusal>) {
        let mut reader = AnnotationReader { function, refusals: Vec::new() };
        let max_scale = reader.read(annotation::MAX_SCALE, |text| parse_max_scale(text, function));
        let cpu = reader.read(annotation::MIN_FREE_CPU, Headroom::parse_cpu);
        let memory = reader.read(annotation::MIN_FREE_MEMORY, Headroom::parse_memory);
        let soft = reader.read(annotation::GATE, parse_gate_is_soft);
        let burst = reader.read(annotation::BURST, |text| parse_burst(text, function));
        let weight = reader.read(annotation::WEIGHT, parse_weight);
        let policy = Self {
            max_scale,
            min_free: MinFree { cpu: cpu.unwrap_or_default(), memory: memory.unwrap_or_default() },
            soft: soft.unwrap_or(false),
            burst: burst.unwrap_or(0),
            weight: weight.unwrap_or(1),
            surplus_grace_seconds: reader.read(annotation::SURPLUS_GRACE, parse_seconds),
            drain: reader.read(annotation::DRAIN, parse_switch).unwrap_or(true),
        };
        (policy, reader.refusals)
    }

    /// Brings a value within `MinScale` and `max-scale`.
    pub fn bound(&self, function: &Function, value: u32) -> u32 {
        value.min(self.max_scale.unwrap_or(LARGEST_SCALE)).max(function.floor())
    }
}

// The error of each parser says what a right value is.

fn parse_max_scale(text: &str, function: &Function) -> Result<u32, String> {
    let floor = function.floor();
    number(text, floor..=LARGEST_SCALE).ok_or_else(|| match floor {
        1 => "a whole number from 1, such as 8".to_owned(),
        _ => format!("a whole number from MinScale ({floor}) up, such as {floor}"),
    })
}

fn parse_gate_is_soft(text: &str) -> Result<bool, &'static str> {
    match &*text.to_lowercase() {
        "hard" => Ok(false),
        "soft" => Ok(true),
        _ => Err("hard or soft"),
    }
}

fn parse_switch(text: &str) -> Result<bool, &'static str> {
    text.to_lowercase().parse().map_err(|_| "true or false")
}

fn parse_burst(text: &str, function: &Function) -> Result<u32, String> {
    let burst = number(text, 0..=LARGEST_SCALE).ok_or("a whole number from 0, such as 2")?;
    if burst > 0 && function.annotation(annotation::MAX_SCALE).is_none() {
        return Err(format!("0, unless a cap such as {}=50 is set too", annotation::MAX_SCALE));
    }
    Ok(burst)
}

pub fn parse_weight(text: &str) -> Result<u32, &'static str> {
    number(text, 1..=100).ok_or("a whole number from 1 to 100, such as 3")
}

fn parse_seconds(text: &str) -> Result<u32, &'static str> {
    number(text, 0..=u32::MAX).ok_or("a whole number of seconds from 0, such as 30")
}

fn number(text: &str, range: RangeInclusive<u32>) -> Option<u32> {
    text.parse().ok().filter(|number| range.contains(number))
}

struct AnnotationReader<'a> {
    function: &'a Function,
    refusals: Vec<Refusal>,
}

impl AnnotationReader<'_> {
    fn read<T, E: Into<String>>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let text = self.function.annotation(key)?;
        match parse(text.trim()) {
            Ok(value) => Some(value),
            Err(wanted) => {
                self.refusals.push(Refusal::Policy {
                    key,
                    value: excerpt(text),
                    wanted: wanted.into(),
                });
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(min_scale: u32, entries: &[(&str, &str)]) -> (Policy, Vec<String>) {
        let entries = entries.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
        let function =
            Function { min_scale, annotations: entries.collect(), ..Function::default() };
        let (policy, refusals) = Policy::of(&function);
        (policy, refusals.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn values_are_trimmed_and_words_ignore_case() {
        let entries =
            [(annotation::MAX_SCALE, " 8 "), (annotation::GATE, "Soft"), (annotation::BURST, "2")];
        let (policy, refusals) = read(0, &entries);
        assert_eq!((policy.max_scale, policy.soft, policy.burst), (Some(8), true, 2));
        assert_eq!(refusals, [""; 0]);
    }

    #[test]
    fn a_refusal_gives_the_key_the_value_and_an_example() {
        let (_, refusals) = read(3, &[(annotation::MAX_SCALE, "2"), (annotation::WEIGHT, "1,5")]);
        assert_eq!(
            refusals,
            [
                "autoscaling.fission.io/max-scale is '2' but must be a whole number from MinScale (3) up, such as 3",
                "autoscaling.fission.io/weight is '1,5' but must be a whole number from 1 to 100, such as 3",
            ]
        );
    }

    #[test]
    fn burst_needs_a_cap() {
        assert!(read(0, &[(annotation::BURST, "1")]).1[0].contains(annotation::MAX_SCALE));
        assert_eq!(read(0, &[(annotation::BURST, "0")]).1, [""; 0]);
    }

    proptest! {
        #[test]
        fn any_value_is_refused_or_in_range(key in 0..annotation::POLICY.len(), value in r"[-+ 0-9.,%]{0,12}\PC{0,3}") {
            let (policy, refusals) = read(2, &[(annotation::POLICY[key], &value)]);
            prop_assert!(refusals.iter().all(|text| text.starts_with(annotation::POLICY[key])));
            prop_assert!((1..=100).contains(&policy.weight));
            prop_assert!(policy.max_scale.is_none_or(|cap| (2..=LARGEST_SCALE).contains(&cap)));
        }
    }
}
