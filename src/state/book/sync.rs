//! Decides for each delta and snapshot whether to apply, queue or drop it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::checksum::Checksum;
use super::queue::DeltaQueue;
use super::{Book, MAX_LEVELS_A_SIDE, OutOfRange};
use crate::market::{Continuity, Depth, EventKind, Level, Sequence};
use crate::state::{RACE_PATIENCE, REORDER_LIMIT};

/// What a delta and a snapshot both have.
pub struct Update<'a> {
    pub sides: [&'a [Level]; 2],
    pub stamp: Stamp,
    pub checksum: Option<u32>,
    pub connection: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Stamp {
    pub update_id: u64,
    /// The venue's time of it, at the latest.
    pub as_of: i64,
    pub recv_time: i64,
}

/// Why a book can no longer be trusted.
#[derive(Clone, Copy)]
pub enum Break {
    Gap { at: u64, got: u64 },
    Backwards { at: u64, got: u64 },
    Checksum,
    Crossed,
    OutOfRange,
}

pub enum SnapshotOutcome {
    /// With the time of the last queued delta that was applied on top.
    Loaded(Option<i64>),
    TooOld,
    /// Loaded, but older than the book that was last shown: see [`SyncedBook::catch_up`].
    Withheld,
    /// The book has no use for it, or no deltas would follow it.
    Unwanted,
    Broken(Break),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    sequence_id: u64,
    /// No delta has been applied since the snapshot.
    from_snapshot: bool,
    stamp: Stamp,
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
    /// An id that one connection has jumped to, and until when another may take the book there.
    behind: Option<(u64, i64)>,
    /// The book that was last shown, since a snapshot that was older.
    shown: Option<Stamp>,
    /// That snapshot is either stale or from after the ids started again. Only a delta that follows it can tell.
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

    /// Whether it is valid, and nothing would show that deltas of this connection had been missed.
    pub fn trusts(&self, connection: u32) -> bool {
        self.valid && self.owner == Some(connection)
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
    pub fn quoted_up_to(&mut self, update_id: u64) {
        let shown = self.shown.unwrap_or(self.position.stamp);
        if self.in_stream && !self.valid && update_id > shown.update_id {
            self.shown = Some(Stamp { update_id, ..shown });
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
        // A delta from a little before that book is of a slower connection, and shows no new start.
        let Stamp { update_id, as_of, .. } = self.position.stamp;
        let is_behind =
            |shown: Stamp| update_id < shown.update_id && (0..REORDER_LIMIT).contains(&(shown.as_of - as_of));
        let is_confirmed = !self.shown.is_some_and(is_behind) && std::mem::take(&mut self.on_trial);
        if is_confirmed {
            (self.valid, self.awaiting_snapshot, self.queue) = (true, false, DeltaQueue::default());
        }
        self.shown.take_if(|shown| is_confirmed || update_id >= shown.update_id)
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
    ) -> SnapshotOutcome {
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
        let (mut queue, was_valid) = (std::mem::take(&mut self.queue), self.valid);
        let before = (self.position, self.shown.take());
        let shown = before.1.unwrap_or(self.position.stamp);
        let is_older = self.in_stream && end.from_snapshot && (1..shown.update_id).contains(&start.stamp.update_id);
        // A replacement connection can be a little behind the old one.
        let takes_over = was_valid && self.owner.is_some();
        let can_be_tried = !takes_over && (sequence_id.is_some() || snapshot.checksum.is_some());
        (self.position, self.owner) = (start, sequence_id.is_none().then_some(snapshot.connection));
        let loaded = self.load(snapshot, depth, &mut queue);
        (self.valid, self.on_trial, self.disconnected, self.doubted) = (loaded.is_ok(), false, false, false);
        match loaded {
            Ok(()) if is_older && (takes_over || can_be_tried) => {
                (self.valid, self.on_trial, self.shown) = (takes_over, can_be_tried, Some(shown));
                SnapshotOutcome::Withheld
            }
            Ok(()) => SnapshotOutcome::Loaded((!end.from_snapshot).then_some(end.stamp.as_of)),
            Err(reason) => {
                ((self.position, self.shown), self.behind) = (before, None);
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
        if !bridges || ((self.valid || self.queue.is_empty()) && end.sequence_id < now.sequence_id) {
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

impl Position {
    /// Moves past a delta if it comes next. `false` if it is already in the book.
    #[inline(always)]
    fn advance(&mut self, stamp: Stamp, sequence: Sequence) -> Result<bool, Break> {
        let (at, got) = (self.sequence_id, sequence.last());
        // Where ids may rightly fall, only its time tells a repeat from what follows a lost fall.
        let slack = if let Sequence::Linked { .. } = sequence { 0 } else { REORDER_LIMIT };
        match sequence.after(at, self.from_snapshot) {
            Continuity::Next => {
                *self = Position { sequence_id: got, from_snapshot: false, stamp };
                Ok(true)
            }
            Continuity::Old if got < at && stamp.as_of > self.stamp.as_of + slack => Err(Break::Backwards { at, got }),
            Continuity::Old => Ok(false),
            Continuity::Gap => Err(Break::Gap { at, got }),
        }
    }
}

impl From<OutOfRange> for Break {
    fn from(_: OutOfRange) -> Self {
        Break::OutOfRange
    }
}

impl Break {
    pub fn kind(self) -> EventKind {
        match self {
            Break::Gap { .. } | Break::Backwards { .. } | Break::Checksum => EventKind::Gap,
            Break::Crossed => EventKind::Crossed,
            Break::OutOfRange => EventKind::Refused,
        }
    }
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Break::Gap { at, got } => {
                write!(f, "the book is at update {at}, and the delta up to {got} does not follow")
            }
            Break::Backwards { at, got } => write!(f, "update ids fell from {at} to {got} while time went on"),
            Break::Checksum => write!(f, "the book does not match the venue's checksum"),
            Break::Crossed => write!(f, "the best bid is at or above the best ask"),
            Break::OutOfRange => write!(f, "prices span over 18 digits, or a side has over {MAX_LEVELS_A_SIDE} levels"),
        }
    }
}
