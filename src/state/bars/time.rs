//! Bars on the venue's clock, with revisions for late trades.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Bar, Header};

use super::Print;
use super::tally::Tally;
use crate::market::EventKind;
use crate::state::TableId;
use crate::state::emit::{Emit, When};

/// Filling a longer silence at once would hold everything else up.
const MAX_FILLED_AT_ONCE: i64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeRule {
    pub interval: i64,
    pub grace: i64,
    pub lateness: i64,
    pub fill: bool,
    pub drop_late: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct TimeBar {
    start: i64,
    tally: Tally,
    complete: bool,
    revision: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TimeBars {
    pub table: TableId,
    pub rule: TimeRule,
    /// For how long the venue may hold trades back.
    held: i64,
    open: Option<TimeBar>,
    /// The bars that can still be revised, in order. The last one always stays.
    closed: VecDeque<TimeBar>,
    /// Every interval before this is closed. `None` before the first trade.
    frontier: Option<i64>,
    /// An interval that starts at or before this may lack trades.
    doubtful_until: i64,
    disconnected: bool,
    has_restarted: bool,
    /// The last of `closed` was flushed before its end, so a trade in its interval opens it again.
    was_flushed: bool,
    /// Earlier bars were published by a run of which this state knows nothing, so they cannot be revised.
    known_from: i64,
}

impl TimeBars {
    pub fn new(table: TableId, rule: TimeRule) -> Self {
        let closed = VecDeque::with_capacity((rule.lateness / rule.interval + 3).min(64) as usize);
        Self {
            table,
            rule,
            held: 0,
            open: None,
            closed,
            frontier: None,
            doubtful_until: 0,
            disconnected: false,
            has_restarted: false,
            was_flushed: false,
            known_from: 0,
        }
    }

    #[inline]
    pub fn trade(&mut self, print: &Print, held: i64, emit: &mut Emit) {
        match &mut self.open {
            Some(bar) if (bar.start..bar.start + self.rule.interval).contains(&print.time) => bar.tally.insert(print),
            _ => self.trade_in_another_interval(print, held, emit),
        }
        self.disconnected = false;
    }

    pub fn recovered(&mut self, print: &Print, emit: &mut Emit) {
        let disconnected = self.disconnected;
        self.trade(print, self.held, emit);
        self.disconnected = disconnected;
    }

    fn trade_in_another_interval(&mut self, print: &Print, held: i64, emit: &mut Emit) {
        let start = self.start_of(print.time);
        if self.has_restarted && self.disconnected {
            self.doubtful_until = self.doubtful_until.max(print.time);
        }
        // Any loss has been reported by now, so what is still open is as sound as `doubtful_until` says.
        (self.held, self.disconnected) = (held, false);
        let was_flushed = std::mem::take(&mut self.was_flushed);
        let reopened = self.closed.pop_back_if(|last| was_flushed && last.start == start);
        match self.frontier {
            None => self.doubtful_until = print.time,
            Some(_) if reopened.is_some() => {}
            Some(frontier) if start < frontier => return self.late(start, print, emit),
            Some(_) => self.close_before(start, emit),
        }
        let mut bar =
            reopened.map_or(self.new_bar(start, print.price), |bar| TimeBar { revision: bar.revision + 1, ..bar });
        bar.tally.insert(print);
        (self.open, self.frontier, self.has_restarted) = (Some(bar), Some(start), false);
        emit.wake_at(self.closing_time(start));
    }

    fn start_of(&self, time: i64) -> i64 {
        time - time.rem_euclid(self.rule.interval)
    }

    fn closing_time(&self, start: i64) -> i64 {
        start + self.rule.interval + self.rule.grace + self.held
    }

    fn new_bar(&self, start: i64, price: f64) -> TimeBar {
        TimeBar { start, tally: Tally::flat(price, start), complete: start > self.doubtful_until, revision: 0 }
    }

    /// Closes every interval that starts before `limit`.
    fn close_before(&mut self, limit: i64, emit: &mut Emit) {
        if let Some(bar) = self.open.take() {
            self.close(bar, emit);
        }
        let Some(last) = self.closed.back().filter(|_| self.rule.fill) else { return };
        let (price, mut from, interval) = (last.tally.close, last.start + self.rule.interval, self.rule.interval);
        // An outage can last for days, and ends for every instrument at once.
        let most = if self.has_restarted { self.rule.lateness / interval + 1 } else { MAX_FILLED_AT_ONCE };
        let unfilled = (limit - from) / interval - most.min(MAX_FILLED_AT_ONCE);
        if unfilled > 0 {
            emit.report(EventKind::Gap, unfilled as u64, format_args!("{unfilled} empty time bars were left out"));
            from += unfilled * interval;
        }
        for start in (from..limit).step_by(interval as usize) {
            self.close(self.new_bar(start, price), emit);
        }
    }

    fn close(&mut self, mut bar: TimeBar, emit: &mut Emit) {
        bar.complete &= !self.disconnected;
        self.was_flushed = false;
        let forgotten = bar.start - self.rule.lateness - self.rule.interval;
        while self.closed.pop_front_if(|oldest| oldest.start < forgotten).is_some() {}
        self.closed.push_back(bar);
        self.frontier = Some(bar.start + self.rule.interval);
        self.publish(self.closed.len() - 1, emit);
    }

    fn publish(&self, place: usize, emit: &mut Emit) {
        let TimeBar { start, tally, complete, revision } = self.closed[place];
        let close_time = start + self.rule.interval;
        let header = Header { complete: complete.into(), ..emit.header(When::exactly(close_time)) };
        let row = Bar { open_time: start, close_time, revision, ..tally.row(header) };
        if place + 1 == self.closed.len() { emit.row(self.table, &row) } else { emit.past_row(self.table, &row) }
    }

    #[cold]
    fn late(&mut self, start: i64, print: &Print, emit: &mut Emit) {
        let now = emit.clock.max(self.frontier.unwrap_or(0));
        let late_by = now - (start + self.rule.interval);
        if self.rule.drop_late || start < self.known_from || late_by > self.rule.lateness {
            let seconds = late_by as f64 / 1e9;
            return emit.report(
                EventKind::Late,
                1,
                format_args!("a trade came {seconds:.3} s after its time bar's end"),
            );
        }
        let place = match self.closed.binary_search_by_key(&start, |bar| bar.start) {
            Ok(place) => {
                self.closed[place].revision += 1;
                place
            }
            Err(place) => {
                self.closed.insert(place, self.new_bar(start, print.price));
                place
            }
        };
        self.closed[place].tally.insert(print);
        self.publish(place, emit);
    }

    pub fn lost(&mut self, from: i64, to: i64, emit: &mut Emit) {
        self.doubtful_until = self.doubtful_until.max(to);
        if let Some(bar) = &mut self.open {
            bar.complete = false;
        }
        for place in self.closed.partition_point(|bar| bar.start + self.rule.interval <= from)..self.closed.len() {
            let bar = &mut self.closed[place];
            if bar.complete && (self.known_from..=to).contains(&bar.start) {
                (bar.complete, bar.revision) = (false, bar.revision + 1);
                self.publish(place, emit);
            }
        }
    }

    pub fn disconnected(&mut self) {
        self.disconnected = true;
    }

    pub fn abandon(&mut self, emit: &mut Emit) {
        let last_traded = self.closed.iter().rfind(|bar| bar.tally.trades > 0).or(self.closed.front());
        if let (None, Some(last), Some(frontier)) = (self.open, last_traded, self.frontier) {
            self.lost(last.start, frontier, emit);
        }
    }

    pub fn restarted(&mut self) {
        (self.disconnected, self.has_restarted) = (true, true);
        self.open.iter_mut().for_each(|bar| bar.complete = false);
    }

    /// Takes `bar` for published, and all before it.
    pub fn skip_past(&mut self, bar: &Bar) {
        // Under an earlier rule it may have had another length.
        let end = self.start_of(bar.close_time + self.rule.interval - 1);
        if self.frontier < Some(end) {
            self.closed.push_back(self.new_bar(end - self.rule.interval, bar.close));
            (self.open, self.frontier) = (None, Some(end));
        }
        self.seal();
    }

    /// No bar that has been published will be revised.
    pub fn seal(&mut self) {
        (self.known_from, self.was_flushed) = (self.frontier.unwrap_or(0), false);
    }

    pub fn on_time(&mut self, emit: &mut Emit) {
        let limit = self.start_of(emit.clock - self.rule.grace - self.held);
        if self.pending().is_some_and(|start| start < limit) {
            self.close_before(limit, emit);
        }
        if let Some(start) = self.pending() {
            emit.wake_at(self.closing_time(start));
        }
    }

    /// The start of the next interval that will have a row.
    fn pending(&self) -> Option<i64> {
        self.frontier.filter(|_| self.open.is_some() || self.rule.fill)
    }

    pub fn flush(&mut self, emit: &mut Emit) {
        if let Some(bar) = self.open.take() {
            self.close(TimeBar { complete: false, ..bar }, emit);
            self.was_flushed = true;
        }
    }
}
