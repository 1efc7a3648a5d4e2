//! All the streams of one shard at work.

mod backlog;
mod catch_up;
mod change;
mod echoes;
mod flow;
mod order;
mod series;
mod timers;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tickwell_tables::Text;
use tickwell_tables::rows::Header;

use super::note::{Note, Stretch};
use super::{Queries, Query};
use crate::market::Slot;
use crate::state::{Place, Reading, Rows, Signal, Signals};
use crate::venue::POLLED;
use backlog::{Backlog, Item};
use flow::Flow;
pub use order::Order;
use series::{Bench, Series};
use timers::Timers;

#[derive(Default, Serialize, Deserialize)]
pub struct Streams {
    /// As in the plan.
    runners: Vec<Runner>,
    /// By seat. The first has the rows that are about no instrument, and the slots follow.
    members: Vec<Member>,
    /// By instrument id.
    seats: HashMap<u64, usize>,
    /// Made ahead of time for instruments that are about to be added, by id.
    prepared: HashMap<u64, Member>,
    /// For each of a message's readings: the members' deadlines on that clock, by seat.
    timers: Vec<Timers>,
    /// Some runner may be.
    is_behind: bool,
    #[serde(skip)]
    row: Vec<u64>,
}

/// What is kept of one stream, whatever the instrument.
#[derive(Serialize, Deserialize)]
struct Runner {
    name: String,
    key: String,
    /// It goes on from no stream of the plan or the run before.
    is_new: bool,
    /// In the run before, it had another query.
    #[serde(skip)]
    is_changed: bool,
    is_paused: bool,
    /// It waits for its history, which ends before this event id.
    held_from: Option<u64>,
    /// Its input goes to the backlog.
    is_behind: bool,
    backlog: Backlog,
    /// How many items this message has added to that.
    owed: usize,
    bench: Bench,
    watermark: i64,
    rows_in: u64,
    rows_out: u64,
    /// Those that it has reported.
    rows_missed: u64,
    #[serde(skip)]
    last_error: Option<Text<216>>,
}

/// What is kept of one instrument.
#[derive(Clone, Serialize, Deserialize)]
struct Member {
    id: u64,
    venue: String,
    /// Its feed's place among the readings.
    reading: usize,
    /// For how long its venue may hold trades back.
    held: i64,
    /// Its rows come in order, and no clock closes their windows.
    #[serde(default)]
    is_polled: bool,
    is_removed: bool,
    /// It goes on after a restart or a removal, of which its streams have yet to be told.
    is_back: bool,
    /// By stream.
    series: Vec<Series>,
}

/// One stream on one shard, for the monitoring. Counts are since the start of the run.
pub struct Report<'a> {
    pub name: &'a str,
    pub condition: Condition,
    /// The highest `event_time` that it has taken, or 0.
    pub watermark: i64,
    pub rows_in: u64,
    pub rows_out: u64,
    pub rows_waiting: u64,
    /// Rows that it will never get.
    pub rows_missed: u64,
    pub last_error: Option<&'a Text<216>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Running,
    Paused,
    CatchingUp,
}

/// In the header of a row of history. No published row has it.
const GAP_BEFORE: u16 = 1;

/// Says in a row of history that some of its instrument's may be missing before it.
pub fn mark_gap_before(row: &mut [u64]) {
    Header::of_mut(row).reserved = GAP_BEFORE;
}

/// A deadline that has passed on any venue clock.
const AT_ONCE: i64 = 0;

/// A message, as the stage sees it.
struct Pass<'a> {
    queries: &'a Queries,
    readings: &'a [Reading],
    out: &'a mut Rows,
}

#[inline]
fn seat_of(slot: Option<Slot>) -> usize {
    slot.map_or(0, |slot| slot as usize + 1)
}

impl Runner {
    #[inline(always)]
    fn count(&mut self, row: &[u64]) {
        (self.rows_in, self.watermark) = (self.rows_in + 1, self.watermark.max(Header::of(row).event_time));
    }

    #[inline(always)]
    fn take(&mut self, query: &Query, series: &mut Series, row: &[u64], clock: i64) -> bool {
        self.count(row);
        series.take(query, &mut self.bench, row, clock)
    }
}

