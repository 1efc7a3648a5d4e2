//! Steers a threshold so that the mean bar has a set length.
//!
//! At each close the threshold's logarithm moves in proportion to (1 − length / target). Those errors then add up to
//! the logarithm's total change, which is bounded, so their mean goes to 0 whatever the counter and the market do.
//! Rules that estimate the counter's drift instead have no such anchor, and collapse.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Trades(u64),
    /// Nanoseconds from one close to the next.
    Duration(i64),
}

/// A bar this many targets long closes whatever its counter, since a new regime may never reach an old threshold.
const OVERDUE: f64 = 5.0;

/// The first bar sets the scale, and one outsized trade can make that far too high. So for this many bars one is
/// overdue sooner, and the threshold then falls to what the bar reached.
const EARLY_BARS: u64 = 8;
const OVERDUE_EARLY: f64 = 2.0;

/// The gain starts at 1, to find the scale quickly, and falls to this, to keep the threshold steady.
const FINAL_GAIN: f64 = 0.15;

/// How much excess length, in targets, is still made up for by later bars. A long silence is forgiven beyond it.
const MAX_BACKLOG: f64 = 20.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Steering {
    target: Target,
    closes: u64,
    last_close: Option<i64>,
    backlog: f64,
}

impl Steering {
    pub fn new(target: Target) -> Self {
        Self { target, closes: 0, last_close: None, backlog: 0.0 }
    }

    /// The open bar's length and the target, in one unit.
    #[inline]
    fn length(&self, trades: u64, first_time: i64, time: i64) -> (f64, f64) {
        match self.target {
            Target::Trades(target) => (trades as f64, target as f64),
            Target::Duration(target) => ((time - self.last_close.unwrap_or(first_time)).max(0) as f64, target as f64),
        }
    }

    /// The first bar has no threshold to reach: it closes at the target, and sets the scale.
    #[inline]
    pub fn is_overdue(&self, trades: u64, first_time: i64, time: i64) -> bool {
        let (length, target) = self.length(trades, first_time, time);
        let targets = match self.closes {
            0 => 1.0,
            1..EARLY_BARS => OVERDUE_EARLY,
            _ => OVERDUE,
        };
        length >= targets * target
    }

    pub fn is_early(&self) -> bool {
        self.closes < EARLY_BARS
    }

    /// What to multiply the threshold by after a bar that ended at `time`.
    pub fn close(&mut self, trades: u64, first_time: i64, time: i64) -> f64 {
        let (length, target) = self.length(trades, first_time, time);
        let owed = if self.closes == 0 { 1.0 } else { length / target + self.backlog };
        let counted = owed.min(OVERDUE);
        self.backlog = (owed - counted).min(MAX_BACKLOG);
        let gain = (self.closes.max(1) as f64).sqrt().recip().max(FINAL_GAIN);
        (self.closes, self.last_close) = (self.closes + 1, Some(time));
        libm::exp((gain * (1.0 - counted)).max(-1.0))
    }
}
