//! Takes the streams from one plan, or one run, to the next. The new ones are made blank on a cold thread, and then swap
//! with the old whatever goes on.

use std::mem::swap;

use foldhash::HashSet;
use tickwell_tables::rows::Header;

use super::backlog::{Backlog, Item, Missed};
use super::series::{Bench, Series};
use super::{Member, Pass, Runner, Streams};
use crate::market::{EventKind, InstrumentName};
use crate::state::Rows;
use crate::stream::note::Note;
use crate::stream::{Queries, Query};

impl Runner {
    fn new(query: &Query) -> Self {
        Self {
            name: query.name.clone(),
            key: query.key.clone(),
            is_new: true,
            is_changed: false,
            is_paused: false,
            held_from: None,
            is_behind: false,
            backlog: Backlog::new(query),
            owed: 0,
            bench: Bench::new(query),
            watermark: 0,
            rows_in: 0,
            rows_out: 0,
            rows_missed: 0,
            last_error: None,
        }
    }

    /// The place of the one that it goes on from, and whether that had the same query.
    fn predecessor(&self, old: &[Self]) -> Option<(usize, bool)> {
        old.iter().position(|old| old.name == self.name).map(|place| (place, old[place].key == self.key))
    }

    fn can_read_backlog_of(&self, old: &Self) -> bool {
        self.key == old.key && self.backlog.width == old.backlog.width
    }

    fn inherit(&mut self, old: &mut Self) {
        (self.is_new, self.is_paused, self.is_behind) = (old.is_new, old.is_paused, old.is_behind);
        (self.watermark, self.rows_in, self.rows_out) = (old.watermark, old.rows_in, old.rows_out);
        (self.held_from, self.rows_missed, self.last_error) = (old.held_from, old.rows_missed, old.last_error);
        if self.can_read_backlog_of(old) {
            swap(&mut self.backlog, &mut old.backlog);
        } else {
            self.backlog.miss_of(&old.backlog, old.backlog.rows);
        }
    }
}

impl Member {
    fn new(queries: &Queries, id: u64, name: &InstrumentName) -> Self {
        let series = queries.all.iter().map(|query| Series::new(query, name)).collect();
        Self {
            id,
            venue: name.venue.clone(),
            reading: 0,
            held: 0,
            is_polled: false,
            is_removed: false,
            is_back: false,
            series,
        }
    }

    fn inherit(&mut self, old: &mut Self, predecessors: impl Iterator<Item = Option<(usize, bool)>>) {
        for (series, predecessor) in self.series.iter_mut().zip(predecessors) {
            match predecessor {
                Some((place, true)) => {
                    let tests = if self.is_removed { old.series[place].tests } else { series.tests };
                    swap(series, &mut old.series[place]);
                    series.tests = tests;
                }
                Some((place, false)) => series.echoes.follow(&old.series[place].echoes),
                None => {}
            }
        }
        self.is_back = !self.is_removed && (old.is_back || old.is_removed);
    }
}

