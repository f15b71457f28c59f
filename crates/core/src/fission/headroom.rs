//! Room on each node that is not counted.

use crate::model::{CPU, MEMORY, Name, Quantity};

/// The larger of an amount, in the scheduler's units, and a share of allocatable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Headroom {
    amount: i128,
    /// In thousandths of a percent.
    share: i128,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct MinFree {
    pub cpu: Headroom,
    pub memory: Headroom,
}

const HUNDRED_PERCENT: i128 = 100_000;

impl Headroom {
    /// The error is an example of a right value.
    pub fn parse_cpu(text: &str) -> Result<Self, &'static str> {
        // 500M would be half a billion cores.
        Self::parse("cpu", text, |unit, _| matches!(unit, "" | "m"))
            .ok_or("a CPU amount or a percentage, such as 500m, 0.5 or 10%")
    }

    pub fn parse_memory(text: &str) -> Result<Self, &'static str> {
        // 512m and 0.5 would be half a byte.
        let plausible = |unit: &str, quantity: Quantity| match unit {
            "" => quantity.milli() % 1000 == 0,
            _ => !matches!(unit, "m" | "u" | "n"),
        };
        Self::parse("memory", text, plausible)
            .ok_or("a memory amount or a percentage, such as 512Mi, 1Gi or 10%")
    }

    fn parse(resource: &str, text: &str, plausible: fn(&str, Quantity) -> bool) -> Option<Self> {
        let text = text.trim();
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let number = &text[..end];
        let unit = text[end..].trim_start();
        let bare: Quantity = number.parse().ok()?;
        if unit == "%" {
            if bare.milli() > HUNDRED_PERCENT {
                return None;
            }
            return Some(Self { amount: 0, share: bare.milli() });
        }
        let quantity: Quantity = format!("{number}{unit}").parse().ok()?;
        // Otherwise `1 5` would read as 15.
        let is_unit = unit.is_empty() || unit.starts_with(char::is_alphabetic);
        if !is_unit || !plausible(unit, quantity) {
            return None;
        }
        Some(Self { amount: quantity.amount(resource), share: 0 })
    }

    pub fn of(self, allocatable: i128) -> i128 {
        match self.share {
            0 => self.amount,
            share => self.amount.max((allocatable * share + HUNDRED_PERCENT - 1) / HUNDRED_PERCENT),
        }
    }

    fn max(self, other: Self) -> Self {
        Self { amount: self.amount.max(other.amount), share: self.share.max(other.share) }
    }
}

impl MinFree {
    pub fn max(self, other: Self) -> Self {
        Self { cpu: self.cpu.max(other.cpu), memory: self.memory.max(other.memory) }
    }

    pub fn get(&self, resource: &Name) -> Headroom {
        if *resource == *CPU {
            self.cpu
        } else if *resource == *MEMORY {
            self.memory
        } else {
            Headroom::default()
        }
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_type_is_accepted() {
        for (text, expected) in [("0.5", 500), (" 250m ", 250), ("10 %", 400), ("12.5%", 500)] {
            assert_eq!(Headroom::parse_cpu(text).unwrap().of(4000), expected, "{text}");
        }
        for (text, expected) in [("512Mi", 512 << 20), ("1.5 Gi", 3 << 29), ("0", 0), ("1%", 2)] {
            assert_eq!(Headroom::parse_memory(text).unwrap().of(101), expected, "{text}");
        }
    }

    #[test]
    fn wrong_and_ambiguous_values_are_refused() {
        for text in ["", "-1", "1,5", "101%", "%", "1k%", "half", "1 5", "1 .5"] {
            assert!(Headroom::parse_cpu(text).is_err(), "{text}");
            assert!(Headroom::parse_memory(text).is_err(), "{text}");
        }
        for text in ["512mb", "512MB", "512m", "0.5", "1 5Mi"] {
            assert!(Headroom::parse_memory(text).is_err(), "{text}");
        }
        assert!(Headroom::parse_cpu("500M").is_err());
    }

    #[test]
    fn the_larger_of_an_amount_and_a_share_holds_on_each_node() {
        let both = Headroom::parse_cpu("500m").unwrap().max(Headroom::parse_cpu("10%").unwrap());
        assert_eq!([both.of(2000), both.of(16_000)], [500, 1600]);
    }
}
