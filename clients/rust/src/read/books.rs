//! Full books, rebuilt from `cdm_lob_incremental`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::cursor::Filter;
use super::{Poll, Restart, TypedReader, Wait, Waited};
use crate::error::Result;
use crate::rows::{BookChange, Header, flags};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub price: f64,
    pub size: f64,
}

/// The bids or the asks.
#[derive(Clone, Debug, Default)]
pub struct Side {
    /// By rank. `None` until a snapshot has begun.
    levels: Option<BTreeMap<i64, Level>>,
    known_to: Option<f64>,
}

impl Side {
    /// Best first.
    pub fn levels(&self) -> impl Iterator<Item = Level> {
        self.levels.iter().flat_map(BTreeMap::values).copied()
    }

    pub fn depth(&self) -> usize {
        self.levels.as_ref().map_or(0, BTreeMap::len)
    }

    /// The price beyond which levels may be missing, if the venue cut its snapshot off.
    pub fn known_to(&self) -> Option<f64> {
        self.known_to
    }

    fn apply(&mut self, &BookChange { action, side, price, size, .. }: &BookChange) {
        if action == BookChange::CLEAR {
            *self = Self { levels: Some(BTreeMap::new()), known_to: (!price.is_nan()).then_some(price) };
        } else if let Some(levels) = &mut self.levels {
            // The bits of an `f64` are in the order of its magnitude.
            let ascending = price.abs().to_bits() as i64 * if price < 0.0 { -1 } else { 1 };
            let rank = if side > 0 { -ascending } else { ascending };
            if size == 0.0 {
                levels.remove(&rank)
            } else {
                levels.insert(rank, Level { price, size })
            };
        }
    }
}

/// One instrument's book after a whole message.
#[derive(Clone, Debug, Default)]
pub struct FullBook {
    /// Of the last change.
    pub header: Header,
    pub update_id: u64,
    pub bids: Side,
    pub asks: Side,
}

impl FullBook {
    fn is_whole(&self) -> bool {
        self.bids.levels.is_some() && self.asks.levels.is_some()
    }

    fn apply(&mut self, change: &BookChange) {
        (self.header, self.update_id) = (change.header, change.update_id);
        match change.side {
            0 => (self.bids, self.asks) = Default::default(),
            1.. => self.bids.apply(change),
            _ => self.asks.apply(change),
        }
    }
}

/// Keeps the books of some instruments. A book exists from its first whole snapshot until it is invalid, or rows are
/// missed, or the table restarts; then it is back with the next snapshot.
pub struct Books {
    changes: TypedReader<BookChange>,
    /// Not the reader's, as the row that ends a message may be another instrument's.
    filter: Filter,
    books: BTreeMap<u64, FullBook>,
    /// Each shard's rows of a message that has not ended.
    staged: BTreeMap<u8, Vec<BookChange>>,
    /// The instruments whose change is yet to be told.
    changed: BTreeSet<u64>,
}

impl Books {
    /// Catches up with the log, which gives a late reader every book whose snapshot is still in it.
    pub(super) fn new(changes: TypedReader<BookChange>, instruments: &[u64]) -> Result<Self> {
        let (filter, books, staged) = (Filter::new(instruments), BTreeMap::new(), BTreeMap::new());
        let mut this = Self { changes, filter, books, staged, changed: BTreeSet::new() };
        while this.poll()? != Poll::Empty {}
        this.changed = this.books.iter().filter(|(_, book)| book.is_whole()).map(|(&id, _)| id).collect();
        Ok(this)
    }

    /// Applies the next message. `Row` names an instrument whose book has changed, appeared or become invalid. After
    /// `Missed`, `Restarted` or an error, all books are gone. It never waits.
    pub fn poll(&mut self) -> Result<Poll<u64>> {
        loop {
            if let Some(instrument) = self.changed.pop_first() {
                return Ok(Poll::Row(instrument));
            }
            match self.changes.poll() {
                Ok(Poll::Row(change)) => self.stage(change),
                Ok(Poll::Empty) => return Ok(Poll::Empty),
                loss => {
                    self.books.clear();
                    self.staged.clear();
                    return loss.map(|notice| notice.map(|change| change.header.instrument));
                }
            }
        }
    }

    /// See [`Reader::wait`](super::Reader::wait).
    pub fn wait(&mut self, how: Wait, timeout: Duration) -> Result<Waited> {
        if self.changed.is_empty() { self.changes.wait(how, timeout) } else { Ok(Waited::Ready) }
    }

    pub fn last_restart(&self) -> Restart {
        self.changes.last_restart()
    }

    /// The book as of the last poll, if it is known and valid. It is an error if its writer is dead or hung.
    pub fn book(&mut self, instrument: u64) -> Result<Option<&FullBook>> {
        let shard = self.last_known(instrument).map(|book| book.header.shard());
        for cursor in &mut self.changes.reader.log.cursors {
            if shard.is_none_or(|shard| shard == cursor.file.shard) {
                cursor.pulse.state().require_alive(&cursor.file.path)?;
            }
        }
        Ok(self.last_known(instrument))
    }

    /// The same whatever the writer's state: for tools, not for trading.
    pub fn last_known(&self, instrument: u64) -> Option<&FullBook> {
        self.books.get(&instrument).filter(|book| book.is_whole())
    }

    fn stage(&mut self, change: BookChange) {
        let staged = self.staged.entry(change.header.shard()).or_default();
        if self.filter.admits(change.header.instrument) {
            staged.push(change);
        }
        if !change.header.has(flags::LAST_IN_MESSAGE) {
            return;
        }
        for change in staged.drain(..) {
            let book = self.books.entry(change.header.instrument).or_default();
            let was_whole = book.is_whole();
            book.apply(&change);
            if was_whole || book.is_whole() {
                self.changed.insert(change.header.instrument);
            }
        }
    }
}
