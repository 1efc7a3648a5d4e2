use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Bar, Header};

use super::Print;
use crate::market::Amount;

/// What every type of bar adds up.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub trades: u64,
    pub first_time: i64,
    pub last_time: i64,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    /// Sold, then bought.
    pub volumes: [Amount; 2],
    pub notional: Amount,
}

impl Tally {
    /// A tally of no trades, at a price.
    #[inline]
    pub fn flat(price: f64, time: i64) -> Self {
        let (volumes, notional) = ([Amount::ZERO; 2], Amount::ZERO);
        Self {
            trades: 0,
            first_time: time,
            last_time: time,
            open: price,
            high: price,
            low: price,
            close: price,
            volumes,
            notional,
        }
    }

    /// Adds a trade as the bar's last.
    #[inline(always)]
    pub fn push(&mut self, print: &Print) {
        if self.trades == 0 {
            *self = Self::flat(print.price, print.time);
        }
        self.trades += 1;
        (self.last_time, self.close) = (print.time, print.price);
        self.high = if print.price > self.high { print.price } else { self.high };
        self.low = if print.price < self.low { print.price } else { self.low };
        if let Some(bought) = print.bought {
            self.volumes[usize::from(bought)] += print.size;
        } else {
            std::hint::cold_path();
            let half = Amount(print.size.0 / 2);
            self.volumes = [self.volumes[0] + half, self.volumes[1] + (print.size - half)];
        }
        self.notional += print.notional;
    }

    /// Adds trades as the bar's last.
    #[inline]
    pub fn append(&mut self, later: &Self) {
        if self.trades == 0 {
            *self = *later;
        } else if later.trades > 0 {
            *self = Self {
                trades: self.trades + later.trades,
                first_time: self.first_time,
                open: self.open,
                high: self.high.max(later.high),
                low: self.low.min(later.low),
                volumes: [0, 1].map(|side| self.volumes[side] + later.volumes[side]),
                notional: self.notional + later.notional,
                ..*later
            };
        }
    }

    /// Adds a trade in the order of its time.
    #[inline(always)]
    pub fn insert(&mut self, print: &Print) {
        let (was_empty, last) = (self.trades == 0, (self.last_time, self.close));
        self.push(print);
        if !was_empty && print.time < last.0 {
            (self.last_time, self.close) = last;
            if print.time < self.first_time {
                (self.first_time, self.open) = (print.time, print.price);
            }
        }
    }

    #[inline]
    pub fn row(&self, header: Header) -> Bar {
        let [sold, bought] = self.volumes;
        let (volume, notional) = ((sold + bought).to_f64(), self.notional.to_f64());
        Bar {
            header,
            open_time: self.first_time,
            close_time: self.last_time,
            open: self.open,
            high: self.high,
            low: self.low,
            close: self.close,
            volume,
            notional,
            // Rounding must not put it outside the bar's range.
            vwap: (notional / volume).clamp(self.low, self.high),
            trade_count: self.trades,
            buy_volume: bought.to_f64(),
            sell_volume: sold.to_f64(),
            event_value: f64::NAN,
            threshold: f64::NAN,
            revision: 0,
        }
    }
}
