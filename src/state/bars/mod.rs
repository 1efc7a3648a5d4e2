//! The nine bar types: time bars, and eight that close when a counter reaches a threshold.

mod counter;
mod tally;
mod target;
mod threshold;
mod time;

use serde::{Deserialize, Serialize};

use super::TableId;
use super::emit::Emit;
use crate::market::{Amount, Decimal, InstrumentName};
pub use counter::{Counter, Measure};
pub use target::Target;
use threshold::ThresholdBars;
use time::TimeBars;
pub use time::TimeRule;

/// A trade, as the bars see it.
pub struct Print {
    pub time: i64,
    pub price: f64,
    pub size: Amount,
    pub notional: Amount,
    pub bought: bool,
    /// 0 for the first trade.
    pub log_return: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BarRule {
    Time(TimeRule),
    Threshold(Counter, Limit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Fixed(Decimal),
    Target(Target),
}

#[derive(Clone, Debug)]
pub struct BarTable {
    pub table: TableId,
    pub rule: BarRule,
    pub per_instrument: Vec<(String, BarRule)>,
}

impl BarTable {
    pub fn rule_of(&self, instrument: &InstrumentName) -> BarRule {
        instrument.position_in(&self.per_instrument).map_or(self.rule, |own| self.per_instrument[own].1)
    }
}

/// All the bars of one instrument.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bars {
    time: Vec<TimeBars>,
    threshold: Vec<ThresholdBars>,
}

impl Bars {
    pub fn new(tables: &[BarTable], instrument: &InstrumentName) -> Self {
        let mut bars = Self::default();
        for rules @ BarTable { table, .. } in tables {
            match rules.rule_of(instrument) {
                BarRule::Time(rule) => bars.time.push(TimeBars::new(*table, rule)),
                BarRule::Threshold(counter, limit) => bars.threshold.push(ThresholdBars::new(*table, counter, limit)),
            }
        }
        bars
    }

    /// `held` is for how long the venue may hold trades back.
    #[inline]
    pub fn trade(&mut self, print: &Print, held: i64, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.trade(print, held, emit));
        self.threshold.iter_mut().for_each(|bars| bars.trade(print, emit));
    }

    /// A trade that was missing. Only time bars have a place for it.
    pub fn recovered(&mut self, print: &Print, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.recovered(print, emit));
    }

    /// Trades that happened in `from..=to` are missing.
    pub fn lost(&mut self, from: i64, to: i64, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.lost(from, to, emit));
        self.threshold.iter_mut().for_each(ThresholdBars::lost);
    }

    /// Trades may go missing from now on. The next one's id will tell.
    pub fn disconnected(&mut self) {
        self.time.iter_mut().for_each(TimeBars::disconnected);
    }

    pub fn on_time(&mut self, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.on_time(emit));
    }

    /// Publishes the open bars, as incomplete.
    pub fn flush(&mut self, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.flush(emit));
        self.threshold.iter_mut().for_each(|bars| bars.flush(emit));
    }
}
