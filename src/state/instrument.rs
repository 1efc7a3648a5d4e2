//! Everything that is kept for one instrument, and how its parts affect each other.

use serde::{Deserialize, Serialize};
use tickwell_tables::Text;
use tickwell_tables::rows::{self, Header, InstrumentStatus, flags};

use super::bars::Bars;
use super::book::{BookRows, BookRules, Break, Delta, Snapshot, SnapshotOutcome, SyncedBook};
use super::emit::{Emit, When};
use super::quotes::{QuoteUpdate, Quotes};
use super::trades::{Succession, Tape};
use super::{INSTRUMENT_STATUS, INSTRUMENTS, Rules};
use crate::market::{Amount, Channel, Decimal, EventKind, InstrumentName, Listing, MILLISECOND, Request, Trade};

#[derive(Serialize, Deserialize)]
pub struct Instrument {
    pub id: u64,
    pub venue: u8,
    name: InstrumentName,
    listing: Option<Listing>,
    trading: bool,
    /// Of prices and of sizes: the most that the listing or any row has had.
    decimals: [u32; 2],
    /// As last published: book valid, trading, lagging.
    status: Option<[bool; 3]>,
    /// The connections that last carried its depth, quotes and trades.
    connections: [Option<u32>; 3],
    book: SyncedBook,
    book_rows: BookRows,
    quotes: Quotes,
    tape: Tape,
    bars: Bars,
}

impl Instrument {
    pub fn new(name: &InstrumentName, venue: u8, rules: &Rules) -> Self {
        Self {
            id: name.id(),
            venue,
            name: name.clone(),
            listing: None,
            trading: false,
            decimals: [0; 2],
            status: None,
            connections: [None; 3],
            book: SyncedBook::default(),
            book_rows: BookRows::new(&rules.book),
            quotes: Quotes::default(),
            tape: Tape::default(),
            bars: Bars::new(&rules.bars, name),
        }
    }

    #[inline]
    pub fn carried_by(&mut self, channel: Channel, connection: u32) {
        let place = match channel {
            Channel::Depth => 0,
            Channel::Quotes => 1,
            Channel::Trades { .. } => 2,
        };
        self.connections[place] = Some(connection);
    }

    pub fn subscribed(&mut self, channel: Channel, connection: u32, rules: &BookRules, emit: &mut Emit) {
        self.carried_by(channel, connection);
        if channel == Channel::Depth {
            self.book.connected();
            self.request_snapshot_if_needed(rules, emit);
        }
    }

    pub fn closed(&mut self, connection: u32, rules: &BookRules, emit: &mut Emit) {
        let [depth, quotes, trades] =
            self.connections.each_mut().map(|it| it.take_if(|it| *it == connection).is_some());
        if depth {
            self.book.disconnect();
            self.book_rows.invalidated(self.book.update_id(), emit.now(), rules, emit);
        }
        if depth || quotes {
            self.quotes.invalidate(emit.now(), emit);
        }
        if trades {
            self.bars.disconnected();
        }
    }

    #[inline]
    pub fn quote(&mut self, update: &QuoteUpdate, emit: &mut Emit) {
        self.quotes.update(update, emit);
    }

    #[inline]
    pub fn trade(&mut self, trade: &Trade, emit: &mut Emit) {
        match self.tape.admit(trade, emit) {
            Succession::Repeat => return,
            Succession::Next => {}
            Succession::AfterLoss(since) => self.bars.lost(since, trade.time, emit),
        }
        if !trade.on_book {
            return;
        }
        let depth = self.book_rows.depth().map_or(f64::NAN, Amount::to_f64);
        match self.tape.publish(trade, &self.quotes, depth, emit) {
            Some(print) => self.bars.trade(&print, i64::from(trade.held_ms) * MILLISECOND, emit),
            None => {
                emit.report(EventKind::Refused, 1, format_args!("the notional of trade {} is out of range", trade.id));
                self.bars.lost(trade.time, trade.time, emit);
            }
        }
    }

    #[inline]
    pub fn delta(&mut self, delta: &Delta, when: When, rules: &BookRules, emit: &mut Emit) {
        match (self.book.delta(delta), self.book.valid()) {
            (Ok(true), Some(book)) => {
                self.book_rows.changed(book, delta.sides, self.book.update_id(), when, rules, emit);
                self.quote_from_book(when, emit);
            }
            (Ok(_), _) => {}
            (Err(reason), _) => self.broke(reason, when, rules, emit),
        }
        self.request_snapshot_if_needed(rules, emit);
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot, when: When, rules: &BookRules, emit: &mut Emit) {
        let (id, was_valid) = (snapshot.update_id, self.book.valid().is_some());
        match (self.book.snapshot(snapshot), self.book.valid()) {
            (SnapshotOutcome::Loaded(last_delta_time), Some(book)) => {
                let when = last_delta_time.map_or(when, When::exactly);
                self.book_rows.loaded(book, self.book.update_id(), when, rules, emit);
                self.quote_from_book(when, emit);
                let done = if was_valid { "renewed" } else { "loaded" };
                emit.report(EventKind::Resync, 1, format_args!("book {done} from snapshot {id}"));
            }
            (SnapshotOutcome::TooOld, _) => {
                emit.report(EventKind::Stale, 1, format_args!("snapshot {id} is older than the deltas at hand"));
            }
            (SnapshotOutcome::Broken(reason), _) => self.broke(reason, when, rules, emit),
            (SnapshotOutcome::Loaded(_) | SnapshotOutcome::Unwanted, _) => {}
        }
        self.request_snapshot_if_needed(rules, emit);
    }

