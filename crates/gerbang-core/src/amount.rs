//! Counts, costs and sums of money, in millionths, so that adding them loses nothing.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

const PLACES: i64 = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(pub i64);

impl Amount {
    pub const ONE: Self = Self(1_000_000);
    /// The largest that a config may state. Anything beyond is past every budget.
    const MOST: Self = Self(1_000_000_000_000 * Self::ONE.0);

    /// Reads a JSON number that is not negative. It is rounded up, so that no small amount is free.
    pub fn parse(number: &str) -> Option<Self> {
        let exact = crate::json::canonical(&serde_json::Value::Number(number.trim().parse().ok()?));
        let (digits, power) = exact.split_once('e').unwrap_or((&exact, "0"));
        if !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let shift = power.parse::<i64>().ok()?.saturating_add(PLACES);
        // The last digit is not zero, so whatever is cut off is more than nothing.
        let (kept, _) = digits.split_at((digits.len() as i64).saturating_add(shift.min(0)).max(0) as usize);
        let kept = if kept.is_empty() { 0 } else { kept.parse().unwrap_or(i64::MAX) };
        let scale = 10_i64.saturating_pow(shift.clamp(0, 19) as u32);
        Some(Self(kept.saturating_mul(scale).saturating_add((shift < 0).into())))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:06}", self.0 / Self::ONE.0, self.0 % Self::ONE.0);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Number)
    }
}

struct Number;

impl Visitor<'_> for Number {
    type Value = Amount;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Amount, E> {
        let amount = Amount::parse(text).filter(|amount| *amount <= Amount::MOST);
        amount.ok_or_else(|| E::custom(format!("`{text}` is not a plain number from 0 to {}", Amount::MOST)))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact_and_never_rounded_down() {
        for (text, millionths) in [
            ("0", Some(0)),
            ("-0.0", Some(0)),
            ("0.1", Some(100_000)),
            (" 12.50 ", Some(12_500_000)),
            ("5e2", Some(500_000_000)),
            ("1.0000001", Some(1_000_001)),
            ("1e-900", Some(1)),
            ("1e900", Some(i64::MAX)),
            ("99999999999999999999999", Some(i64::MAX)),
            ("-1", None),
            ("1,000", None),
            ("NaN", None),
        ] {
            assert_eq!(Amount::parse(text), millionths.map(Amount), "{text}");
        }
        assert_eq!([0, 500_000_000, 12_500_000].map(|amount| Amount(amount).to_string()), ["0", "500", "12.5"]);
    }
}
