//! One kind of number, an exact fraction, so that nothing is ever rounded under a limit.

use std::cmp::Ordering;

/// In lowest terms, with a positive denominator. Operations give `None` where 128 bits do not hold the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    numerator: i128,
    denominator: i128,
}

impl Number {
    pub fn whole(numerator: i128) -> Self {
        Self { numerator, denominator: 1 }
    }

    /// Refuses a fraction that a double does not keep: a server would read `99.999999999999999` as 100.
    pub fn parse(text: &str) -> Option<Self> {
        let number = Self::decimal(text)?;
        let as_double = || Self::decimal(&format!("{:e}", text.parse::<f64>().ok()?));
        (number.denominator == 1 || as_double() == Some(number)).then_some(number)
    }

    pub fn as_whole(self) -> Option<i128> {
        (self.denominator == 1).then_some(self.numerator)
    }

    pub fn to_text(self) -> String {
        let fraction = || (self.numerator as f64 / self.denominator as f64).to_string();
        self.as_whole().map_or_else(fraction, |whole| whole.to_string())
    }

    pub fn truncated(self) -> Self {
        Self::whole(self.numerator / self.denominator)
    }

    pub fn negated(self) -> Option<Self> {
        Some(Self { numerator: self.numerator.checked_neg()?, ..self })
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let common = (self.denominator / gcd(self.denominator, other.denominator)).checked_mul(other.denominator)?;
        let scaled = |number: Self| number.numerator.checked_mul(common / number.denominator);
        Self::ratio(scaled(self)?.checked_add(scaled(other)?)?, common)
    }

    pub fn minus(self, other: Self) -> Option<Self> {
        self.plus(other.negated()?)
    }

    pub fn times(self, other: Self) -> Option<Self> {
        Self::ratio(self.numerator.checked_mul(other.numerator)?, self.denominator.checked_mul(other.denominator)?)
    }

    pub fn over(self, other: Self) -> Option<Self> {
        self.times(Self::ratio(other.denominator, other.numerator)?)
    }

    pub fn remainder(self, other: Self) -> Option<Self> {
        self.minus(self.over(other)?.truncated().times(other)?)
    }

    /// Compares whole parts and then the inverted rests, since multiplying out could overflow.
    pub fn compare(self, other: Self) -> Ordering {
        let split = |n: Self| (n.numerator.div_euclid(n.denominator), n.numerator.rem_euclid(n.denominator));
        let ((whole, rest), (other_whole, other_rest)) = (split(self), split(other));
        if whole != other_whole || rest == 0 || other_rest == 0 {
            return (whole, rest).cmp(&(other_whole, other_rest));
        }
        let inverted = |n: Self, rest| Self { numerator: n.denominator, denominator: rest };
        inverted(other, other_rest).compare(inverted(self, rest))
    }

    fn decimal(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if !whole.ends_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 { Self::ratio(digits, scale) } else { digits.checked_mul(scale).map(Self::whole) }
    }

    fn ratio(numerator: i128, denominator: i128) -> Option<Self> {
        let divisor = gcd(numerator.checked_abs()?, denominator.checked_abs()?) * denominator.signum();
        Some(Self { numerator: numerator.checked_div(divisor)?, denominator: denominator / divisor })
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
