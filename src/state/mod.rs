//! The state stage: decoded messages in; books, quotes, trades and bars out. It does no I/O and reads no clock.

pub mod bars;
mod book;
mod clock;
mod emit;
mod feed;
mod instrument;
mod output;
mod quotes;
mod trades;

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{Header, flags};

use crate::market::{Channel, Envelope, Event, EventKind, MINUTE, Message, Request, SECOND, Slot};
use bars::BarTable;
pub use book::BookRules;
use book::{Delta, Snapshot};
use emit::Emit;
use feed::Feed;
use instrument::Instrument;
pub use output::{Place, Rows, TableId};
use quotes::QuoteUpdate;

// The tables that every plan begins with.
pub const INSTRUMENTS: TableId = 0;
pub const INSTRUMENT_STATUS: TableId = 1;
pub const FEED_EVENTS: TableId = 2;
pub const QUOTES: TableId = 3;
pub const BOOKS: TableId = 4;
pub const TRADES: TableId = 5;

/// A lower update id is taken for a repeat only if it is less than this much newer. Beyond it, one of the ids is wrong.
const REORDER_LIMIT: i64 = 5 * SECOND;

/// How far ahead of a venue clock that lags, or has no sample yet, a message without a time may be.
const UNTIMED_LEAD: i64 = 5 * MINUTE;

#[derive(Clone, Debug)]
pub struct Rules {
    /// By [`Envelope::venue`].
    pub venues: Vec<VenueRules>,
    pub book: BookRules,
    pub bars: Vec<BarTable>,
}

#[derive(Clone, Debug)]
pub struct VenueRules {
    pub name: &'static str,
    pub max_lag: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// By [`Envelope::venue`], from the first message of each.
    feeds: Vec<Option<Feed>>,
    /// By slot.
    instruments: Vec<Instrument>,
}

/// One message's work on one feed.
struct Turn<'a> {
    feed: &'a mut Feed,
    venue: u8,
    instruments: &'a mut Vec<Instrument>,
    rules: &'a Rules,
    emit: Emit<'a>,
}

impl State {
    /// Replaces `rows` with the rows of `message`, and adds to `requests`.
    pub fn apply(&mut self, rules: &Rules, message: &Message, rows: &mut Rows, requests: &mut Vec<Request>) {
        rows.clear();
        let (envelope, own) = (&message.envelope, usize::from(message.envelope.venue));
        if !message.events.is_empty() || envelope.send_time.is_some() {
            self.feeds.resize_with(self.feeds.len().max(own + 1), || None);
            self.feeds[own].get_or_insert_default();
            if let Some(mut turn) = self.turn(own, rules, envelope, rows, requests) {
                turn.take(message);
            }
        }
        let ending = matches!(message.events.last(), Some(Event::End));
        for venue in 0..self.feeds.len() {
            let is_due = |feed: &mut Feed| ending || feed.clock.read(envelope.recv_time) >= feed.deadline;
            if self.feeds[venue].as_mut().is_some_and(is_due)
                && let Some(mut turn) = self.turn(venue, rules, envelope, rows, requests)
            {
                turn.run_timers(ending);
            }
        }
    }

    #[inline(always)]
    fn turn<'a>(
        &'a mut self,
        venue: usize,
        rules: &'a Rules,
        envelope: &Envelope,
        rows: &'a mut Rows,
        requests: &'a mut Vec<Request>,
    ) -> Option<Turn<'a>> {
        let feed = self.feeds[venue].as_mut()?;
        let flags = if feed.is_lagging() { flags::LAGGING } else { 0 };
        let emit = Emit {
            rows,
            requests,
            venue: rules.venues[venue].name,
            clock: feed.clock.read(envelope.recv_time),
            deadline: i64::MAX,
            common: Header { recv_time: envelope.recv_time, event_id: envelope.event_id, flags, ..Header::default() },
            slot: None,
            decimals: [0; 2],
        };
        Some(Turn { feed, venue: venue as u8, instruments: &mut self.instruments, rules, emit })
    }
}

