//! The sums of a run of trades in 64 bits, for as long as that is exact. That is cheaper than a tally's 128.

use super::Tally;
use crate::market::{Amount, Decimal, POWERS_OF_TEN, Trade, nearest_f64};

/// Prices and sizes are in units of their finest decimals.
pub struct Run {
    decimals: [u32; 2],
    scales: [&'static [i64; 32]; 2],
    high: i64,
    low: i64,
    volume: i64,
    bought: i64,
    notional: i64,
}

/// By the finest decimals and then a number's own: what brings it to those, or 0 if it has more.
static SCALES: [[i64; 32]; Decimal::MAX_DECIMALS as usize + 1] = {
    let (mut scales, mut entry) = ([[0; 32]; _], 0);
    while entry < 32 * (Decimal::MAX_DECIMALS as usize + 1) {
        let (finest, own) = (entry / 32, entry % 32);
        scales[finest][own] = if own <= finest { POWERS_OF_TEN[finest - own] } else { 0 };
        entry += 1;
    }
    scales
};

#[inline(always)]
fn in_units(number: Decimal, scales: &[i64; 32]) -> Option<i64> {
    number.units().checked_mul(scales[number.decimals() as usize])
}

impl Run {
    /// For prices and sizes of so many `decimals` at most.
    #[inline(always)]
    pub fn new(decimals: [u32; 2]) -> Option<Self> {
        let scales = [SCALES.get(decimals[0] as usize)?, SCALES.get(decimals[1] as usize)?];
        let run = Self { decimals, scales, high: 0, low: i64::MAX, volume: 0, bought: 0, notional: 0 };
        (decimals[0] + decimals[1] <= Decimal::MAX_DECIMALS).then_some(run)
    }

    /// Of a trade that is on the book and has a side. `None` if there is no room for it.
    #[inline(always)]
    pub fn push(&mut self, trade: &Trade) -> Option<()> {
        let (price, size) = (in_units(trade.price, self.scales[0])?, in_units(trade.size, self.scales[1])?);
        // No price is less than a unit, so the volume fits if this does.
        self.notional = self.notional.checked_add(price.checked_mul(size).filter(|&notional| notional > 0)?)?;
        (self.high, self.low) = (self.high.max(price), self.low.min(price));
        (self.volume, self.bought) = (self.volume + size, self.bought + (size & -i64::from(trade.bought)));
        Some(())
    }

    /// There were so many `trades`, from `first` to `last`.
    #[inline(always)]
    pub fn tally(&self, trades: u64, first: &Trade, last: &Trade) -> Tally {
        let [of_price, of_size] = self.decimals;
        Tally {
            trades,
            first_time: first.time,
            last_time: last.time,
            open: first.price.to_f64(),
            high: nearest_f64(self.high, of_price),
            low: nearest_f64(self.low, of_price),
            close: last.price.to_f64(),
            volumes: [self.volume - self.bought, self.bought].map(|units| Amount::of_units(units, of_size)),
            notional: Amount::of_units(self.notional, of_price + of_size),
        }
    }
}
