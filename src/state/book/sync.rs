//! Decides for each delta and snapshot whether to apply, queue or drop it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::queue::DeltaQueue;
use super::{Book, MAX_LEVELS_A_SIDE, OutOfRange};
use crate::market::{Continuity, EventKind, Level, Sequence};
use crate::state::REORDER_LIMIT;

pub struct Delta<'a> {
    pub sides: [&'a [Level]; 2],
    pub sequence: Sequence,
    pub time: i64,
    pub recv_time: i64,
}

pub struct Snapshot<'a> {
    pub sides: [&'a [Level]; 2],
    pub update_id: u64,
    pub depth_limit: u32,
    /// When it was taken, at the latest.
    pub as_of: i64,
}

/// Why a book can no longer be trusted.
#[derive(Clone, Copy)]
pub enum Break {
    Gap { at: u64, got: u64 },
    Backwards { at: u64, got: u64 },
    Crossed,
    OutOfRange,
}

pub enum SnapshotOutcome {
    /// With the time of the last queued delta that was applied on top.
    Loaded(Option<i64>),
    TooOld,
    /// No deltas would follow it.
    Unwanted,
    Broken(Break),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    update_id: u64,
    /// No delta has been applied since the snapshot.
    from_snapshot: bool,
    as_of: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SyncedBook {
    book: Book,
    valid: bool,
    position: Position,
    /// A snapshot has been asked for, so deltas are queued, also while the book is valid.
    awaiting_snapshot: bool,
    queue: DeltaQueue,
    disconnected: bool,
}

impl SyncedBook {
    #[inline]
    pub fn valid(&self) -> Option<&Book> {
        self.valid.then_some(&self.book)
    }

    pub fn update_id(&self) -> u64 {
        self.position.update_id
    }

    /// The venue's time of [`Self::update_id`], at the latest.
    pub fn as_of(&self) -> i64 {
        self.position.as_of
    }

    /// Whether to ask for a snapshot now. It says yes once, until that snapshot has come.
    #[inline]
    pub fn claim_request(&mut self, levels: usize) -> bool {
        let needed = !self.awaiting_snapshot && !self.disconnected && (!self.valid || self.book.nears_edge(levels));
        self.awaiting_snapshot |= needed;
        needed
    }

    pub fn request_failed(&mut self) {
        self.awaiting_snapshot = false;
    }

    pub fn connected(&mut self) {
        self.disconnected = false;
    }

    pub fn disconnect(&mut self) {
        (self.valid, self.awaiting_snapshot, self.disconnected) = (false, false, true);
        self.queue = DeltaQueue::default();
    }

    pub fn invalidate(&mut self) {
        self.valid = false;
    }

    /// Says whether the delta was applied.
    #[inline]
    pub fn delta(&mut self, delta: &Delta) -> Result<bool, Break> {
        self.disconnected = false;
        let outcome = if self.valid { self.follow(delta) } else { Ok(false) };
        if outcome.is_err() {
            (self.valid, self.queue) = (false, DeltaQueue::default());
        }
        if self.awaiting_snapshot || !self.valid {
            self.queue.push(delta);
        }
        outcome
    }

    #[inline]
    fn follow(&mut self, delta: &Delta) -> Result<bool, Break> {
        if !self.position.advance(delta)? {
            return Ok(false);
        }
        self.book.apply(delta.sides)?;
        if self.book.is_crossed() { Err(Break::Crossed) } else { Ok(true) }
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> SnapshotOutcome {
        self.awaiting_snapshot = false;
        if self.disconnected {
            return SnapshotOutcome::Unwanted;
        }
        let start = Position { update_id: snapshot.update_id, from_snapshot: true, as_of: snapshot.as_of };
        // A valid book must outlive a snapshot that turns out to be useless, so look before loading.
        let mut end = start;
        let bridges = self.queue.iter().all(|delta| end.advance(&delta).is_ok());
        if !bridges || ((self.valid || self.queue.is_empty()) && end.update_id < self.position.update_id) {
            return SnapshotOutcome::TooOld;
        }
        let mut queue = std::mem::take(&mut self.queue);
        self.position = start;
        let loaded = self.load(snapshot, &mut queue);
        self.valid = loaded.is_ok();
        match loaded {
            Ok(()) => SnapshotOutcome::Loaded((!end.from_snapshot).then_some(end.as_of)),
            Err(reason) => {
                self.position = Position::default();
                SnapshotOutcome::Broken(reason)
            }
        }
    }

    fn load(&mut self, snapshot: &Snapshot, queue: &mut DeltaQueue) -> Result<(), Break> {
        self.book.load(snapshot.sides, snapshot.depth_limit)?;
        for delta in queue.iter() {
            self.follow(&delta)?;
        }
        if self.book.is_crossed() { Err(Break::Crossed) } else { Ok(()) }
    }
}

impl Position {
    /// Moves past `delta` if it comes next. `false` if it is already in the book.
    #[inline]
    fn advance(&mut self, delta: &Delta) -> Result<bool, Break> {
        let (at, got) = (self.update_id, delta.sequence.last());
        match delta.sequence.after(at, self.from_snapshot) {
            Continuity::Next => {
                *self = Position { update_id: got, from_snapshot: false, as_of: delta.time };
                Ok(true)
            }
            Continuity::Old if got < at && delta.time > self.as_of + REORDER_LIMIT => Err(Break::Backwards { at, got }),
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
            Break::Gap { .. } | Break::Backwards { .. } => EventKind::Gap,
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
            Break::Crossed => write!(f, "the best bid is at or above the best ask"),
            Break::OutOfRange => write!(f, "prices span over 18 digits, or a side has over {MAX_LEVELS_A_SIDE} levels"),
        }
    }
}
