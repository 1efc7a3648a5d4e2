//! The nine bar types: time bars, and eight that close when a counter reaches a threshold.

mod counter;
mod run;
mod tally;
mod target;
mod threshold;
mod time;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::Bar;

use super::emit::Emit;
use super::{Signal, TableId};
use crate::market::{Amount, Decimal, InstrumentName};
pub use counter::{Counter, Measure};
pub use run::Run;
use tally::Tally;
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
    /// `None` where not even the tick rule can tell.
    pub bought: Option<bool>,
    /// 0 for the first trade.
    pub log_return: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BarRule {
    Time(TimeRule),
    Threshold(Counter, Limit),
}

impl BarRule {
    /// Whether the two cut the trades at the same places.
    pub fn is_same_series(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Time(one), Self::Time(other)) => one.interval == other.interval,
            _ => self == other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Fixed(Decimal),
    Target(Target),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BarTable {
    pub table: TableId,
    pub name: String,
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
    /// The latest trades, which every threshold bar has counted and none has in its own tally yet.
    shared: Tally,
    /// The name and the rule of each table. Bars go on under another plan if that has the same.
    tables: Vec<(TableId, String, BarRule)>,
}

impl Bars {
    pub fn new(tables: &[BarTable], instrument: &InstrumentName) -> Self {
        let mut bars = Self::default();
        for rules @ BarTable { table, name, .. } in tables {
            let rule = rules.rule_of(instrument);
            bars.tables.push((*table, name.clone(), rule));
            match rule {
                BarRule::Time(rule) => bars.time.push(TimeBars::new(*table, rule)),
                BarRule::Threshold(counter, limit) => bars.threshold.push(ThresholdBars::new(*table, counter, limit)),
            }
        }
        bars
    }

    /// `held` is for how long the venue may hold trades back.
    #[inline(always)]
    pub fn trade(&mut self, print: &Print, held: i64, emit: &mut Emit) {
        for bars in &mut self.time {
            bars.trade(print, held, emit);
        }
        if self.has_thresholds() {
            self.count(print, emit);
        }
    }

    #[inline(never)]
    fn count(&mut self, print: &Print, emit: &mut Emit) {
        self.shared.push(print);
        for place in 0..self.threshold.len() {
            if self.threshold[place].is_ended_by(print, &self.shared) {
                self.share_out()[place].close(emit);
            }
        }
    }

    /// The times at which trades would only add to the open time bars.
    #[inline]
    pub fn room(&self) -> Range<i64> {
        self.time
            .iter()
            .map(TimeBars::room)
            .fold(0..i64::MAX, |all, own| all.start.max(own.start)..all.end.min(own.end))
    }

    /// Trades that are in order, and within the room.
    #[inline]
    pub fn append(&mut self, trades: &Tally) {
        self.time.iter_mut().for_each(|bars| bars.append(trades));
    }

    /// Time bars have no use for returns.
    #[inline(always)]
    pub fn has_thresholds(&self) -> bool {
        !self.threshold.is_empty()
    }

    /// A mid price. It has no size, so an instrument of these has no bars that count size or notional.
    pub fn mid(&mut self, print: &Print, emit: &mut Emit) {
        self.threshold.retain(|bars| !bars.counter.counts_sizes());
        self.trade(print, 0, emit);
    }

    /// The threshold bars, each with all its trades in its own tally.
    #[cold]
    fn share_out(&mut self) -> &mut [ThresholdBars] {
        let shared = std::mem::take(&mut self.shared);
        self.threshold.iter_mut().for_each(|bars| bars.tally.append(&shared));
        &mut self.threshold
    }

    /// A trade that was missing. Only time bars have a place for it.
    pub fn recovered(&mut self, print: &Print, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.recovered(print, emit));
    }

