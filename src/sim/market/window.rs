//! One depth channel's view of a book: the best levels as its subscribers last heard of them.
//! It keeps no copy of the book, only how far it reaches and what has changed within that since.

use std::collections::BTreeMap;
use std::mem;

use crate::sim::book::{Book, Side};
use crate::sim::event::WHOLE_BOOK;

pub struct Window {
    side: Side,
    depth: usize,
    /// The worst price inside.
    edge: i64,
    /// What subscribers hold at each price that has changed.
    held: BTreeMap<i64, i64>,
}

impl Window {
    /// The book must always be deeper than the window, or never.
    pub fn new(book: &Book<i64>, side: Side, depth: usize) -> Self {
        let last = if depth == WHOLE_BOOK { None } else { book.levels(side).nth(depth - 1) };
        let depth = if last.is_some() { depth } else { WHOLE_BOOK };
        Self { side, depth, edge: last.map_or(i64::MAX * side.outward(), |level| level.0), held: BTreeMap::new() }
    }

    fn covers(&self, price: i64) -> bool {
        price * self.side.outward() <= self.edge * self.side.outward()
    }

    /// Returns whether the change is inside.
    pub fn note(&mut self, price: i64, size_before: i64) -> bool {
        let is_inside = self.covers(price);
        if is_inside {
            self.held.entry(price).or_insert(size_before);
        }
        is_inside
    }

    /// What subscribers hold, best first.
    pub fn levels(&self, book: &Book<i64>) -> Vec<(i64, i64)> {
        let mut levels: BTreeMap<_, _> = book.levels(self.side).take_while(|level| self.covers(level.0)).collect();
        levels.extend(&self.held);
        levels.retain(|_, size| *size > 0);
        self.best_first(levels)
    }

    /// The changes that bring subscribers up to date, best first.
    pub fn advance(&mut self, book: &Book<i64>, deletes_pushed_out: bool) -> Vec<(i64, i64)> {
        let (side, held) = (self.side, mem::take(&mut self.held));
        let mut changes: BTreeMap<_, _> = held.keys().map(|&price| (price, book.size_at(side, price))).collect();
        if self.depth == WHOLE_BOOK {
            return self.best_first(changes);
        }
        let count = |levels: &BTreeMap<i64, i64>| levels.values().filter(|&&size| size > 0).count() as i64;
        let surplus = count(&changes) - count(&held);
        changes.retain(|price, size| held[price] != *size);
        for _ in 0..surplus {
            let Some(worst) = book.price_up_to(side, self.edge) else { break };
            changes.remove(&worst);
            if deletes_pushed_out && held.get(&worst) != Some(&0) {
                changes.insert(worst, 0);
            }
            self.edge = worst - side.outward();
        }
        for _ in surplus..0 {
            let Some(next) = book.price_from(side, self.edge + side.outward()) else { break };
            changes.insert(next, book.size_at(side, next));
            self.edge = next;
        }
        self.best_first(changes)
    }

    fn best_first(&self, levels: BTreeMap<i64, i64>) -> Vec<(i64, i64)> {
        if self.side == Side::Bid { levels.into_iter().rev().collect() } else { levels.into_iter().collect() }
    }
}
