//! The state stage: decoded messages in; books, quotes, trades and bars out. It does no I/O and reads no clock.

pub mod bars;
mod book;
mod change;
mod channel;
mod clock;
mod emit;
mod feed;
mod groups;
mod instrument;
mod output;
mod perpetual;
mod polls;
pub mod progress;
mod quotes;
mod races;
mod signals;
mod skim;
mod trades;
mod turn;

use serde::{Deserialize, Serialize};
use tickwell_tables::Text;
use tickwell_tables::rows::{FeedEvent, Header};

use crate::market::{DAY, Envelope, Event, MILLISECOND, MINUTE, Message, POLL_VENUE, Request, SECOND, Slot};
use bars::BarTable;
pub use book::BookRules;
pub use change::Change;
use change::{Differences, Prepared};
pub use emit::{Emit, feed_event};
use feed::Feed;
use groups::Group;
pub use groups::GroupRule;
use instrument::Instrument;
pub use output::{Place, Rows, TableId};
pub use polls::{PollRules, PollTable};
pub use signals::{Reading, Signal, Signals};
pub use skim::Imported;
use turn::Turn;

// The tables that every plan begins with.
pub const INSTRUMENTS: TableId = 0;
pub const INSTRUMENT_STATUS: TableId = 1;
pub const FEED_EVENTS: TableId = 2;
pub const FEED_RACES: TableId = 3;
pub const QUOTES: TableId = 4;
pub const BOOKS: TableId = 5;
pub const TRADES: TableId = 6;

/// For how long a second connection may take to bring what the first has skipped.
const RACE_PATIENCE: i64 = 250 * MILLISECOND;

/// A lower update id is taken for a repeat only if it is less than this much newer. Beyond it, one of the ids is wrong.
const REORDER_LIMIT: i64 = 5 * SECOND;

/// A request is answered within this, or its connection is taken for dead.
const LONGEST_ANSWER: i64 = MINUTE;

/// How far ahead of a venue clock that lags, or has no sample yet, a message without a time may be.
const UNTIMED_LEAD: i64 = 5 * MINUTE;

#[derive(Clone, Debug)]
pub struct Rules {
    /// By [`Envelope::venue`].
    pub venues: Vec<VenueRules>,
    pub book: BookRules,
    pub bars: Vec<BarTable>,
    pub groups: Vec<GroupRule>,
    /// These two tables, if they are on.
    pub funding: Option<TableId>,
    pub liquidations: Option<TableId>,
    pub polls: PollRules,
    /// Streams need the clocks with every message.
    pub has_streams: bool,
}

#[derive(Clone, Debug)]
pub struct VenueRules {
    pub name: &'static str,
    pub snapshots_in_stream: bool,
    /// Its books have ids, which are the same on every connection.
    pub shared_ids: bool,
    pub max_lag: i64,
    /// The least silence of a book that is taken for a fault.
    pub stale_after: i64,
}

impl VenueRules {
    /// Nothing is subscribed to, so no silence is a fault.
    pub const HISTORY: Self = Self {
        name: "history",
        snapshots_in_stream: true,
        shared_ids: false,
        max_lag: 2 * SECOND,
        stale_after: 8 * DAY,
    };

    /// Likewise, but its timers run each second.
    pub const POLLED: Self = Self { name: POLL_VENUE, stale_after: 8 * SECOND, ..Self::HISTORY };
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// By [`Envelope::venue`], from the first message of each.
    feeds: Vec<Option<Feed>>,
    /// Those that have a feed.
    venues: Vec<usize>,
    /// By slot.
    instruments: Vec<Instrument>,
    /// Made ahead of time for instruments that are about to be added.
    prepared: Prepared,
    /// As in the rules.
    groups: Vec<Group>,
    /// The streams have been told the sources of the instruments in earlier slots.
    #[serde(default)]
    told: usize,
}