    pub fn delta_unreadable(&mut self, rules: &BookRules, emit: &mut Emit) {
        if self.book.valid().is_some() {
            self.book.invalidate();
            self.publish_invalid(emit.now(), rules, emit);
            self.request_snapshot_if_needed(rules, emit);
        }
    }

    pub fn snapshot_unreadable(&mut self, rules: &BookRules, emit: &mut Emit) {
        self.book.request_failed();
        self.request_snapshot_if_needed(rules, emit);
    }

    #[cold]
    fn broke(&mut self, reason: Break, when: When, rules: &BookRules, emit: &mut Emit) {
        self.publish_invalid(when, rules, emit);
        emit.report(reason.kind(), 1, format_args!("{reason}"));
    }

    fn publish_invalid(&mut self, when: When, rules: &BookRules, emit: &mut Emit) {
        self.book_rows.invalidated(self.book.update_id(), when, rules, emit);
        self.quotes.invalidate(when, emit);
    }

    fn quote_from_book(&mut self, when: When, emit: &mut Emit) {
        if let Some(book) = self.book.valid() {
            let (update_id, as_of) = (self.book.update_id(), self.book.as_of());
            self.quotes
                .update(&QuoteUpdate { top: book.top(), update_id, when, as_of, complete: book.is_complete(1) }, emit);
        }
    }

    #[inline]
    fn request_snapshot_if_needed(&mut self, rules: &BookRules, emit: &mut Emit) {
        if self.book.claim_request(rules.levels) {
            emit.requests.push(Request::Snapshot(self.id));
        }
    }

    pub fn on_time(&mut self, rules: &BookRules, emit: &mut Emit) {
        self.bars.on_time(emit);
        if let Some(book) = self.book.valid() {
            self.book_rows.on_time(book, self.book.update_id(), rules, emit);
        }
    }

    pub fn end(&mut self, emit: &mut Emit) {
        self.bars.flush(emit);
    }

    pub fn listed(&mut self, listing: &Listing, emit: &mut Emit) {
        if self.listing.as_ref() == Some(listing) {
            return;
        }
        if listing.state == Listing::UNLISTED {
            emit.report(EventKind::Unlisted, 1, format_args!("{} does not list {}", self.name.venue, self.name.symbol));
        }
        (self.listing, self.trading) = (Some(listing.clone()), listing.state == Listing::TRADING);
        let [price, size] = [listing.tick, listing.lot].map(|step| step.map_or(0, Decimal::decimals));
        emit.note_decimals(price, size);
        self.publish_listing(emit);
    }

    /// Publishes whatever the last event has changed about the instrument as a whole.
    #[inline(always)]
    pub fn settle(&mut self, emit: &mut Emit) {
        if emit.decimals[0] > self.decimals[0] || emit.decimals[1] > self.decimals[1] {
            self.publish_listing(emit);
        }
        let status = [self.book.valid().is_some(), self.trading, emit.common.has(flags::LAGGING)];
        if self.status.replace(status) != Some(status) {
            let header = Header { valid: status[0].into(), ..emit.header(emit.now()) };
            emit.row(INSTRUMENT_STATUS, &InstrumentStatus { header, trading: self.trading.into() });
        }
    }

    #[cold]
    fn publish_listing(&mut self, emit: &mut Emit) {
        emit.note_decimals(self.decimals[0], self.decimals[1]);
        self.decimals = emit.decimals;
        let Some(listing) = &self.listing else { return };
        let number = |value: Option<Decimal>| value.map_or(f64::NAN, Decimal::to_f64);
        let row = rows::Instrument {
            header: emit.header(emit.now()),
            venue: Text::new(&self.name.venue),
            symbol: Text::new(&self.name.symbol),
            kind: Text::new(&listing.kind),
            base: Text::new(&listing.base),
            quote: Text::new(&listing.quote),
            settlement: Text::new(&listing.settlement),
            inverse: listing.inverse.into(),
            contract_size: number(listing.contract_size),
            expiry: listing.expiry.unwrap_or(0),
            tick: number(listing.tick),
            lot: number(listing.lot),
            price_decimals: self.decimals[0].into(),
            size_decimals: self.decimals[1].into(),
            min_size: number(listing.min_size),
            min_notional: number(listing.min_notional),
            state: Text::new(&listing.state),
        };
        emit.row(INSTRUMENTS, &row);
    }
}