impl Streams {
    /// Most messages are one usual row, with no timer due. Does all that the stage has to do for such a one, if only
    /// streams want it, and says so.
    #[inline(always)]
    pub fn take_shortcut(&mut self, queries: &Queries, rows: &Rows, out: &mut Rows) -> bool {
        let Some((place, row)) = rows.only() else { return false };
        let (Some(direct), Some(slot)) = (queries.shortcut(place.table), place.slot) else { return false };
        if !self.is_calm(&rows.signals)
            || !self.members[seat_of(Some(slot))].series[direct.stream].take_directly(direct, row)
        {
            return false;
        }
        self.runners[direct.stream].count(row);
        if !direct.is_last {
            self.serve_the_others(queries, rows, out);
        }
        true
    }

    /// No timer is due, every feed has a clock, and there is nothing to catch up on.
    #[inline(always)]
    fn is_calm(&self, signals: &Signals) -> bool {
        // As an unsigned number, no clock is later than any deadline.
        let is_early = |(reading, timers): (&Reading, &Timers)| (reading.clock as u64) < timers.earliest() as u64;
        let readings = signals.readings();
        !self.is_behind
            && signals.is_empty()
            && readings.len() == self.timers.len()
            && readings.iter().zip(&self.timers).all(is_early)
    }

    #[inline(never)]
    fn serve_the_others(&mut self, queries: &Queries, rows: &Rows, out: &mut Rows) {
        let (pass, (place, row)) = (&mut Pass { queries, readings: rows.signals.readings(), out }, rows.at(0));
        self.take(pass, &queries.readers(place.table)[1..], place, row);
        self.run_timers(pass);
    }

    /// `rows` are the state's. `out` has the features' rows, and gets those of the streams.
    #[inline(never)]
    pub fn apply(&mut self, queries: &Queries, rows: &Rows, out: &mut Rows) {
        let (readings, features_end) = (rows.signals.readings(), out.end());
        if readings.is_empty() {
            return;
        }
        if self.timers.len() != readings.len() {
            self.begin(queries);
            self.timers.resize(readings.len(), Timers::default());
        }
        let pass = &mut Pass { queries, readings, out };
        if !rows.signals.is_empty() {
            rows.signals.iter().for_each(|signal| self.before_rows(pass, signal));
        }
        for (_, place, row) in rows.iter() {
            self.take(pass, queries.readers(place.table), place, row);
        }
        if features_end > 0 {
            self.take_features(pass, features_end);
        }
        if self.is_behind || !rows.signals.is_empty() {
            return self.after_rows(pass, rows);
        }
        self.run_timers(pass);
    }

    #[inline(always)]
    fn take(&mut self, pass: &mut Pass, readers: &[usize], place: Place, row: &[u64]) {
        let seat = seat_of(place.slot);
        for &stream in readers {
            let (runner, query, member) =
                (&mut self.runners[stream], &pass.queries.all[stream], &mut self.members[seat]);
            let (clock, series) = (pass.readings[member.reading].clock, &mut member.series[stream]);
            if runner.is_behind | query.is_polled | (clock == Reading::NO_CLOCK) {
                self.with(pass, seat, |flow| flow.offer(stream, Item::Row(row)));
            } else if let Some(direct) = pass.queries.direct(stream)
                && series.take_directly(direct, row)
            {
                runner.count(row);
            } else if runner.take(query, series, row, clock) {
                self.with(pass, seat, |flow| flow.hand_on(stream));
            }
        }
    }

    #[inline(never)]
    fn take_features(&mut self, pass: &mut Pass, end: usize) {
        let (mut offset, mut copy) = (0, std::mem::take(&mut self.row));
        while offset < end {
            let (place, row) = pass.out.at(offset);
            offset += 1 + row.len();
            if let readers @ [_, ..] = pass.queries.readers(place.table) {
                row.clone_into(&mut copy);
                self.take(pass, readers, place, &copy);
            }
        }
        self.row = copy;
    }