impl Turn<'_> {
    #[inline(always)]
    fn take(&mut self, message: &Message) {
        let believable = message.envelope.send_time.is_none_or(|send_time| self.observe(&message.envelope, send_time));
        for event in &message.events {
            if believable { self.event(event, message) } else { self.disbelieve(event, message) }
        }
        self.feed.deadline = self.feed.deadline.min(self.emit.deadline);
    }

    #[inline(always)]
    fn observe(&mut self, envelope: &Envelope, send_time: i64) -> bool {
        if !self.feed.clock.has_sample() {
            // Deadlines so far were set by the local clock.
            self.feed.deadline = i64::MIN;
        }
        let Ok(lag) = self.feed.clock.observe(envelope.recv_time, send_time) else { return false };
        self.emit.clock = self.feed.clock.read(envelope.recv_time);
        let lagging = lag > self.rules.venues[usize::from(self.venue)].max_lag;
        if lagging || self.feed.is_lagging() {
            self.feed.set_lagging(envelope.connection, lagging.then_some(self.emit.clock));
            self.follow_lag();
        }
        true
    }

    /// Tells every instrument of the feed if it has begun or ceased to lag.
    #[cold]
    fn follow_lag(&mut self) {
        if self.feed.is_lagging() != self.emit.common.has(flags::LAGGING) {
            self.emit.common.flags ^= flags::LAGGING;
            let (kind, change) = match self.feed.is_lagging() {
                true => (EventKind::Stale, "more than `max_lag` behind the venue"),
                false => (EventKind::Notice, "no longer lagging"),
            };
            self.emit.report(kind, 1, format_args!("the feed is {change}"));
            self.with_each(|_, _| {});
        }
    }

    #[inline(always)]
    fn event(&mut self, event: &Event, message: &Message) {
        let (Envelope { connection, recv_time, .. }, rules) = (message.envelope, &self.rules.book);
        match *event {
            Event::Quote { slot, time, update_id, top } => {
                // Before its first sample the venue clock is the local one, which may be far behind.
                let lead = if time.is_some() || self.feed.clock.has_sample() { 0 } else { UNTIMED_LEAD };
                self.with(slot, |instrument, emit| {
                    let when = emit.when(time);
                    instrument.carried_by(Channel::Quotes, connection);
                    instrument
                        .quote(&QuoteUpdate { top, update_id, when, as_of: when.time + lead, complete: true }, emit);
                });
            }
            Event::Trade(slot, ref trade) => self.with(slot, |instrument, emit| {
                instrument.carried_by(Channel::Trades { aggregated: trade.flags & flags::AGGREGATED != 0 }, connection);
                instrument.trade(trade, emit);
            }),
            Event::Delta { slot, ref update, sequence } => self.with(slot, |instrument, emit| {
                let (sides, when) = (message.sides(update), emit.when(update.time));
                instrument.carried_by(Channel::Depth, connection);
                instrument.delta(&Delta { sides, sequence, time: when.time, recv_time }, when, rules, emit);
            }),
            _ => self.rare_event(event, message),
        }
    }

    #[inline(never)]
    fn rare_event(&mut self, event: &Event, message: &Message) {
        let (connection, rules) = (message.envelope.connection, &self.rules.book);
        match *event {
            Event::Snapshot { slot, ref update, update_id, depth_limit } => self.with(slot, |instrument, emit| {
                let as_of = update.time.unwrap_or(emit.clock + UNTIMED_LEAD);
                let snapshot = Snapshot { sides: message.sides(update), update_id, depth_limit, as_of };
                instrument.snapshot(&snapshot, emit.when(update.time), rules, emit);
            }),
            Event::Added(ref name) => self.instruments.push(Instrument::new(name, self.venue, self.rules)),
            Event::Listed(slot, ref listing) => self.with(slot, |instrument, emit| instrument.listed(listing, emit)),
            Event::Subscribed(slot, channel) => {
                self.with(slot, |instrument, emit| instrument.subscribed(channel, connection, rules, emit));
            }
            Event::Closed => {
                self.with_each(|instrument, emit| instrument.closed(connection, rules, emit));
                self.feed.set_lagging(connection, None);
                self.follow_lag();
            }
            Event::DeltaUnreadable(slot) => {
                self.with(slot, |instrument, emit| instrument.delta_unreadable(rules, emit))
            }
            Event::SnapshotUnreadable(slot) => {
                self.with(slot, |instrument, emit| instrument.snapshot_unreadable(rules, emit));
            }
            Event::Skipped { ref name, count } => self.feed.skipped(name, count, &mut self.emit),
            Event::Notice(ref notice) => {
                let report = |emit: &mut Emit| emit.report(notice.kind, 1, format_args!("{}", notice.detail));
                match notice.slot {
                    Some(slot) => self.with(slot, |_, emit| report(emit)),
                    None => report(&mut self.emit),
                }
            }
            Event::Quote { .. } | Event::Trade(..) | Event::Delta { .. } | Event::End => {}
        }
    }

    /// Refuses the market data of a message whose send time cannot be right.
    #[cold]
    fn disbelieve(&mut self, event: &Event, message: &Message) {
        let (Event::Quote { slot, .. } | Event::Trade(slot, _) | Event::Delta { slot, .. }) = *event else {
            return self.rare_event(event, message);
        };
        let rules = &self.rules.book;
        self.with(slot, |instrument, emit| {
            emit.report(EventKind::Refused, 1, format_args!("the send time is over an hour ahead of the venue clock"));
            if matches!(event, Event::Delta { .. }) {
                instrument.delta_unreadable(rules, emit);
            }
        });
    }

    #[inline(never)]
    fn run_timers(&mut self, ending: bool) {
        let rules = &self.rules.book;
        self.feed.on_time(&mut self.emit);
        self.follow_lag();
        self.with_each(|instrument, emit| instrument.on_time(rules, emit));
        if ending {
            self.with_each(Instrument::end);
            self.feed.report_skips(&mut self.emit);
        }
        self.feed.deadline = self.emit.deadline;
    }

    /// Runs `work` with rows going to one instrument.
    #[inline(always)]
    fn with(&mut self, slot: Slot, work: impl FnOnce(&mut Instrument, &mut Emit)) {
        let (instrument, emit) = (&mut self.instruments[slot as usize], &mut self.emit);
        (emit.slot, emit.common.instrument, emit.decimals) = (Some(slot), instrument.id, [0; 2]);
        work(instrument, emit);
        instrument.settle(emit);
        (emit.slot, emit.common.instrument) = (None, 0);
    }

    fn with_each(&mut self, mut work: impl FnMut(&mut Instrument, &mut Emit)) {
        for slot in 0..self.instruments.len() {
            if self.instruments[slot].venue == self.venue {
                self.with(slot as Slot, &mut work);
            }
        }
    }
}
