use super::Instrument;
use crate::market::{Depth, EventKind, MILLISECOND, Request, SECOND, Sequence};
use crate::state::VenueRules;
use crate::state::book::{BookRules, Break, SnapshotOutcome, Stamp, Update};
use crate::state::emit::{Emit, When};
use crate::state::quotes::{QuoteUpdate, Source};

/// By how much the times of one book's messages may be out of order. Beyond it, the venue's clock has been set back.
const TIMES_OUT_OF_ORDER: u64 = 100 * MILLISECOND as u64;

/// The age, on the venue clock, beyond which a snapshot without an id may be stale.
const OLDEST_TRUSTED: i64 = SECOND;

impl Instrument {
    #[inline(always)]
    pub fn delta(&mut self, delta: &Update, sequence: Sequence, when: When, rules: &BookRules, emit: &mut Emit) {
        self.depth_channel.carried_by(delta.connection);
        let before = self.book.stamp().update_id;
        match (self.book.delta(delta, sequence, self.depth_channel.is_raced()), self.book.valid()) {
            (Ok(true), _) if self.book.is_withheld() => self.show_if_caught_up(when, rules, emit),
            (Ok(true), Some(book)) => {
                self.book_rows.changed(book, delta.sides, delta.stamp.update_id, when, rules, emit);
                // Where a time stands in for the id, a small step back is no new start.
                let slack = if sequence == Sequence::Unnumbered { TIMES_OUT_OF_ORDER } else { 0 };
                self.quote_from_book(when, delta.stamp.update_id < before.saturating_sub(slack), emit);
            }
            (Ok(_), _) => self.check_behind(rules, emit),
            (Err(reason), _) => self.broke(reason, when, rules, emit),
        }
        if self.book.is_content() {
            self.depth_channel.heard(emit.common.recv_time);
        }
        self.request_snapshot_if_needed(rules, emit);
    }

    pub fn snapshot(
        &mut self,
        snapshot: &Update,
        sequence_id: Option<u64>,
        depth: Depth,
        when: When,
        rules: &BookRules,
        emit: &mut Emit,
    ) {
        let (id, was_valid, before) = (snapshot.stamp.update_id, self.book.valid().is_some(), self.book.stamp());
        if !matches!(depth, Depth::CutAt(_)) {
            self.depth_channel.carried_by(snapshot.connection);
        }
        // Its time stands in for an id, and a delta's checksum can show whether it is stale.
        let is_old = sequence_id.is_none()
            && snapshot.checksum.is_some()
            && (1..emit.clock - OLDEST_TRUSTED).contains(&(id as i64));
        if let Some(quoted) = self.quotes.id_long_before(if is_old { i64::MAX } else { snapshot.stamp.as_of }) {
            self.book.quoted_up_to(quoted, !when.estimated);
        }
        match self.book.snapshot(snapshot, sequence_id, depth, self.depth_channel.is_raced(), is_old) {
            SnapshotOutcome::Loaded(last_delta_time) => {
                self.show_loaded(before, last_delta_time.map_or(when, When::exactly), rules, emit);
                let done = if was_valid { "renewed" } else { "loaded" };
                // Some files are nothing but snapshots.
                if !was_valid || emit.venue != VenueRules::HISTORY.name {
                    emit.report(EventKind::Resync, 1, format_args!("book {done} from snapshot {id}"));
                }
            }
            SnapshotOutcome::TooOld => {
                emit.report(EventKind::Stale, 1, format_args!("snapshot {id} is older than the deltas at hand"));
            }
            SnapshotOutcome::Withheld if self.book.valid().is_none() => {
                let detail =
                    format_args!("snapshot {id} may be older than the last book, so it needs a delta to follow it");
                emit.report(EventKind::Stale, 1, detail);
            }
            SnapshotOutcome::Broken(reason) => self.broke(reason, when, rules, emit),
            SnapshotOutcome::Withheld | SnapshotOutcome::Unwanted => {}
        }
        if was_valid && self.book.valid().is_none() {
            self.publish_invalid(emit.now(), rules, emit);
        }
        self.request_snapshot_if_needed(rules, emit);
    }

    fn show_loaded(&mut self, before: Stamp, when: When, rules: &BookRules, emit: &mut Emit) {
        let (Some(book), now) = (self.book.valid(), self.book.stamp()) else { return };
        self.book_rows.loaded(book, now.update_id, when, rules, emit);
        self.depth_channel.heard(emit.common.recv_time);
        let is_later = now.as_of >= before.as_of || !self.book.relay.is_idle();
        self.quote_from_book(when, now.update_id < before.update_id && is_later, emit);
    }