impl State {
    /// Replaces `rows` with the rows of `message`, and adds to `requests`.
    pub fn apply(&mut self, rules: &Rules, message: &Message, rows: &mut Rows, requests: &mut Vec<Request>) {
        rows.clear();
        let (envelope, own) = (&message.envelope, usize::from(message.envelope.venue));
        if !message.events.is_empty() || envelope.send_time.is_some() {
            if !matches!(self.feeds.get(own), Some(Some(_))) {
                self.add_feed(own);
            }
            if let Some(mut turn) = self.turn(own, rules, envelope, rows, requests) {
                turn.take(message);
            }
        }
        let concerns_all = matches!(message.events.last(), Some(Event::Interrupted | Event::End));
        for place in 0..self.venues.len() {
            let venue = self.venues[place];
            let is_due = |feed: &mut Feed| concerns_all || feed.clock.read(envelope.recv_time) >= feed.deadline;
            if self.feeds[venue].as_mut().is_some_and(is_due) {
                self.run_timers(venue, rules, message, rows, requests);
            }
        }
        if rows.has(FEED_EVENTS) {
            self.name_venues(rows);
        }
        if rules.has_streams {
            self.tell_streams(envelope, &message.events, &mut rows.signals);
        }
    }

    /// Files of history are one feed, whatever their venues, so its events take that of their instrument. One about
    /// the whole feed takes the venue that all the instruments have, if there is one.
    #[cold]
    fn name_venues(&self, rows: &mut Rows) {
        for (place, row) in rows.iter_mut().filter(|(place, _)| place.table == FEED_EVENTS) {
            let event: &mut FeedEvent = &mut bytemuck::cast_slice_mut(row)[0];
            if event.venue != Text::new(VenueRules::HISTORY.name) {
                continue;
            }
            let traded = self.instruments.iter().filter(|it| it.venue.is_some() && !it.is_polled());
            let mut venues = traded.map(|it| &it.name.venue);
            let venue = match place.slot {
                Some(slot) => Some(&self.instruments[slot as usize].name.venue),
                None => venues.next().filter(|&first| venues.all(|other| other == first)),
            };
            event.venue = venue.map_or(event.venue, |venue| Text::new(venue));
        }
    }

    #[inline(never)]
    fn tell_streams(&mut self, envelope: &Envelope, events: &[Event], signals: &mut Signals) {
        for event in events {
            match event {
                Event::Added(slot, _) => self.told = self.told.min(*slot as usize),
                Event::Stream(order) => signals.push(Signal::Order(order)),
                Event::End => signals.push(Signal::End),
                _ => {}
            }
        }
        for slot in std::mem::replace(&mut self.told, self.instruments.len())..self.told {
            signals.push(self.instruments[slot].source(slot as Slot));
        }
        let Envelope { event_id, recv_time, .. } = *envelope;
        for &venue in &self.venues {
            let Some(feed) = &mut self.feeds[venue] else { continue };
            let clock = if feed.clock.has_sample() { feed.clock.read(recv_time) } else { Reading::NO_CLOCK };
            signals.push_reading(Reading { event_id, recv_time, clock, venue: venue as u32, flags: feed.flags() });
        }
    }

    /// When the clock of the feed at this place among the readings will read `venue_time`.
    #[inline]
    pub fn recv_time_at(&self, reading: usize, venue_time: i64) -> i64 {
        let feed =
            self.feeds[self.venues[reading]].as_ref().filter(|feed| feed.clock.has_sample() && venue_time < i64::MAX);
        feed.map_or(i64::MAX, |feed| feed.clock.recv_time_at(venue_time))
    }

    #[cold]
    #[inline(never)]
    fn run_timers(&mut self, venue: usize, rules: &Rules, message: &Message, rows: &mut Rows, asks: &mut Vec<Request>) {
        if let Some(mut turn) = self.turn(venue, rules, &message.envelope, rows, asks) {
            turn.run_timers(message.events.last());
        }
    }

    /// The receive time at which timers are next looked at.
    #[inline]
    pub fn next_deadline(&self) -> i64 {
        let feeds = self.venues.iter().filter_map(|&venue| self.feeds[venue].as_ref());
        feeds.map(|feed| feed.clock.recv_time_at(feed.deadline)).min().unwrap_or(i64::MAX)
    }

    #[cold]
    fn add_feed(&mut self, venue: usize) {
        self.feeds.resize_with(self.feeds.len().max(venue + 1), || None);
        self.feeds[venue] = Some(Feed::default());
        self.venues.push(venue);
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
        let flags = feed.flags();
        let common = Header { recv_time: envelope.recv_time, event_id: envelope.event_id, flags, ..Header::default() };
        let emit = Emit::new(rows, requests, rules.venues[venue].name, feed.clock.read(envelope.recv_time), common);
        Some(Turn {
            feed,
            venue: venue as u8,
            instruments: &mut self.instruments,
            prepared: &mut self.prepared,
            groups: &mut self.groups,
            rules,
            emit,
        })
    }
}
