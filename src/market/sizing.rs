use serde::{Deserialize, Serialize};

use super::{Amount, Decimal};

/// What an instrument's decoded sizes count. Rows always give the base asset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sizing {
    #[default]
    Base,
    /// The quote currency: an inverse contract's notional is exact, and its size is not.
    Notional,
}

impl Sizing {
    /// `price` is as it is published.
    #[inline(always)]
    pub fn size(self, price: f64, size: Decimal) -> f64 {
        if self == Sizing::Base { size.to_f64() } else { size.to_f64() / price }
    }

    #[inline(always)]
    pub fn notional(self, price: Decimal, size: Decimal) -> f64 {
        if self == Sizing::Base { price.product(size) } else { size.to_f64() }
    }

    /// The size and the notional, for sums. `None` if one is out of range.
    #[inline(always)]
    pub fn amounts(self, price: Decimal, size: Decimal) -> Option<(Amount, Amount)> {
        match self {
            Sizing::Base => Some((size.into(), Amount::product(price, size)?)),
            Sizing::Notional => Some((Amount::quotient(size, price)?, size.into())),
        }
    }
}
