//! One instrument's book, as a capture's snapshots and deltas reveal it.

use std::collections::VecDeque;
use std::mem;

use crate::sim::book::{Book, Side};
use crate::sim::decimal::Decimal;
use crate::sim::event::{Delta, Level, Snapshot};

/// Minutes' worth, and a snapshot arrives within seconds of the deltas that it joins.
const MAX_WAITING_DELTAS: usize = 2048;

#[derive(Default)]
pub struct RecordedBook {
    /// With its update id. Unknown before the first snapshot, and from a gap until the next.
    current: Option<(u64, Book<Decimal>)>,
    waiting: VecDeque<Delta>,
    first: Option<Snapshot>,
}

impl RecordedBook {
    pub fn load(&mut self, snapshot: Snapshot) {
        // The deltas that would bring an older snapshot up to date are gone.
        if self.current.as_ref().is_some_and(|(update_id, _)| *update_id > snapshot.update_id) {
            return;
        }
        self.first.get_or_insert_with(|| snapshot.clone());
        self.current = Some((snapshot.update_id, Book::new(snapshot.bids, snapshot.asks)));
        mem::take(&mut self.waiting).into_iter().for_each(|delta| self.apply(delta));
    }

    pub fn apply(&mut self, delta: Delta) {
        match &mut self.current {
            Some((update_id, _)) if delta.last_id <= *update_id => {}
            Some((update_id, book)) if delta.previous_id <= *update_id => {
                for (side, levels) in [(Side::Bid, delta.bids), (Side::Ask, delta.asks)] {
                    for (price, size) in levels {
                        book.set(side, price, size);
                    }
                }
                *update_id = delta.last_id;
            }
            _ => {
                self.current = None;
                if self.waiting.len() == MAX_WAITING_DELTAS {
                    self.waiting.pop_front();
                }
                self.waiting.push_back(delta);
            }
        }
    }

    pub fn best_ask(&self) -> Option<Level> {
        self.current.as_ref()?.1.levels(Side::Ask).next()
    }

    pub fn snapshot(&self, limit: usize) -> Option<Snapshot> {
        let (update_id, book) = self.current.as_ref()?;
        let side = |side| book.levels(side).take(limit).collect();
        Some(Snapshot { update_id: *update_id, bids: side(Side::Bid), asks: side(Side::Ask), ..Snapshot::default() })
    }

    pub fn first_snapshot(&self, limit: usize) -> Option<Snapshot> {
        let mut snapshot = self.first.clone()?;
        snapshot.bids.truncate(limit);
        snapshot.asks.truncate(limit);
        Some(snapshot)
    }
}
