use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

use super::{Decimal, POWERS_OF_TEN, nearest_f64};

/// An exact sum of sizes or notionals, in units of 10⁻¹⁸. It reaches about 1.7 × 10²⁰.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(pub i128);

/// Modulo 2¹²⁸.
const INVERSE_OF_TEN_FIVES: i128 = 0x516a_b2a4_a325_1819_4fa7_f60d_3ed6_1f49_u128 as i128;

impl Amount {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(POWERS_OF_TEN[Decimal::MAX_DECIMALS as usize] as i128);

    #[inline]
    pub fn of_units(units: i64, decimals: u32) -> Self {
        Self(i128::from(units) * i128::from(POWERS_OF_TEN[(Decimal::MAX_DECIMALS - decimals) as usize & 31]))
    }

    /// `None` if the product is out of range.
    #[inline]
    pub fn product(price: Decimal, size: Decimal) -> Option<Self> {
        let (units, decimals) = price.product_parts(size);
        let factor = i128::from(POWERS_OF_TEN[(Decimal::MAX_DECIMALS - decimals) as usize]);
        // Two 64-bit factors cannot overflow, and the checked 128-bit multiplication is slow.
        i64::try_from(units)
            .map_or_else(|_| units.checked_mul(factor), |units| Some(i128::from(units) * factor))
            .map(Self)
    }

    /// `notional` / `price`, cut off at 18 decimals. `None` if it is out of range.
    pub fn quotient(notional: Decimal, price: Decimal) -> Option<Self> {
        let scaled = Self::from(notional).0.checked_mul(POWERS_OF_TEN[price.decimals() as usize].into())?;
        scaled.checked_div(price.units().into()).map(Self)
    }

    pub fn from_f64(value: f64) -> Self {
        Self((value * Self::ONE.0 as f64) as i128)
    }

    /// Null for a sum that ran out of range.
    #[inline]
    pub fn to_f64(self) -> f64 {
        // Most sums have eight decimals at most. Multiplying by the inverse of 5¹⁰ divides those by 10¹⁰ exactly, and
        // gives any other a huge result.
        let coarse = (self.0 >> 10).wrapping_mul(INVERSE_OF_TEN_FIVES);
        if self.0.trailing_zeros() >= 10 && coarse.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
            return nearest_f64(coarse, Decimal::MAX_DECIMALS - 10);
        }
        if self.0.saturating_abs() == i128::MAX { f64::NAN } else { nearest_f64(self.0, Decimal::MAX_DECIMALS) }
    }
}

impl From<Decimal> for Amount {
    #[inline]
    fn from(number: Decimal) -> Self {
        Self::of_units(number.units(), number.decimals())
    }
}

impl Add for Amount {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        // A branch that is never taken costs less than saturating.
        Self(self.0.checked_add(other.0).unwrap_or_else(|| {
            std::hint::cold_path();
            std::hint::black_box(self.0).saturating_add(other.0)
        }))
    }
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Amount {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

#[test]
fn a_sum_is_the_nearest_float_with_few_decimals_or_many() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let units = i128::from(random.i64(..) >> random.u32(..64)) * 10_i128.pow(random.u32(..19));
        assert_eq!(Ok(Amount(units).to_f64()), format!("{units}e-18").parse(), "{units}");
    }
}
