//! Exact Kubernetes quantities.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, de};

/// Thousandths of a unit, the precision to which the API server rounds resources. Sums are exact;
/// a parsed value saturates at 2^63 - 1 units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a quantity such as 250m, 2 or 512Mi")]
pub struct NotAQuantity;

const MAX_MILLI: u128 = i64::MAX as u128 * 1000;

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub const fn from_milli(milli: i128) -> Self {
        Self(milli)
    }

    pub const fn from_units(units: i64) -> Self {
        Self(units as i128 * 1000)
    }

    pub fn milli(self) -> i128 {
        self.0
    }

    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    /// What the scheduler counts: millicores of CPU, and whole units of all else, rounded up.
    pub fn amount(self, resource: &str) -> i128 {
        let milli = self.0.max(0);
        let amount = if resource == "cpu" { milli } else { milli.saturating_add(999) / 1000 };
        amount.min(i64::MAX.into())
    }

    pub fn from_amount(resource: &str, amount: i128) -> Self {
        Self(if resource == "cpu" { amount } else { amount.saturating_mul(1000) })
    }
}

impl std::ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl FromStr for Quantity {
    type Err = NotAQuantity;

    fn from_str(text: &str) -> Result<Self, NotAQuantity> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(NotAQuantity);
        }
        let (tens, twos) = scale(suffix).ok_or(NotAQuantity)?;
        let milli = magnitude(whole, fraction, tens + 3, 1 << twos).cast_signed();
        Ok(Self(if text.starts_with('-') { -milli } else { milli }))
    }
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    let powers = match suffix {
        "n" => (-9, 0),
        "u" => (-6, 0),
        "m" => (-3, 0),
        "" => (0, 0),
        "k" => (3, 0),
        "M" => (6, 0),
        "G" => (9, 0),
        "T" => (12, 0),
        "P" => (15, 0),
        "E" => (18, 0),
        "Ki" => (0, 10),
        "Mi" => (0, 20),
        "Gi" => (0, 30),
        "Ti" => (0, 40),
        "Pi" => (0, 50),
        "Ei" => (0, 60),
        _ => (exponent(suffix)?, 0),
    };
    Some(powers)
}

/// Of a suffix such as `e3`.
fn exponent(suffix: &str) -> Option<i64> {
    let exponent: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some(exponent.clamp(i32::MIN.into(), i32::MAX.into()))
}

/// `whole.fraction` times 10^`tens` times `factor`, rounded up.
fn magnitude(whole: &str, fraction: &str, tens: i64, factor: u128) -> u128 {
    // The API server writes no other form, and a Pod has about ten quantities.
    if fraction.is_empty()
        && let (Ok(whole), Ok(tens @ ..=18)) = (whole.parse::<u64>(), u32::try_from(tens))
    {
        let integer = u128::from(whole) * u128::from(10_u64.pow(tens));
        return integer.saturating_mul(factor).min(MAX_MILLI);
    }
    magnitude_by_digits(whole, fraction, tens, factor)
}

/// Exact for any number of digits.
fn magnitude_by_digits(whole: &str, fraction: &str, tens: i64, factor: u128) -> u128 {
    let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
    let length = whole.len() + fraction.len();
    let point = i64::try_from(whole.len()).unwrap_or(i64::MAX).saturating_add(tens);
    let integer_digits = usize::try_from(point).unwrap_or(0);
    // Forty zeros saturate any value, or round it to nothing.
    let trailing_zeros = std::iter::repeat_n(0, integer_digits.saturating_sub(length).min(40));
    let leading_zeros = std::iter::repeat_n(0, usize::try_from(-point).unwrap_or(0).min(40));

    let integer = digits()
        .take(integer_digits)
        .chain(trailing_zeros)
        .fold(0, |value, digit| (value * 10 + digit).min(MAX_MILLI));
    let mut carry = 0;
    let mut inexact = false;
    for digit in digits().rev().take(length.saturating_sub(integer_digits)).chain(leading_zeros) {
        let product = digit * factor + carry;
        inexact |= !product.is_multiple_of(10);
        carry = product / 10;
    }
    integer.saturating_mul(factor).saturating_add(carry + u128::from(inexact)).min(MAX_MILLI)
}

