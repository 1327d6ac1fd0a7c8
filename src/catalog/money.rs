//! Exact amounts of money. They are rounded only when printed.

use std::borrow::Cow;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::str::FromStr;

use rust_decimal::{Decimal, RoundingStrategy};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

/// Enough for the price of one token to stay exact under two multipliers.
const PLACES: u32 = 18;
const MOST_DOLLARS: i64 = 1_000_000_000;
const MILLION: i128 = 1_000_000;

/// US dollars, held as a whole number of 10⁻¹⁸ dollars so that sums do not depend on their order.
///
/// `{}` prints cents, or two significant digits of a sum under ten cents. `{:#}` prints every digit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "f64")]
pub struct Usd(i128);

/// For `#[serde(with)]`: every digit, where [`Usd`] itself is written as a float.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Usd")]
pub struct ExactUsd(i128);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an amount of dollars, such as 20 or 0.50")]
pub struct NotAnAmount(String);

impl Usd {
    pub const ZERO: Self = Self(0);
    pub const DOLLAR: Self = Self(10_i128.pow(PLACES));

    /// The cost of `tokens` when this is the price of a million.
    pub fn per_million(self, tokens: u64) -> Self {
        Self(self.0.saturating_mul(tokens.into()) / MILLION)
    }

    /// This amount as a multiple of `whole`, unless that is zero.
    pub fn ratio(self, whole: Self) -> Option<f64> {
        (whole != Self::ZERO).then(|| self.0 as f64 / whole.0 as f64)
    }

    /// This amount times an inexact number, for estimates.
    pub fn scaled(self, by: f64) -> Self {
        Self((self.0 as f64 * by).round() as i128)
    }

    fn decimal(self) -> Decimal {
        Decimal::try_from_i128_with_scale(self.0, PLACES).unwrap_or(Decimal::MAX)
    }
}

impl FromStr for Usd {
    type Err = NotAnAmount;

    fn from_str(text: &str) -> Result<Self, NotAnAmount> {
        let mut amount = Decimal::from_str(text.trim().trim_start_matches('$'))
            .ok()
            .filter(|amount| (Decimal::ZERO..=MOST_DOLLARS.into()).contains(amount))
            .ok_or_else(|| NotAnAmount(text.to_owned()))?;
        amount.rescale(PLACES);
        Ok(Self(amount.mantissa()))
    }
}

impl TryFrom<f64> for Usd {
    type Error = NotAnAmount;

    /// The shortest digits that name a float are the digits that were in the file.
    fn try_from(number: f64) -> Result<Self, NotAnAmount> {
        number.to_string().parse()
    }
}

impl<'de> Deserialize<'de> for Usd {
    /// Written out so that a mistake in a typed file is not answered with "expected f64".
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Amount;

        impl de::Visitor<'_> for Amount {
            type Value = Usd;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("dollars as a bare number, such as 20 or 0.50")
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Usd, E> {
                number.try_into().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Usd, E> {
                self.visit_f64(number as f64)
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Usd, E> {
                self.visit_f64(number as f64)
            }
        }

        deserializer.deserialize_f64(Amount)
    }
}

impl From<Usd> for f64 {
    /// Goes through the digits, since a division could turn 0.3 into 0.30000000000000004.
    fn from(amount: Usd) -> f64 {
        format!("{}e-{PLACES}", amount.0)
            .parse()
            .unwrap_or_default()
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = self.decimal().abs();
        let places = match exact {
            _ if f.alternate() => PLACES,
            small if small < Decimal::new(1, 2) => 4,
            small if small < Decimal::new(1, 1) => 3,
            _ => 2,
        };
        let rounded = exact
            .round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
            .normalize();
        if rounded.is_zero() && !exact.is_zero() {
            return f.pad("<$0.0001");
        }
        let digits = rounded.to_string();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let sign = if self.0 < 0 { "-" } else { "" };
        f.pad(&format!("{sign}${}.{fraction:0<2}", thousands(whole)))
    }
}

/// Puts commas between the thousands of a whole number.
pub fn thousands(number: impl fmt::Display) -> String {
    let mut digits = number.to_string();
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    digits
}

impl JsonSchema for Usd {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Usd".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number", "minimum": 0 })
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Usd {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        // A token's price fits 64 bits. Its product cannot overflow, and the check would be slow.
        match i64::try_from(self.0) {
            Ok(small) => Self(i128::from(small) * i128::from(times)),
            Err(_) => Self(self.0.saturating_mul(times.into())),
        }
    }
}

impl Mul<Factor> for Usd {
    type Output = Self;

    fn mul(self, factor: Factor) -> Self {
        if factor == Factor::ONE {
            return self;
        }
        Self(self.0.saturating_mul(factor.millionths.into()) / MILLION)
    }
}

impl Div<u64> for Usd {
    /// `None` is a division by zero.
    type Output = Option<Self>;

    fn div(self, parts: u64) -> Option<Self> {
        self.0.checked_div(parts.into()).map(Self)
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// An exact multiplier of a price, such as 2.5 for a fast tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Factor {
    millionths: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a multiplier between 0 and 1000")]
pub struct NotAFactor(f64);

impl Factor {
    pub const ONE: Self = Self::percent(100);

    pub const fn percent(percent: u32) -> Self {
        Self {
            millionths: percent * 10_000,
        }
    }
}

impl TryFrom<f64> for Factor {
    type Error = NotAFactor;

    fn try_from(number: f64) -> Result<Self, NotAFactor> {
        if !(0.0..=1000.0).contains(&number) {
            return Err(NotAFactor(number));
        }
        Ok(Self {
            millionths: (number * 1e6).round() as u32,
        })
    }
}

impl From<Factor> for f64 {
    fn from(factor: Factor) -> f64 {
        f64::from(factor.millionths) / 1e6
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn usd(text: &str) -> Usd {
        text.parse().unwrap()
    }

    #[test]
    fn sums_are_exact() {
        assert_eq!(usd("0.1") + usd("0.2"), usd("0.3"));
        assert_eq!(f64::from(usd("0.1") + usd("0.2")), 0.3);
        assert_eq!(
            usd("0.075").per_million(1) * Factor::percent(250),
            usd("0.0000001875")
        );
    }

    #[test]
    fn small_amounts_keep_their_digits_in_print() {
        let printed = [
            "0",
            "0.00001",
            "0.00126",
            "0.02",
            "0.0456",
            "0.125",
            "1234567.891",
        ]
        .map(|amount| usd(amount).to_string());
        let expected = [
            "$0.00",
            "<$0.0001",
            "$0.0013",
            "$0.02",
            "$0.046",
            "$0.13",
            "$1,234,567.89",
        ];
        assert_eq!(printed, expected);
        assert_eq!(format!("{:#}", usd("3.125")), "$3.125");
    }

    #[test]
    fn what_is_no_amount_is_refused() {
        for text in ["", "-1", "ten", "NaN", "1,5", "99999999999"] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn amounts_survive_json(dollars in 0..100_000u32, fraction in 0..1_000_000_000u32) {
            let amount = usd(&format!("{dollars}.{fraction:09}"));
            let json = serde_json::to_string(&amount).unwrap();
            prop_assert_eq!(serde_json::from_str::<Usd>(&json).unwrap(), amount);
        }
    }
}