    /// Trades that happened in `from..=to` are missing.
    pub fn lost(&mut self, from: i64, to: i64, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.lost(from, to, emit));
        self.threshold.iter_mut().for_each(ThresholdBars::lost);
        emit.signal(|slot| Signal::Lost { slot, from, to });
    }

    /// Trades may go missing from now on. The next one's id will tell.
    pub fn disconnected(&mut self, emit: &mut Emit) {
        self.time.iter_mut().for_each(TimeBars::disconnected);
        emit.signal(Signal::Disconnected);
    }

    pub fn on_time(&mut self, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.on_time(emit));
    }

    #[inline]
    pub fn deadline(&self) -> i64 {
        self.time.iter().map(TimeBars::deadline).fold(i64::MAX, i64::min)
    }

    fn table_like(&self, name: &str, rule: &BarRule) -> Option<TableId> {
        self.tables.iter().find(|own| own.2.is_same_series(rule) && own.1 == name).map(|own| own.0)
    }

    /// Makes new bars go on from those of `old` that have the same name and rule.
    pub fn inherit(&mut self, old: &mut Self) {
        fn take<T>(new: &mut [T], old: &mut [T], [to, from]: [TableId; 2], table: fn(&mut T) -> &mut TableId) {
            let place = |bars: &mut [T], id| bars.iter_mut().position(|bars| *table(bars) == id);
            if let Some((new_place, old_place)) = place(new, to).zip(place(old, from)) {
                std::mem::swap(&mut new[new_place], &mut old[old_place]);
                (*table(&mut new[new_place]), *table(&mut old[old_place])) = (to, from);
            }
        }
        for (table, name, rule) in &self.tables {
            let Some(from) = old.table_like(name, rule) else { continue };
            take(&mut self.time, &mut old.time, [*table, from], |bars| &mut bars.table);
            take(&mut self.threshold, old.share_out(), [*table, from], |bars| &mut bars.table);
            if let BarRule::Time(rule) = rule {
                self.time.iter_mut().filter(|bars| bars.table == *table).for_each(|bars| bars.rule = *rule);
            }
        }
    }

    /// Flushes the bars that `next` does not go on with.
    pub fn flush_unless_in(&mut self, next: &Self, emit: &mut Emit) {
        self.share_out();
        for (table, ..) in self.tables.iter().filter(|(_, name, rule)| next.table_like(name, rule).is_none()) {
            self.time.iter_mut().filter(|bars| bars.table == *table).for_each(|bars| bars.flush(emit));
            self.threshold.iter_mut().filter(|bars| bars.table == *table).for_each(|bars| bars.flush(emit));
        }
    }

    /// No next trade will tell whether any is missing from the bars and windows that the clock has closed.
    pub fn abandon(&mut self, last_trade: Option<i64>, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.abandon(emit));
        if let Some(from) = last_trade {
            let to = emit.clock.max(from);
            emit.signal(|slot| Signal::Lost { slot, from, to });
        }
    }

    /// The appliance was down, so what is open is incomplete.
    pub fn restarted(&mut self) {
        self.time.iter_mut().for_each(TimeBars::restarted);
        self.threshold.iter_mut().for_each(ThresholdBars::lost);
    }

    /// What was flushed stays as it is, since the trades to come are of another kind.
    pub fn seal(&mut self) {
        self.time.iter_mut().for_each(TimeBars::seal);
    }

    /// A run that was killed went on beyond this state, and published `bar`. Its trades must not be published again.
    pub fn skip_past(&mut self, table: TableId, bar: &Bar) {
        self.time.iter_mut().filter(|bars| bars.table == table).for_each(|bars| bars.skip_past(bar));
        self.share_out().iter_mut().filter(|bars| bars.table == table).for_each(ThresholdBars::begin_bar);
    }

    /// Publishes the open bars, as incomplete.
    pub fn flush(&mut self, emit: &mut Emit) {
        self.time.iter_mut().for_each(|bars| bars.flush(emit));
        self.share_out().iter_mut().for_each(|bars| bars.flush(emit));
    }
}
