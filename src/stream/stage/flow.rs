//! One instrument's rows and notes on their way through a stream, and through those that read it.

use std::fmt;
use std::mem::take;

use tickwell_tables::rows::{Header, flags};

use super::backlog::Item;
use super::echoes::{Verdict, bounds};
use super::{GAP_BEFORE, Member, Pass, Runner};
use crate::market::{EventKind, Slot};
use crate::state::{FEED_EVENTS, Place, Reading, Rows, feed_event};
use crate::stream::Queries;
use crate::stream::note::{Note, Stretch};

pub struct Flow<'a> {
    pub queries: &'a Queries,
    pub runners: &'a mut [Runner],
    pub member: &'a mut Member,
    pub slot: Option<Slot>,
    pub out: &'a mut Rows,
    /// Of the instrument's feed.
    pub reading: Reading,
    /// The venue clock; or where that says nothing about the rows, the time of the last.
    pub clock: i64,
    /// The instrument's timers are to be looked at.
    pub wakes: bool,
}

impl<'a> Flow<'a> {
    pub fn new(pass: &'a mut Pass, runners: &'a mut [Runner], member: &'a mut Member, slot: Option<Slot>) -> Self {
        let (queries, reading) = (pass.queries, pass.readings[member.reading]);
        Self { queries, runners, member, slot, out: pass.out, reading, clock: reading.clock, wakes: false }
    }

    /// Gives the stream an item, or keeps it for later.
    pub fn offer(&mut self, stream: usize, item: Item) {
        let (runner, query) = (&mut self.runners[stream], &self.queries.all[stream]);
        if runner.is_behind {
            runner.backlog.push(query, self.member.id, item);
            runner.owed += 1;
        } else if query.parent.is_none() && (query.is_polled || self.reading.clock == Reading::NO_CLOCK) {
            self.take_by_own_time(stream, item, false);
        } else {
            self.take(stream, item);
        }
    }

    pub fn take(&mut self, stream: usize, item: Item) {
        let (runner, query, series) =
            (&mut self.runners[stream], &self.queries.all[stream], &mut self.member.series[stream]);
        match item {
            Item::Row(row) => _ = runner.take(query, series, row, self.clock),
            Item::Note(note) => series.note(query, &mut runner.bench, note),
        }
        self.hand_on(stream);
    }

    /// For an item that is not new, so that the venue clock would close its window too soon. While its message
    /// `has_more`, nothing is published, so that the message makes one revision, as it would have then.
    pub fn take_by_own_time(&mut self, stream: usize, item: Item, has_more: bool) {
        let Item::Row(row) = item else { return self.take(stream, item) };
        if Header::of(row).reserved == GAP_BEFORE {
            self.take(stream, Item::Note(Note::Restarted));
        }
        let clock = std::mem::replace(&mut self.clock, Header::of(row).event_time);
        self.take(stream, item);
        if !has_more {
            self.on_time(stream);
        }
        self.clock = clock;
    }

    /// Closes what is due in the stream and in those that read it, and gives the venue time at which more will be.
    pub fn on_time(&mut self, stream: usize) -> i64 {
        let (query, bench) = (&self.queries.all[stream], &mut self.runners[stream].bench);
        let Member { series, held, is_polled, .. } = self.member;
        let mut deadline = series[stream].on_time(query, bench, self.clock, *held, *is_polled);
        self.hand_on(stream);
        for &reader in self.queries.readers(query.output) {
            if !self.runners[reader].is_behind {
                deadline = deadline.min(self.on_time(reader));
            }
        }
        deadline
    }

