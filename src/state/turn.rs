//! One message's work on one feed: each event goes to the instrument that it is about.

use tickwell_tables::rows::flags;

use super::book::{Stamp, Update};
use super::emit::Emit;
use super::feed::Feed;
use super::groups::{Group, join_groups};
use super::instrument::Instrument;
use super::quotes::{QuoteUpdate, Source};
use super::{Prepared, Rules, UNTIMED_LEAD};
use crate::market::{BookUpdate, Envelope, Event, EventKind, GROUP_VENUE, InstrumentName, Message, Request, Slot};

/// Silence is noticed within this share of `stale_after`.
const SILENCE_CHECKS: i64 = 8;

pub struct Turn<'a> {
    pub feed: &'a mut Feed,
    pub venue: u8,
    pub instruments: &'a mut Vec<Instrument>,
    pub prepared: &'a mut Prepared,
    pub groups: &'a mut Vec<Group>,
    pub rules: &'a Rules,
    pub emit: Emit<'a>,
}

impl Turn<'_> {
    #[inline(always)]
    pub fn take(&mut self, message: &Message) {
        let believable = message.envelope.send_time.is_none_or(|send_time| self.observe(&message.envelope, send_time));
        for place in 0..message.events.len() {
            if believable { self.event(place, message) } else { self.disbelieve(place, message) }
        }
        self.note_deadlines();
    }

    #[inline(always)]
    pub fn note_deadlines(&mut self) {
        if self.emit.deadline < i64::MAX {
            self.feed.deadline = self.feed.deadline.min(self.emit.deadline);
            self.feed.other_deadline = self.feed.other_deadline.min(self.emit.other_deadline);
        }
    }

    #[inline(always)]
    fn observe(&mut self, envelope: &Envelope, send_time: i64) -> bool {
        if !self.feed.clock.has_sample() {
            // Deadlines so far were set by the local clock.
            self.feed.wake_at(i64::MIN);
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
    fn event(&mut self, place: usize, message: &Message) {
        let (connection, rules) = (message.envelope.connection, &self.rules.book);
        match message.events[place] {
            Event::Quote { slot, time, update_id, top } => {
                // Before its first sample the venue clock is the local one, which may be far behind.
                let lead = if time.is_some() || self.feed.clock.has_sample() { 0 } else { UNTIMED_LEAD };
                let is_raced = self.with(
                    slot,
                    #[inline(always)]
                    |instrument, emit| {
                        let (when, source) = (emit.when(time), Source::Channel);
                        let update =
                            QuoteUpdate { top, update_id, when, as_of: when.time + lead, complete: true, source };
                        instrument.quote(&update, connection, emit);
                        instrument.quote_channel.is_raced()
                    },
                );
                self.race(is_raced, slot, 0, update_id, connection);
            }
            Event::Trade(slot, ref trade) => {
                let is_raced = self.with(
                    slot,
                    #[inline(always)]
                    |instrument, emit| {
                        instrument.trade(trade, connection, emit);
                        instrument.trade_channel.is_raced() && trade.flags & flags::BACKFILLED == 0
                    },
                );
                self.race(is_raced, slot, 1, trade.id, connection);
            }
            Event::Delta { slot, ref update, sequence } => {
                let is_raced = self.with(
                    slot,
                    #[inline(always)]
                    |instrument, emit| {
                        let when = emit.when(update.time);
                        instrument.delta(&book_update(update, when.time, message), sequence, when, rules, emit);
                        instrument.depth_channel.is_raced()
                    },
                );
                self.race(is_raced, slot, 2, update.update_id, connection);
            }
            _ => self.rare_event(place, message),
        }
    }

    #[inline(always)]
    fn race(&mut self, is_raced: bool, slot: Slot, channel: u64, id: u64, connection: u32) {
        if is_raced {
            self.feed.races.arrived(slot, channel, id, connection, &mut self.emit);
        }
    }

    #[inline(never)]
    fn rare_event(&mut self, place: usize, message: &Message) {
        let (connection, rules, book) = (message.envelope.connection, self.rules, &self.rules.book);
        match message.events[place] {
            Event::Snapshot { slot, ref update, sequence_id, depth } => self.with(slot, |instrument, emit| {
                let snapshot = book_update(update, update.time.unwrap_or(emit.clock + UNTIMED_LEAD), message);
                instrument.snapshot(&snapshot, sequence_id, depth, emit.when(update.time), book, emit);
            }),
            Event::ImportedTrade(slot, ref trade) => self.with(slot, |it, emit| it.imported_trade(trade, emit)),
            Event::Mid(slot) => self.with(slot, Instrument::mid),
            Event::TradesUpTo { slot, id, time, seeds } => {
                self.with(slot, |it, emit| it.trades_up_to(id, time, seeds, emit))
            }
            Event::Backfilled(slot) => self.with(slot, Instrument::backfilled),
            Event::Funding(slot, ref funding) => {
                self.with(slot, |it, emit| it.funding(funding, connection, rules, emit))
            }
            Event::Liquidation(slot, ref order) => {
                self.with(slot, |it, emit| it.liquidation(order, place, rules, emit))
            }
            Event::Polled(slot, polled) => self.polled(slot, polled, place, message),
            Event::Added(slot, ref name) => self.add(slot, name),
            Event::Listed(slot, ref listing) => {
                self.with(slot, |instrument, emit| instrument.listed(listing, book, emit));
                for &group in &self.instruments[slot as usize].groups {
                    self.groups[group].check(&rules.groups[group], self.instruments, &mut self.emit);
                }
                // This also brings its groups' rows in line with that.
                self.with(slot, |it, emit| it.loaded.show(&rules.polls, emit));
            }
            Event::VenueTrading(is_trading) => self.with_each(|instrument, _| instrument.venue_trading(is_trading)),
            Event::Subscribed(slot, channel) => {
                self.with(slot, |it, emit| it.subscribed(channel, connection, rules, emit))
            }
            Event::MayHaveLeft(slot, channel) => {
                self.with(slot, |it, emit| it.may_have_left(channel, connection, rules, emit))
            }
            Event::DepthUnsubscribed(slot) => self.with(slot, |it, emit| it.depth_unsubscribed(connection, book, emit)),
            Event::Stale(slot, channel) => self.with(slot, |instrument, emit| instrument.stale(channel, rules, emit)),
            Event::Closed => {
                self.with_each(|instrument, emit| instrument.closed(connection, rules, emit));
                self.feed.races.closed(connection, &mut self.emit);
                self.feed.set_lagging(connection, None);
                self.follow_lag();
            }
            Event::Delayed(is_delayed) => {
                // As a connection that lags for good, since no message of the venue's shows that it has ended.
                self.feed.set_lagging(u32::MAX, is_delayed.then_some(crate::market::MAX_TIME));
                self.follow_lag();
            }
            Event::MessagesLost => {
                self.emit.report(EventKind::Gap, 1, format_args!("connection {connection} has lost messages"));
                self.with_each(|instrument, emit| instrument.delta_lost(connection, book, emit));
            }
            Event::Retiring => self.emit.requests.push(Request::Replace(connection)),
            Event::DeltaUnreadable(slot) => self.with(slot, |it, emit| it.delta_lost(connection, book, emit)),
            Event::SnapshotUnreadable(slot) => self.with(slot, |it, emit| it.snapshot_unreadable(book, emit)),
            Event::Skipped { ref name, count } => self.feed.skipped(name, count, &mut self.emit),
            Event::Notice(ref notice) => {
                let report = |emit: &mut Emit| emit.report(notice.kind, 1, format_args!("{}", notice.detail));
                match notice.slot {
                    Some(slot) => self.with(slot, |_, emit| report(emit)),
                    None => report(&mut self.emit),
                }
            }
            Event::Quote { .. } | Event::Trade(..) | Event::Delta { .. } => {}
            Event::Stream(_) | Event::Interrupted | Event::End => {}
        }
    }

    fn add(&mut self, slot: Slot, name: &InstrumentName) {
        let new = || Instrument::new(name, (name.venue != GROUP_VENUE).then_some(self.venue), self.rules);
        let mut instrument = self.prepared.remove(&name.id()).map_or_else(new, |prepared| *prepared);
        self.groups.resize_with(self.rules.groups.len(), Group::default);
        join_groups(&mut instrument, slot, self.groups, self.rules);
        match self.instruments.get_mut(slot as usize) {
            Some(former) => {
                instrument.come_back(former);
                *former = instrument;
            }
            None => self.instruments.push(instrument),
        }
    }

    /// Refuses the market data of a message whose send time cannot be right.
    #[cold]
    fn disbelieve(&mut self, place: usize, message: &Message) {
        let event = &message.events[place];
        let (Event::Quote { slot, .. }
        | Event::Trade(slot, _)
        | Event::ImportedTrade(slot, _)
        | Event::Delta { slot, .. }) = *event
        else {
            return self.rare_event(place, message);
        };
        let rules = &self.rules.book;
        self.with(slot, |instrument, emit| {
            emit.report(EventKind::Refused, 1, format_args!("the send time is over an hour ahead of the venue clock"));
            if matches!(event, Event::Delta { .. }) {
                instrument.delta_lost(message.envelope.connection, rules, emit);
            }
        });
    }

    #[inline(never)]
    pub fn run_timers(&mut self, last_event: Option<&Event>) {
        let (rules, venue) = (self.rules, &self.rules.venues[usize::from(self.venue)]);
        if matches!(last_event, Some(Event::Interrupted)) {
            self.with_each(|instrument, emit| instrument.interrupted(rules, emit));
        }
        self.feed.on_time(&mut self.emit);
        let has_venue_time = self.feed.clock.has_sample();
        self.follow_lag();
        let checks_silence = self.feed.silence_checks.has_turned(venue.stale_after / SILENCE_CHECKS, &mut self.emit);
        self.with_each(|instrument, emit| {
            instrument.on_time(has_venue_time, rules, emit);
            if checks_silence {
                instrument.check_silence(venue, emit);
            }
        });
        if matches!(last_event, Some(Event::End)) {
            self.with_each(Instrument::end);
            self.feed.report_skips(&mut self.emit);
        }
        (self.feed.deadline, self.feed.other_deadline) = (self.emit.deadline, self.emit.other_deadline);
    }

    /// Runs `work` with rows going to one instrument, and then publishes what follows from it.
    #[inline(always)]
    pub fn with<T>(&mut self, slot: Slot, work: impl FnOnce(&mut Instrument, &mut Emit) -> T) -> T {
        let (instrument, emit) = (&mut self.instruments[slot as usize], &mut self.emit);
        (emit.slot, emit.common.instrument, emit.sizing) = (Some(slot), instrument.id, instrument.sizing);
        (emit.decimals, emit.quoted) = ([0; 2], None);
        let result = work(instrument, emit);
        instrument.settle(emit);
        if !instrument.groups.is_empty() {
            self.update_groups_of(slot);
        }
        (self.emit.slot, self.emit.common.instrument) = (None, 0);
        result
    }

    #[inline(never)]
    fn update_groups_of(&mut self, slot: Slot) {
        let when = self.emit.quoted.unwrap_or(self.emit.now());
        for &group in &self.instruments[slot as usize].groups {
            self.groups[group].update(&self.rules.groups[group], self.instruments, when, &mut self.emit);
        }
    }

    fn with_each(&mut self, mut work: impl FnMut(&mut Instrument, &mut Emit)) {
        for slot in 0..self.instruments.len() {
            if self.instruments[slot].venue == Some(self.venue) {
                self.with(slot as Slot, &mut work);
            }
        }
    }
}

#[inline(always)]
fn book_update<'a>(update: &BookUpdate, as_of: i64, message: &'a Message) -> Update<'a> {
    let Envelope { recv_time, connection, .. } = message.envelope;
    let stamp = Stamp { update_id: update.update_id, as_of, recv_time };
    Update { sides: message.sides(update), stamp, checksum: update.checksum, connection }
}
