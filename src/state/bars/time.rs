//! Bars on the venue's clock, with revisions for late trades.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Bar, Header};

use super::Print;
use super::tally::Tally;
use crate::market::EventKind;
use crate::state::TableId;
use crate::state::emit::{Emit, When};
use crate::state::progress::{Patience, Progress, align};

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

impl TimeRule {
    pub fn new(interval: i64, fill: bool, Patience { grace, lateness, drop_late }: Patience) -> Self {
        Self { interval, grace, lateness, fill, drop_late }
    }

    pub fn patience(&self) -> Patience {
        Patience { grace: self.grace, lateness: self.lateness, drop_late: self.drop_late }
    }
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
    open: Option<TimeBar>,
    /// The bars that can still be revised, in order. The last one always stays.
    closed: VecDeque<TimeBar>,
    /// The last of `closed` was flushed before its end, so a trade in its interval opens it again.
    was_flushed: bool,
    /// It has no frontier before the first trade.
    #[serde(flatten)]
    progress: Progress,
}

impl TimeBars {
    pub fn new(table: TableId, rule: TimeRule) -> Self {
        let closed = VecDeque::with_capacity((rule.lateness / rule.interval + 3).min(64) as usize);
        Self { table, rule, open: None, closed, was_flushed: false, progress: Progress::default() }
    }

    #[inline(always)]
    pub fn trade(&mut self, print: &Print, held: i64, emit: &mut Emit) {
        match &mut self.open {
            Some(bar) if (bar.start..bar.start + self.rule.interval).contains(&print.time) => bar.tally.insert(print),
            _ => self.trade_in_another_interval(print, held, emit),
        }
        self.progress.disconnected = false;
    }

    /// The times at which a trade would be the open bar's last, and change nothing else.
    #[inline]
    pub fn room(&self) -> Range<i64> {
        let open = self.open.as_ref().filter(|_| !self.progress.disconnected);
        open.map_or(0..0, |bar| bar.tally.last_time..bar.start + self.rule.interval)
    }

    /// Trades that are in order, and within its room.
    #[inline]
    pub fn append(&mut self, trades: &Tally) {
        self.open.iter_mut().for_each(|bar| bar.tally.append(trades));
    }

    pub fn recovered(&mut self, print: &Print, emit: &mut Emit) {
        let disconnected = self.progress.disconnected;
        self.trade(print, self.progress.held, emit);
        self.progress.disconnected = disconnected;
    }

    #[inline(never)]
    fn trade_in_another_interval(&mut self, print: &Print, held: i64, emit: &mut Emit) {
        let start = self.start_of(print.time);
        self.progress.arrive(print.time);
        self.progress.held = held;
        let was_flushed = std::mem::take(&mut self.was_flushed);
        let reopened = self.closed.pop_back_if(|last| was_flushed && last.start == start);
        match self.progress.frontier {
            None => self.progress.doubt(print.time),
            Some(_) if reopened.is_some() => {}
            Some(frontier) if start < frontier => return self.late(start, print, emit),
            Some(_) => self.close_before(start, emit),
        }
        let mut bar =
            reopened.map_or(self.new_bar(start, print.price), |bar| TimeBar { revision: bar.revision + 1, ..bar });
        bar.tally.insert(print);
        (self.open, self.progress.frontier, self.progress.has_restarted) = (Some(bar), Some(start), false);
        emit.close_bar_at(self.closing_time(start));
    }

    fn start_of(&self, time: i64) -> i64 {
        align(time, self.rule.interval)
    }

    fn closing_time(&self, start: i64) -> i64 {
        self.progress.closing_time(&self.rule.patience(), start + self.rule.interval)
    }

    fn new_bar(&self, start: i64, price: f64) -> TimeBar {
        TimeBar { start, tally: Tally::flat(price, start), complete: self.progress.is_sound_from(start), revision: 0 }
    }

    /// Closes every interval that starts before `limit`.
    fn close_before(&mut self, limit: i64, emit: &mut Emit) {
        if let Some(bar) = self.open.take() {
            self.close(bar, emit);
        }
        let Some(last) = self.closed.back().filter(|_| self.rule.fill) else { return };
        let (price, mut from, interval) = (last.tally.close, last.start + self.rule.interval, self.rule.interval);
        // An outage can last for days, and ends for every instrument at once.
        let most = if self.progress.has_restarted { self.rule.lateness / interval + 1 } else { MAX_FILLED_AT_ONCE };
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
        bar.complete &= !self.progress.disconnected;
        self.was_flushed = false;
        let (patience, interval) = (self.rule.patience(), self.rule.interval);
        while self.closed.pop_front_if(|oldest| self.progress.can_forget(&patience, oldest.start + interval)).is_some()
        {
        }
        self.closed.push_back(bar);
        self.progress.frontier = Some(bar.start + interval);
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
        if let Some(seconds) =
            self.progress.refusal(&self.rule.patience(), start, start + self.rule.interval, emit.clock)
        {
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
        self.progress.doubt(to);
        if let Some(bar) = &mut self.open {
            bar.complete = false;
        }
        for place in self.closed.partition_point(|bar| bar.start + self.rule.interval <= from)..self.closed.len() {
            let bar = &mut self.closed[place];
            if bar.complete && (self.progress.known_from..=to).contains(&bar.start) {
                (bar.complete, bar.revision) = (false, bar.revision + 1);
                self.publish(place, emit);
            }
        }
    }

    pub fn disconnected(&mut self) {
        self.progress.disconnected = true;
    }

    pub fn abandon(&mut self, emit: &mut Emit) {
        let last_traded = self.closed.iter().rfind(|bar| bar.tally.trades > 0).or(self.closed.front());
        if let (None, Some(last), Some(frontier)) = (self.open, last_traded, self.progress.frontier) {
            self.lost(last.start, frontier, emit);
        }
    }

    pub fn restarted(&mut self) {
        self.progress.restarted();
        self.open.iter_mut().for_each(|bar| bar.complete = false);
    }

    /// Takes `bar` for published, and all before it.
    pub fn skip_past(&mut self, bar: &Bar) {
        // Under an earlier rule it may have had another length.
        let end = self.start_of(bar.close_time + self.rule.interval - 1);
        if self.progress.frontier < Some(end) {
            self.closed.push_back(self.new_bar(end - self.rule.interval, bar.close));
            (self.open, self.progress.frontier) = (None, Some(end));
        }
        self.seal();
    }

    /// No bar that has been published will be revised.
    pub fn seal(&mut self) {
        (self.progress.known_from, self.was_flushed) = (self.progress.frontier.unwrap_or(0), false);
    }

    pub fn on_time(&mut self, emit: &mut Emit) {
        let limit = self.start_of(self.progress.due_until(&self.rule.patience(), emit.clock));
        if self.pending().is_some_and(|start| start < limit) {
            self.close_before(limit, emit);
        }
        emit.close_bar_at(self.deadline());
    }

    /// The venue time at which the next bar closes, unless a trade closes it sooner.
    #[inline]
    pub fn deadline(&self) -> i64 {
        self.pending().map_or(i64::MAX, |start| self.closing_time(start))
    }

    /// The start of the next interval that will have a row.
    fn pending(&self) -> Option<i64> {
        self.progress.frontier.filter(|_| self.open.is_some() || self.rule.fill)
    }

    pub fn flush(&mut self, emit: &mut Emit) {
        if let Some(bar) = self.open.take() {
            self.close(TimeBar { complete: false, ..bar }, emit);
            self.was_flushed = true;
        }
    }
}
