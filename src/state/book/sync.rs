//! Decides for each delta and snapshot whether to apply, queue or drop it.

use serde::{Deserialize, Serialize};

use super::Book;
use super::checksum::Checksum;
use super::position::{Break, Position, Stamp};
use super::queue::DeltaQueue;
use super::relay::{Relay, Standing};
use crate::market::{Depth, Level, Sequence};
use crate::state::{RACE_PATIENCE, REORDER_LIMIT};

/// What a delta and a snapshot both have.
pub struct Update<'a> {
    pub sides: [&'a [Level]; 2],
    pub stamp: Stamp,
    pub checksum: Option<u32>,
    pub connection: u32,
}

pub enum SnapshotOutcome {
    /// With the time of the last queued delta that was applied on top.
    Loaded(Option<i64>),
    TooOld,
    /// Loaded, but perhaps older than the book that was last shown: see [`SyncedBook::catch_up`].
    Withheld,
    /// The book has no use for it, or no deltas would follow it.
    Unwanted,
    Broken(Break),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SyncedBook {
    book: Book,
    valid: bool,
    position: Position,
    checksum: Checksum,
    /// Snapshots come on subscribing, and not over REST.
    in_stream: bool,
    /// A snapshot has been asked for, so deltas are queued, also while the book is valid.
    awaiting_snapshot: bool,
    queue: DeltaQueue,
    disconnected: bool,
    /// The deltas went silent. Until one comes, a REST snapshot counts only if it shows that nothing has happened.
    doubted: bool,
    /// Where deltas have no ids, only those of the snapshot's connection can follow it.
    owner: Option<u32>,
    #[serde(default)]
    pub relay: Relay,
    /// An id that one connection has jumped to, and until when another may take the book there.
    behind: Option<(u64, i64)>,
    /// The book that was last shown, since a snapshot that was older.
    shown: Option<Stamp>,
    /// That snapshot is stale, or of a slower connection, or from after the ids started again. Only deltas can tell.
    on_trial: bool,
}

impl SyncedBook {
    pub fn new(in_stream: bool) -> Self {
        Self { in_stream, ..Self::default() }
    }

    #[inline(always)]
    pub fn valid(&self) -> Option<&Book> {
        self.valid.then_some(&self.book)
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        self.position.stamp
    }

    /// Whether deltas arriving show that all is well. They do not while a snapshot should have come among them.
    #[inline(always)]
    pub fn is_content(&self) -> bool {
        self.valid || !self.in_stream
    }

    /// Whether no other connection can stand in for this one.
    pub fn depends_on(&self, connection: u32, is_raced: bool) -> bool {
        self.owner.map_or(!is_raced, |owner| owner == connection)
    }

    /// Whether it is loaded, and nothing would show that deltas of this connection had been missed.
    pub fn trusts(&self, connection: u32) -> bool {
        self.is_loaded() && self.owner == Some(connection)
    }

    /// Whether to ask for a snapshot now. It says yes once, until that snapshot has come.
    #[inline(always)]
    pub fn claim_request(&mut self, levels: usize) -> bool {
        let needed =
            !self.awaiting_snapshot && !self.disconnected && (!self.is_loaded() || self.book.nears_edge(levels));
        self.awaiting_snapshot |= needed;
        needed
    }

    pub fn request_failed(&mut self) {
        self.awaiting_snapshot = false;
    }

    pub fn subscribed(&mut self) {
        self.disconnected = false;
        self.awaiting_snapshot |= self.in_stream && !self.valid;
    }

    /// No deltas will come until the next subscription.
    pub fn disconnect(&mut self, is_stale: bool) {
        (self.awaiting_snapshot, self.disconnected, self.queue) =
            (is_stale && self.in_stream, true, DeltaQueue::default());
        self.doubted |= is_stale && !self.in_stream;
        self.invalidate();
    }

    pub fn invalidate(&mut self) {
        (self.valid, self.on_trial, self.behind) = (false, false, None);
    }

    /// Quotes have been published up to `update_id`, so an earlier snapshot is as doubtful as one before the last book.
    /// A REST snapshot that is not `dated` can seem much later than the quotes when it is not.
    pub fn quoted_up_to(&mut self, update_id: u64, is_dated: bool) {
        let shown = self.last_shown();
        if (self.in_stream || is_dated) && !self.valid && update_id > shown.update_id {
            self.shown = Some(Stamp { update_id, ..shown });
        }
    }

    fn last_shown(&self) -> Stamp {
        self.shown.unwrap_or(self.position.stamp)
    }