impl Streams {
    /// As they are before any input.
    pub fn new<'a>(queries: &Queries, instruments: impl Iterator<Item = &'a InstrumentName>) -> Self {
        if queries.all.is_empty() {
            return Self::default();
        }
        let member = |name: &InstrumentName| (name.id(), Member::new(queries, name.id(), name));
        let mut streams = Self {
            runners: queries.all.iter().map(Runner::new).collect(),
            members: vec![Member::new(queries, 0, &InstrumentName { venue: String::new(), symbol: String::new() })],
            prepared: instruments.map(member).collect(),
            ..Self::default()
        };
        streams.members.reserve(streams.prepared.len());
        streams.seats.reserve(streams.prepared.len() + 1);
        streams.seats.insert(0, 0);
        streams
    }

    /// For a core that was given no plan to start on.
    #[cold]
    pub(super) fn begin(&mut self, queries: &Queries) {
        if self.runners.is_empty() {
            *self = Self::new(queries, std::iter::empty());
        }
    }

    /// Gives an instrument the seat of its slot, unless it has that already.
    pub fn meet(&mut self, queries: &Queries, slot: usize, id: u64, name: &InstrumentName) {
        self.begin(queries);
        if self.members.len() == slot + 1 {
            self.members.push(self.prepared.remove(&id).unwrap_or_else(|| Member::new(queries, id, name)));
            self.seats.insert(id, slot + 1);
        }
    }

    /// Adds to `out` the last rows of what `next` does away with. `rows` are those of the reload's message.
    pub fn retire(&mut self, queries: &Queries, next: &Self, rows: &Rows, out: &mut Rows) {
        let pass = &mut Pass { queries, readings: rows.signals.readings(), out };
        if pass.readings.is_empty() {
            return;
        }
        for stream in 0..self.runners.len() {
            let successor = self.runners[stream].predecessor(&next.runners);
            if let (None, rows @ 1..) = (successor, self.runners[stream].backlog.rows) {
                let detail = format_args!("was removed with {rows} rows waiting");
                self.with(pass, 0, |flow| flow.report(stream, EventKind::Gap, rows, detail));
            }
            if !matches!(successor, Some((_, true))) {
                for seat in 0..self.members.len() {
                    self.with(pass, seat, |flow| flow.take(stream, Item::Note(Note::End)));
                }
            }
        }
        for seat in 1..self.members.len() {
            if !self.members[seat].is_removed && !next.prepared.contains_key(&self.members[seat].id) {
                self.tell(pass, seat, Note::End);
            }
        }
    }

    /// Goes over to `next`, which is left with what is to be freed. `ids` are those of the instruments, by slot.
    pub fn adopt(&mut self, next: &mut Self, ids: impl Iterator<Item = u64>) {
        swap(self, next);
        let old = next;
        if self.runners.is_empty() {
            return;
        }
        for id in ids {
            let removed = || Member { id, is_removed: true, ..self.members[0].clone() };
            let member = self.prepared.remove(&id).unwrap_or_else(removed);
            self.seats.insert(id, self.members.len());
            self.members.push(member);
        }
        let predecessors = || self.runners.iter().map(|runner| runner.predecessor(&old.runners));
        for (member, former) in self.members.iter_mut().zip(&mut old.members) {
            member.inherit(former, predecessors());
            member.reading = former.reading;
            if member.is_removed {
                swap(&mut member.venue, &mut former.venue);
            }
        }
        for (id, member) in &mut self.prepared {
            old.prepared.get_mut(id).into_iter().for_each(|former| member.inherit(former, predecessors()));
        }
        for runner in &mut self.runners {
            if let Some((place, _)) = runner.predecessor(&old.runners) {
                runner.inherit(&mut old.runners[place]);
            }
        }
        swap(&mut self.timers, &mut old.timers);
        self.is_behind = self.runners.iter().any(|runner| runner.is_behind);
    }

    /// Makes the instruments `ids` go on from where they stand in `old`, the streams of an earlier run. No pause does.
    pub fn resume(&mut self, queries: &Queries, ids: &[u64], old: &mut Self) {
        for id in ids {
            let former = old.seats.get(id).map(|&seat| &mut old.members[seat]).or(old.prepared.get_mut(id));
            if let Some((member, former)) = self.prepared.get_mut(id).zip(former) {
                member.inherit(former, self.runners.iter().map(|runner| runner.predecessor(&old.runners)));
                member.is_back = true;
            }
        }
        let ids: HashSet<_> = ids.iter().collect();
        for (runner, query) in self.runners.iter_mut().zip(&queries.all).filter(|_| !ids.is_empty()) {
            let Some(former) = runner.predecessor(&old.runners).map(|(place, _)| &old.runners[place]) else { continue };
            (runner.is_new, runner.watermark) = (false, runner.watermark.max(former.watermark));
            runner.is_changed = runner.key != former.key;
            let (can_read, mut unread) = (runner.can_read_backlog_of(former), 0);
            former.backlog.for_each(query, |id, item| match item {
                _ if !ids.contains(&id) => {}
                // The end of the earlier run is none for a stream that had not come so far.
                Item::Note(Note::End) => {}
                _ if can_read => runner.backlog.push(query, id, item),
                Item::Row(_) => unread += 1,
                Item::Note(_) => {}
            });
            if unread > 0 {
                runner.backlog.miss_of(&former.backlog, unread);
            } else {
                former.backlog.missed.into_iter().for_each(|missed| runner.backlog.miss(missed));
            }
            runner.is_behind = !runner.backlog.is_empty() || runner.backlog.missed.is_some();
            self.is_behind |= runner.is_behind;
        }
    }

    /// Whether the stream goes on from none of an earlier run.
    pub fn is_new(&self, stream: usize) -> bool {
        self.runners[stream].is_new
    }

    /// Whether it had another query in that run.
    pub fn is_changed(&self, stream: usize) -> bool {
        self.runners[stream].is_changed
    }

    /// Before a run: the stream is to begin with a row that its input had in the run before.
    pub fn recall(&mut self, queries: &Queries, stream: usize, row: &[u64]) {
        let (id, runner) = (Header::of(row).instrument, &mut self.runners[stream]);
        if let Some(member) = self.prepared.get_mut(&id) {
            runner.backlog.push(&queries.all[stream], id, Item::Row(row));
            (member.is_back, runner.is_behind, self.is_behind) = (true, true, true);
        }
    }

    /// Before a run: a log no longer has all the rows that the stream had taken or made beyond what was resumed.
    pub fn lose(&mut self, stream: usize) {
        self.runners[stream].backlog.miss(Missed::default());
        (self.runners[stream].is_behind, self.is_behind) = (true, true);
    }

    /// Before a run: the run before had published this row of the stream beyond what was resumed.
    pub fn skip_past(&mut self, queries: &Queries, stream: usize, row: &[u64]) {
        if let Some(member) = self.prepared.get_mut(&Header::of(row).instrument) {
            member.series[stream].echoes.expect(&queries.all[stream], row);
        }
    }

    /// Before a run: it may have published others, which have left the log, up to an instrument's `latest`.
    pub fn skip_unknown(&mut self, stream: usize, latest: &Header) {
        if let Some(member) = self.prepared.get_mut(&latest.instrument) {
            member.series[stream].echoes.expect_unknown(latest.event_time);
        }
    }
}
