//! Pausing, history, and working off a backlog. How much is done with each message depends only on the inputs, so a
//! replay catches up at the same pace.

use std::collections::BTreeMap;

use tickwell_tables::rows::Header;

use super::backlog::{Item, Missed};
use super::flow::Flow;
use super::{AT_ONCE, Order, Pass, Streams};
use crate::market::{EventKind, MAX_TIME};
use crate::stream::note::{Note, Stretch};

/// How many items a stream takes with a message, beyond those that the message has brought it.
const SLICE: usize = 8;

/// The same with a message that has no rows, such as a tick.
const IDLE_SLICE: usize = 256;

impl Streams {
    /// An order for a stream that the plan lacks does nothing, as a recording may be replayed under another configuration.
    pub(super) fn obey(&mut self, pass: &mut Pass, payload: &str) {
        let Some((order, names)) = Order::parse(payload) else { return };
        for name in names {
            if let Some(stream) = self.runners.iter().position(|runner| runner.name == name) {
                self.carry_out(pass, stream, &order);
            }
        }
    }

    fn carry_out(&mut self, pass: &mut Pass, stream: usize, order: &Order) {
        let runner = &mut self.runners[stream];
        match order {
            Order::Pause | Order::Resume => {
                let is_paused = matches!(order, Order::Pause);
                if std::mem::replace(&mut runner.is_paused, is_paused) != is_paused {
                    let change = if is_paused { "paused" } else { "resumed" };
                    self.with(pass, 0, |flow| flow.report(stream, EventKind::Notice, 1, format_args!("is {change}")));
                }
            }
            Order::Hold if runner.rows_in == 0 && runner.backlog.is_empty() => {
                runner.held_from = Some(pass.readings[0].event_id)
            }
            Order::Hold => {}
            Order::History(layout, rows) => {
                let held_from = runner.held_from.filter(|_| *layout == pass.queries.all[stream].layout).unwrap_or(0);
                for row in rows.chunks_exact(pass.queries.all[stream].select.input.words) {
                    let Header { instrument, event_id, event_time, .. } = *Header::of(row);
                    let is_past = event_id < held_from && (0..MAX_TIME).contains(&event_time);
                    if let Some(&seat) = self.seats.get(&instrument).filter(|_| is_past) {
                        self.with(pass, seat, |flow| flow.take_by_own_time(stream, Item::Row(row), false));
                    }
                }
            }
            Order::Release => runner.held_from = None,
        }
        let runner = &mut self.runners[stream];
        runner.is_behind |= runner.is_paused || runner.held_from.is_some();
        self.is_behind |= runner.is_behind;
    }

    /// At the end of input there is no hot path left to hold up.
    pub(super) fn catch_up(&mut self, pass: &mut Pass, is_idle: bool, is_end: bool) {
        for stream in 0..self.runners.len() {
            let runner = &mut self.runners[stream];
            let items = std::mem::take(&mut runner.owed) + if is_idle { IDLE_SLICE } else { SLICE };
            if runner.is_behind && !runner.is_paused && (runner.held_from.is_none() || is_end) {
                self.work_off(pass, stream, if is_end { usize::MAX } else { items });
            }
        }
        self.is_behind = self.runners.iter().any(|runner| runner.is_behind);
    }

    fn work_off(&mut self, pass: &mut Pass, stream: usize, items: usize) {
        if let Some(missed) = self.runners[stream].backlog.missed.take() {
            self.tell_of_missed(pass, stream, missed);
        }
        let mut entry = std::mem::take(&mut self.row);
        for _ in 0..items {
            let backlog = &mut self.runners[stream].backlog;
            // After a restart, an instrument gets its seat with the first input from its venue.
            let Some(id) = backlog.next_instrument().filter(|id| !self.prepared.contains_key(id)) else { break };
            let item = backlog.pop(&pass.queries.all[stream], &mut entry);
            let has_more = matches!(item, Item::Row(row) if backlog.goes_on_with(row));
            if let Some(&seat) = self.seats.get(&id) {
                self.with(pass, seat, |flow| flow.take_by_own_time(stream, item, has_more));
            }
        }
        self.row = entry;
        if self.runners[stream].backlog.is_empty() {
            self.runners[stream].is_behind = false;
            for (seat, member) in self.members.iter().enumerate() {
                self.timers[member.reading].set(seat, AT_ONCE);
            }
        }
    }

    fn tell_of_missed(&mut self, pass: &mut Pass, stream: usize, Missed { rows, times }: Missed) {
        self.runners[stream].rows_missed += rows;
        let count = if rows > 0 { &rows as &dyn std::fmt::Display } else { &"some" };
        let detail =
            format_args!("has missed {count} rows, which are no longer retained or waited for an earlier query");
        self.with(pass, 0, |flow| flow.report(stream, EventKind::Gap, rows, detail));
        let lost = times.map(|[from, to]| Note::Lost(Stretch { from, to, length: 0 }));
        let tell = |flow: &mut Flow| {
            lost.into_iter().chain([Note::Restarted]).for_each(|note| flow.take(stream, Item::Note(note)));
        };
        (0..self.members.len()).for_each(|seat| self.with(pass, seat, tell));
        // Those whose venues have yet to give an input. These notes bring no rows, so they need no slot.
        for member in BTreeMap::from_iter(&mut self.prepared).into_values() {
            tell(&mut Flow::new(pass, &mut self.runners, member, None));
        }
    }

    /// Says what the streams that are paused leave undone at the end of input.
    pub(super) fn report_waiting(&mut self, pass: &mut Pass) {
        for stream in 0..self.runners.len() {
            if let rows @ 1.. = self.runners[stream].backlog.rows {
                let detail = format_args!("has {rows} rows waiting, which only a restart from a recording takes up");
                self.with(pass, 0, |flow| flow.report(stream, EventKind::Notice, rows, detail));
            }
        }
    }
}