    fn standing(&self, connection: u32, now: i64) -> Standing {
        let has_shown = self.owner == Some(connection) && !self.is_withheld();
        self.relay.standing(connection, has_shown, self.last_shown(), now)
    }

    /// Where times stand in for ids, quotes keep their order by coming from the connection that the book does.
    #[inline(always)]
    pub fn may_quote(&self, connection: u32, time: u64, now: i64) -> bool {
        if self.relay.is_idle() || self.valid {
            return self.relay.is_idle() || (self.owner == Some(connection) && !self.is_withheld());
        }
        match self.standing(connection, now) {
            Standing::NotBehind => true,
            Standing::MayBeBehind => self.relay.has_reached(time, self.last_shown(), now),
            Standing::Superseded => false,
        }
    }

    /// Whether deltas are being applied.
    #[inline(always)]
    pub fn is_loaded(&self) -> bool {
        self.valid || self.on_trial
    }

    #[inline(always)]
    pub fn is_withheld(&self) -> bool {
        self.shown.is_some()
    }

    /// A delta has been applied to a withheld book. If it may now be shown, this gives the one shown before.
    pub fn catch_up(&mut self) -> Option<Stamp> {
        let (Stamp { update_id, as_of, recv_time: now }, shown) = (self.position.stamp, self.shown?);
        let is_behind = match self.owner {
            Some(owner) => {
                self.standing(owner, now) != Standing::NotBehind && !self.relay.has_reached(update_id, shown, now)
            }
            // A delta from a little before that book is of a slower connection, and shows no new start.
            None => update_id < shown.update_id && (0..REORDER_LIMIT).contains(&(shown.as_of - as_of)),
        };
        if is_behind {
            return None;
        }
        (self.valid, self.on_trial, self.awaiting_snapshot, self.queue) = (true, false, false, DeltaQueue::default());
        self.shown.take()
    }

    /// The last book stays valid while a new connection catches up with it, but not for long. Says whether that ends now.
    pub fn withdraw_if_overdue(&mut self, now: i64) -> bool {
        let is_overdue = self.valid && self.shown.is_some_and(|shown| now - shown.recv_time > REORDER_LIMIT);
        if is_overdue {
            (self.valid, self.on_trial) = (false, true);
        }
        is_overdue
    }

    /// Says whether the delta was applied.
    #[inline(always)]
    pub fn delta(&mut self, delta: &Update, sequence: Sequence, is_raced: bool) -> Result<bool, Break> {
        (self.disconnected, self.doubted) = (false, false);
        let is_followed = self.is_loaded() && self.owner.is_none_or(|owner| owner == delta.connection);
        let outcome = match if is_followed { self.follow(delta, sequence) } else { Ok(false) } {
            Err(Break::Gap { got, .. }) if is_raced => {
                self.behind.get_or_insert((got, delta.stamp.recv_time + RACE_PATIENCE));
                Ok(false)
            }
            Err(reason) => {
                self.invalidate();
                self.queue = DeltaQueue::default();
                Err(reason)
            }
            applied => applied,
        };
        if (self.awaiting_snapshot || !self.valid) && sequence != Sequence::Unnumbered {
            self.queue.push(delta, sequence);
        }
        outcome
    }

    /// Until when the book may stay behind a connection that has jumped ahead, and what it is if it does.
    #[inline(always)]
    pub fn behind(&mut self) -> Option<(i64, Break)> {
        let at = self.position.sequence_id;
        self.behind.take_if(|behind| behind.0 <= at);
        self.behind.map(|(got, until)| (until, Break::Gap { at, got }))
    }

    #[inline(always)]
    fn follow(&mut self, delta: &Update, sequence: Sequence) -> Result<bool, Break> {
        if sequence == Sequence::Unnumbered && delta.stamp.update_id < self.position.stamp.update_id {
            self.relay.set_back(self.position.stamp.update_id, delta.stamp.recv_time);
        }
        if !self.position.advance(delta.stamp, sequence)? {
            return Ok(false);
        }
        self.book.apply(delta.sides)?;
        if delta.checksum.is_some_and(|expected| !self.checksum.holds(&self.book, expected)) {
            return Err(Break::Checksum);
        }
        if self.book.is_crossed() { Err(Break::Crossed) } else { Ok(true) }
    }