    /// Clears the stream's bench.
    pub fn hand_on(&mut self, stream: usize) {
        let (query, bench) = (&self.queries.all[stream], &mut self.runners[stream].bench);
        self.wakes |= take(&mut bench.harvest.wakes);
        if bench.harvest.is_empty() {
            return;
        }
        let (mut rows, mut notes) = (take(&mut bench.harvest.rows), take(&mut bench.harvest.notes));
        let (late, hides_revision) = (bench.harvest.late.take(), take(&mut bench.harvest.hides_revision));
        if let Some(seconds) = late {
            self.report(stream, EventKind::Late, 1, format_args!("left out a row that came {seconds:.3} s late"));
        }
        if hides_revision {
            self.report(stream, EventKind::Late, 1, format_args!("left out a revision of a row of its input"));
        }
        let end = notes.pop_if(|note| matches!(note, Note::End));
        notes.drain(..).for_each(|note| self.pass_on(stream, note));
        rows.chunks_exact_mut(query.select.schema.row_words).for_each(|row| self.publish(stream, row));
        end.into_iter().for_each(|note| self.pass_on(stream, note));
        rows.clear();
        let bench = &mut self.runners[stream].bench;
        (bench.harvest.rows, bench.harvest.notes) = (rows, notes);
    }

    fn pass_on(&mut self, stream: usize, note: Note) {
        let readers = self.queries.readers(self.queries.all[stream].output);
        readers.iter().for_each(|&reader| self.offer(reader, Item::Note(note)));
    }

    fn publish(&mut self, stream: usize, row: &mut [u64]) {
        let (query, header) = (&self.queries.all[stream], Header::of_mut(row));
        let flags = header.flags | if query.select.grouping.is_some() { self.reading.flags } else { 0 };
        *header = Header { flags, valid: header.valid, complete: header.complete, ..self.header(header.event_time) };
        let last_word = row[row.len() - 1];
        match self.member.series[stream].echoes.judge(query, row) {
            Verdict::New { is_latest, revises_killed } => {
                self.out.push(Place { table: query.output, slot: self.slot, is_latest }, row, &[]);
                self.runners[stream].rows_out += 1;
                if !revises_killed {
                    // Its readers began with this query, and have seen no revision of an earlier one's.
                    row[row.len() - 1] = last_word;
                }
                self.queries.readers(query.output).iter().for_each(|&reader| self.offer(reader, Item::Row(row)));
            }
            // Its readers have it from the table.
            Verdict::Repeat => {}
            // The gap at the start speaks for those of the rows that it takes again.
            Verdict::Unknown if self.runners[stream].is_behind => {}
            Verdict::Unknown => self.leave_out(stream, row, "a row that it may have published before it was killed"),
            Verdict::Overlap => {
                self.leave_out(stream, row, "a window that shares rows with one from before it was killed")
            }
        }
    }

    #[cold]
    fn leave_out(&mut self, stream: usize, row: &[u64], what: &str) {
        self.report(stream, EventKind::Gap, 0, format_args!("left out {what}"));
        let time = Header::of(row).event_time;
        let start = if self.queries.all[stream].select.grouping.is_some() { bounds(row)[0] } else { time };
        self.pass_on(stream, Note::Lost(Stretch::of_row(start, time)));
    }

    /// Rows bear the message with which they became known, also when the stream is catching up.
    fn header(&self, event_time: i64) -> Header {
        let Reading { recv_time, event_id, .. } = self.reading;
        Header { instrument: self.member.id, event_time, recv_time, event_id, ..Header::default() }
    }

    #[cold]
    pub fn report(&mut self, stream: usize, kind: EventKind, count: u64, detail: fmt::Arguments) {
        let Reading { clock, recv_time, flags, .. } = self.reading;
        let time = if clock == Reading::NO_CLOCK { recv_time } else { clock };
        let header = Header { flags: flags | flags::TIME_ESTIMATED, ..self.header(time) };
        let venue = if self.slot.is_some() { &self.member.venue } else { "stream" };
        let detail = format_args!("the stream {} {detail}", self.queries.all[stream].name);
        let event = feed_event(header, venue, kind, count, detail);
        let place = Place { table: FEED_EVENTS, slot: self.slot, is_latest: self.slot.is_some() };
        self.out.push(place, bytemuck::cast_slice(&[event]), &[]);
        if kind != EventKind::Notice {
            self.runners[stream].last_error = Some(event.detail);
        }
    }
}