    #[cold]
    fn show_if_caught_up(&mut self, when: When, rules: &BookRules, emit: &mut Emit) {
        if let Some(before) = self.book.catch_up() {
            self.show_loaded(before, when, rules, emit);
            let id = self.book.stamp().update_id;
            emit.report(EventKind::Resync, 1, format_args!("book loaded from a snapshot and the deltas up to {id}"));
        } else {
            self.check_behind(rules, emit);
        }
    }

    /// A delta on `connection` has gone missing.
    pub fn delta_lost(&mut self, connection: u32, rules: &BookRules, emit: &mut Emit) {
        if self.book.is_loaded() && self.book.depends_on(connection, self.depth_channel.is_raced()) {
            self.book.invalidate();
            self.publish_invalid(emit.now(), rules, emit);
            self.request_snapshot_if_needed(rules, emit);
        }
    }

    pub(super) fn depth_closed(&mut self, connection: u32, rules: &BookRules, emit: &mut Emit) {
        let (was_carrier, was_raced) = (self.depth_channel.has(connection), self.depth_channel.is_raced());
        self.depth_channel.closed(connection);
        self.book.relay.leave(connection);
        if was_carrier {
            self.depth_lost(self.book.depends_on(connection, was_raced), true, rules, emit);
        }
    }

    pub fn depth_unsubscribed(&mut self, connection: u32, rules: &BookRules, emit: &mut Emit) {
        let was_needed = self.book.depends_on(connection, self.depth_channel.is_raced());
        self.depth_channel.unsubscribed(connection);
        self.depth_lost(was_needed, false, rules, emit);
    }

    /// A connection carries the depth no more.
    fn depth_lost(&mut self, was_needed: bool, has_closed: bool, rules: &BookRules, emit: &mut Emit) {
        if !self.depth_channel.is_carried() {
            // Whoever unsubscribes goes on to subscribe, and that brings the snapshot.
            self.book.disconnect(!has_closed);
        } else if was_needed {
            self.book.invalidate();
            self.request_snapshot_if_needed(rules, emit);
        } else {
            return;
        }
        self.publish_invalid(emit.now(), rules, emit);
    }

    pub fn snapshot_unreadable(&mut self, rules: &BookRules, emit: &mut Emit) {
        self.book.request_failed();
        self.request_snapshot_if_needed(rules, emit);
    }

    pub(super) fn book_on_time(&mut self, rules: &BookRules, emit: &mut Emit) {
        self.check_behind(rules, emit);
        if let Some(book) = self.book.valid().filter(|_| !self.book.is_withheld()) {
            if std::mem::take(&mut self.is_book_unshown) {
                self.book_rows.loaded(book, self.book.stamp().update_id, emit.now(), rules, emit);
            }
            self.book_rows.on_time(book, self.book.stamp().update_id, rules, emit);
        }
    }

    /// Gives up on a book that no connection has brought up to the one that jumped ahead, or to the one last shown.
    fn check_behind(&mut self, rules: &BookRules, emit: &mut Emit) {
        if self.book.withdraw_if_overdue(emit.common.recv_time) {
            self.publish_invalid(emit.now(), rules, emit);
            emit.report(EventKind::Stale, 1, format_args!("the new connection has yet to catch up with the book"));
        }
        if let Some((_, gap)) = self.book.behind().filter(|behind| emit.is_past(behind.0)) {
            self.book.invalidate();
            self.broke(gap, emit.now(), rules, emit);
            self.request_snapshot_if_needed(rules, emit);
        }
    }

    #[cold]
    fn broke(&mut self, reason: Break, when: When, rules: &BookRules, emit: &mut Emit) {
        self.publish_invalid(when, rules, emit);
        emit.report(reason.kind(), 1, format_args!("{reason}"));
    }

    pub(super) fn publish_invalid(&mut self, when: When, rules: &BookRules, emit: &mut Emit) {
        self.book_rows.invalidated(self.book.stamp().update_id, when, rules, emit);
        self.quotes.invalidate(when, emit);
    }

    #[inline(always)]
    fn quote_from_book(&mut self, when: When, ids_restarted: bool, emit: &mut Emit) {
        if let Some(book) = self.book.valid() {
            let (Stamp { update_id, as_of, .. }, source) = (self.book.stamp(), Source::Book { ids_restarted });
            self.quotes.update(
                &QuoteUpdate { top: book.top(), update_id, when, as_of, complete: book.is_complete(1), source },
                emit,
            );
        }
    }

    #[inline(always)]
    pub(super) fn request_snapshot_if_needed(&mut self, rules: &BookRules, emit: &mut Emit) {
        if self.book.claim_request(rules.levels) {
            emit.requests.push(Request::Snapshot(self.id));
        }
    }
}