    pub fn snapshot(
        &mut self,
        snapshot: &Update,
        sequence_id: Option<u64>,
        depth: Depth,
        is_raced: bool,
        is_old: bool,
    ) -> SnapshotOutcome {
        let (Stamp { update_id, recv_time: now, .. }, connection) = (snapshot.stamp, snapshot.connection);
        let standing = sequence_id.is_none().then(|| {
            // A capture need not say when it subscribed.
            self.relay.join(connection, i64::MIN);
            self.standing(connection, now)
        });
        if standing == Some(Standing::Superseded) {
            if self.trusts(connection) {
                self.invalidate();
            }
            return SnapshotOutcome::Unwanted;
        }
        let start = Position { sequence_id: sequence_id.unwrap_or(0), from_snapshot: true, stamp: snapshot.stamp };
        self.awaiting_snapshot = false;
        if self.in_stream {
            // What was queued before its time may be from before the ids started again.
            self.queue.forget_before(start.stamp.as_of);
        }
        // A valid book must outlive a snapshot that turns out to be useless, so look before loading.
        let mut end = start;
        let bridges = self.queue.iter().all(|(delta, sequence)| end.advance(delta.stamp, sequence).is_ok());
        if let Some(refusal) = self.refusal(end, sequence_id.is_some(), bridges, is_raced) {
            return refusal;
        }
        let (mut queue, shown) = (std::mem::take(&mut self.queue), self.last_shown());
        let before = (self.position, self.owner, self.shown.take());
        let is_older = match standing {
            None => self.in_stream && end.from_snapshot && (1..shown.update_id).contains(&update_id),
            // Without a checksum, no delta would show that it is stale.
            Some(Standing::NotBehind) if snapshot.checksum.is_none() => false,
            Some(_) if update_id == 0 => false,
            // It can be later than the last book by a step back of the venue's clock, which came before that book.
            Some(_) if is_old && (1..update_id).contains(&shown.update_id) => true,
            Some(_) => !self.relay.has_reached(update_id, shown, now),
        };
        // A replacement connection can be a little behind the old one.
        let takes_over = self.valid && standing == Some(Standing::MayBeBehind);
        (self.position, self.owner) = (start, standing.map(|_| connection));
        let loaded = self.load(snapshot, depth, &mut queue);
        (self.valid, self.on_trial, self.disconnected, self.doubted) = (loaded.is_ok(), false, false, false);
        if standing.is_some() && loaded.is_ok() {
            self.relay.loaded_by(connection, now);
            if update_id < shown.update_id {
                self.relay.set_back(shown.update_id, now);
            }
        }
        match loaded {
            Ok(()) if is_older => {
                (self.valid, self.on_trial, self.shown) = (takes_over, !takes_over, Some(shown));
                SnapshotOutcome::Withheld
            }
            Ok(()) => SnapshotOutcome::Loaded((!end.from_snapshot).then_some(end.stamp.as_of)),
            Err(reason) => {
                ((self.position, self.owner, self.shown), self.behind) = (before, None);
                SnapshotOutcome::Broken(reason)
            }
        }
    }

    /// Why not to load a snapshot that, with the queued deltas, would take the book to `end`.
    fn refusal(&mut self, end: Position, is_numbered: bool, bridges: bool, is_raced: bool) -> Option<SnapshotOutcome> {
        let now = self.position;
        if self.in_stream {
            // A slower connection's snapshot can be dated later than the deltas that a faster one has brought.
            let is_past =
                end.stamp.as_of <= now.stamp.as_of || (is_raced && end.stamp.update_id <= now.stamp.update_id);
            let is_repeat = is_numbered && self.valid && end.sequence_id <= now.sequence_id && is_past;
            return if is_repeat {
                Some(SnapshotOutcome::Unwanted)
            } else {
                (!bridges).then_some(SnapshotOutcome::TooOld)
            };
        }
        if self.disconnected {
            return Some(SnapshotOutcome::Unwanted);
        }
        let reached = now.sequence_id.max(self.shown.map_or(0, |shown| shown.update_id));
        if !bridges || ((self.valid || self.queue.is_empty()) && end.sequence_id < reached) {
            return Some(SnapshotOutcome::TooOld);
        }
        if self.doubted && end.sequence_id != now.sequence_id {
            (self.position, self.disconnected) = (end, true);
            return Some(SnapshotOutcome::Unwanted);
        }
        None
    }

    fn load(&mut self, snapshot: &Update, depth: Depth, queue: &mut DeltaQueue) -> Result<(), Break> {
        self.book.load(snapshot.sides, depth)?;
        if snapshot.checksum.is_some_and(|expected| !self.checksum.learn(&self.book, expected)) {
            return Err(Break::Checksum);
        }
        for (delta, sequence) in queue.iter() {
            self.follow(&delta, sequence)?;
        }
        if self.book.is_crossed() { Err(Break::Crossed) } else { Ok(()) }
    }
}
