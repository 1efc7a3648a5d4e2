//! From a published `f64` back to the venue's decimal.

use crate::rows::Instrument;

/// Two decimals of this many digits never share an `f64`.
const MAX_UNITS: f64 = 1e15;
const MAX_DECIMALS: u64 = 18;

/// `value` as a whole number of 10^-`decimals`. `None` if it is null, has more decimals, or takes more than 15 digits,
/// beyond which an `f64` may stand for several such numbers.
pub fn units(value: f64, decimals: u64) -> Option<i64> {
    let scale = (decimals <= MAX_DECIMALS).then(|| 10_u64.pow(decimals as u32) as f64)?;
    let units = (value * scale).round();
    // Both operands are exact, so the quotient is the `f64` nearest to the decimal.
    (units.abs() < MAX_UNITS && units / scale == value).then_some(units as i64)
}

impl Instrument {
    /// `price` in units of 10^-`price_decimals`; see [`units`].
    pub fn price_units(&self, price: f64) -> Option<i64> {
        units(price, self.price_decimals)
    }

    /// `size` in units of 10^-`size_decimals`; see [`units`]. An inverse contract's size is no decimal, and gives `None`.
    pub fn size_units(&self, size: f64) -> Option<i64> {
        units(size, self.size_decimals).filter(|_| self.inverse == 0)
    }
}
