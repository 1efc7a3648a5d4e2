//! Exact prices and sizes.

use std::cmp::Ordering;
use std::fmt;
use std::iter::repeat_n;

use serde::de::{Deserialize, Deserializer, Error};

const MAX_PLACES: usize = 18;

/// Remembers how many places it was written with, and compares by value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decimal {
    units: u128,
    places: usize,
}

impl Decimal {
    pub const fn new(units: u128, places: usize) -> Self {
        Self { units, places }
    }

    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = whole.chars().chain(fraction.chars());
        let units =
            digits.try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into()))?;
        (!whole.is_empty() && fraction.len() <= MAX_PLACES).then_some(Self::new(units, fraction.len()))
    }

    pub fn places(self) -> usize {
        self.places
    }

    pub fn times(self, count: u64) -> Self {
        Self::new(self.units.saturating_mul(count.into()), self.places)
    }

    pub fn plus(self, other: Self) -> Self {
        let places = self.places.max(other.places);
        Self::new(self.units_at(places) + other.units_at(places), places)
    }

    pub fn product(self, other: Self) -> Self {
        Self::new(self.units * other.units, self.places + other.places)
    }

    /// The digits without the point and the leading zeros.
    pub fn units(self) -> u128 {
        self.units
    }

    pub fn padded(self, min_places: usize) -> Self {
        Self::new(self.units_at(min_places), self.places.max(min_places))
    }

    /// Without trailing zeros.
    pub fn trimmed(mut self) -> Self {
        while self.places > 0 && self.units.is_multiple_of(10) {
            self = Self::new(self.units / 10, self.places - 1);
        }
        self
    }

    /// The nearest `f64` for up to 15 digits, where both operands are exact and the division rounds once.
    pub fn to_f64(self) -> f64 {
        self.units as f64 / 10u64.pow(self.places as u32) as f64
    }

    fn units_at(self, places: usize) -> u128 {
        self.units.saturating_mul(10u128.pow(places.saturating_sub(self.places) as u32))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.units);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(self.places));
        out.write_str(if whole.is_empty() { "0" } else { whole })?;
        if self.places > 0 {
            out.write_str(".")?;
            repeat_n("0", self.places - fraction.len()).try_for_each(|zero| out.write_str(zero))?;
        }
        out.write_str(fraction)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        self.units_at(other.places).cmp(&other.units_at(self.places))
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("not a plain decimal"))
    }
}