/// The shortest exact spelling.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return f.pad(&format!("{}m", self.0));
        }
        let units = self.0 / 1000;
        let sizes = [
            (1 << 40, "Ti"),
            (1 << 30, "Gi"),
            (1_000_000_000, "G"),
            (1 << 20, "Mi"),
            (1_000_000, "M"),
            (1 << 10, "Ki"),
        ];
        let fitting = sizes.into_iter().find(|(size, _)| units != 0 && units % size == 0);
        let (size, suffix) = fitting.unwrap_or((1, ""));
        f.pad(&format!("{}{suffix}", units / size))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct QuantityVisitor;
        impl de::Visitor<'_> for QuantityVisitor {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 250m, 2 or 512Mi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
            }

            fn visit_i64<E>(self, units: i64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(units))
            }

            fn visit_u64<E>(self, units: u64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(units.try_into().unwrap_or(i64::MAX)))
            }

            // Rust prints the shortest decimal that gives this float, which is what was typed.
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }
        deserializer.deserialize_any(QuantityVisitor)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn milli(text: &str) -> i128 {
        text.parse::<Quantity>().unwrap().milli()
    }

    #[test]
    fn every_spelling_has_its_exact_value() {
        for (text, expected) in [
            ("1", 1000),
            (" 250m ", 250),
            ("+.5", 500),
            ("1.", 1000),
            ("-1.5", -1500),
            ("1k", 1_000_000),
            ("1E3", 1_000_000),
            ("1e-3", 1),
            ("1E", 10_i128.pow(21)),
            ("1.5Gi", (3 << 29) * 1000),
            ("0.0001Ki", 103),
            ("1n", 1),
            ("1001u", 2),
            ("0e999999", 0),
            ("1e-999999", 1),
            ("1.00000000000000000000000000000000000000000000000001", 1001),
        ] {
            assert_eq!(milli(text), expected, "{text}");
        }
    }

    #[test]
    fn absurd_values_saturate() {
        for text in ["1e30", "9Ei", "1e9223372036854775807", &"9".repeat(500)] {
            assert_eq!(milli(text), MAX_MILLI.cast_signed(), "{text}");
            assert_eq!(Quantity::from_milli(milli(text)).amount("cpu"), i64::MAX.into());
        }
    }

    #[test]
    fn misspellings_are_refused() {
        for text in ["", ".", "Mi", "1K", "512mb", "1,5", "1 Gi", "1.2.3", "--1", "1e", "1e1.5"] {
            assert_eq!(text.parse::<Quantity>(), Err(NotAQuantity), "{text}");
        }
    }

    #[test]
    fn only_cpu_is_counted_in_fractions() {
        assert_eq!(Quantity::from_milli(100).amount("cpu"), 100);
        assert_eq!(Quantity::from_milli(100).amount("memory"), 1);
    }

    proptest! {
        #[test]
        fn a_printed_quantity_reads_back(units in -(1_i128 << 30)..1 << 30, shift in 0..40_u32) {
            for quantity in [Quantity(units), Quantity((units << (shift % 32)) * 1000)] {
                prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
            }
        }

        #[test]
        fn a_fraction_of_zero_changes_nothing(
            whole in "[0-9]{1,21}",
            suffix in "(|[numkMGTPE]|[KMGTPE]i|e-?[0-9]{1,2})",
        ) {
            prop_assert_eq!(milli(&format!("{whole}{suffix}")), milli(&format!("{whole}.0{suffix}")));
        }

        #[test]
        fn binary_fractions_round_up(whole in 0..4096_u128, fraction in 0..1_000_000_u128) {
            let exact = ((whole * 1_000_000 + fraction) << 20).div_ceil(1000);
            prop_assert_eq!(milli(&format!("{whole}.{fraction:06}Mi")), exact.cast_signed());
        }

        #[test]
        fn any_text_is_refused_or_in_range(text in r"[-+]?[0-9.]{0,45}([eE][-+]?[0-9]{1,20}|\PC{0,2})") {
            let milli = text.parse::<Quantity>().map_or(0, Quantity::milli);
            prop_assert!(milli.unsigned_abs() <= MAX_MILLI);
        }
    }
}