    #[inline(never)]
    fn with<T>(&mut self, pass: &mut Pass, seat: usize, work: impl FnOnce(&mut Flow) -> T) -> T {
        let (member, slot) = (&mut self.members[seat], seat.checked_sub(1).map(|slot| slot as Slot));
        let timers = &mut self.timers[member.reading];
        let mut flow = Flow::new(pass, &mut self.runners, member, slot);
        let result = work(&mut flow);
        if flow.wakes {
            timers.set(seat, AT_ONCE);
        }
        result
    }

    /// Gives a note to the streams that read no other, or only to those of them whose rows come of trades.
    fn tell(&mut self, pass: &mut Pass, seat: usize, note: Note) {
        let is_of_trades = matches!(note, Note::Lost(..) | Note::Disconnected);
        for (stream, _) in pass.queries.roots().filter(|(_, query)| query.follows_trades || !is_of_trades) {
            self.with(pass, seat, |flow| flow.offer(stream, Item::Note(note)));
        }
    }

    #[cold]
    fn before_rows(&mut self, pass: &mut Pass, signal: Signal) {
        match signal {
            Signal::Source { slot, venue, held } => {
                let seat = seat_of(Some(slot));
                let member = &mut self.members[seat];
                self.timers[member.reading].set(seat, i64::MAX);
                let reading = pass.readings.iter().position(|it| Some(it.venue) == venue.map(u32::from));
                (member.reading, member.held, member.is_polled) = (reading.unwrap_or(0), held, venue == Some(POLLED));
                self.timers[member.reading].set(seat, AT_ONCE);
                if std::mem::take(&mut member.is_back) {
                    self.tell(pass, seat, Note::Restarted);
                }
            }
            Signal::Lost { slot, from, to } => {
                self.tell(pass, seat_of(Some(slot)), Note::Lost(Stretch { from, to, length: 0 }))
            }
            Signal::Order(payload) => self.obey(pass, payload),
            Signal::Disconnected(_) | Signal::End => {}
        }
    }

    #[cold]
    fn after_rows(&mut self, pass: &mut Pass, rows: &Rows) {
        let mut is_end = false;
        for signal in rows.signals.iter() {
            match signal {
                Signal::Disconnected(slot) => self.tell(pass, seat_of(Some(slot)), Note::Disconnected),
                signal => is_end |= matches!(signal, Signal::End),
            }
        }
        if self.is_behind {
            self.catch_up(pass, rows.is_empty(), is_end);
        }
        self.run_timers(pass);
        if is_end {
            self.report_waiting(pass);
            (0..self.members.len()).for_each(|seat| self.tell(pass, seat, Note::End));
        }
    }

    #[inline(always)]
    fn run_timers(&mut self, pass: &mut Pass) {
        for (place, reading) in pass.readings.iter().enumerate() {
            while self.timers[place].earliest() <= reading.clock {
                let seat = self.timers[place].first_due(reading.clock);
                let deadline = self.with(pass, seat, |flow| {
                    let mut deadline = i64::MAX;
                    for (stream, _) in flow.queries.roots().filter(|(_, query)| !query.is_polled) {
                        if !flow.runners[stream].is_behind {
                            deadline = deadline.min(flow.on_time(stream));
                        }
                    }
                    deadline
                });
                self.timers[place].set(seat, deadline);
            }
        }
    }

    /// For each of a message's readings, the venue time at which something is next due.
    #[inline]
    pub fn deadlines(&self) -> impl Iterator<Item = i64> {
        self.timers.iter().map(Timers::earliest)
    }

    pub fn reports(&self) -> impl Iterator<Item = Report<'_>> {
        self.runners.iter().map(|runner| Report {
            name: &runner.name,
            condition: match (runner.is_paused, runner.is_behind) {
                (true, _) => Condition::Paused,
                (false, true) => Condition::CatchingUp,
                (false, false) => Condition::Running,
            },
            watermark: runner.watermark,
            rows_in: runner.rows_in,
            rows_out: runner.rows_out,
            rows_waiting: runner.backlog.rows,
            rows_missed: runner.rows_missed + runner.backlog.missed.map_or(0, |missed| missed.rows),
            last_error: runner.last_error.as_ref(),
        })
    }
}
