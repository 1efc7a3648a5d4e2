//! The exchange's side of one instrument: matches orders against the book, numbers every change and reports it.
//! Prices are counted in ticks and sizes in lots.

use std::collections::BTreeMap;
use std::mem;

use fastrand::Rng;

use super::profile::Profile;
use crate::sim::book::{Book, Side, Top};
use crate::sim::event::{Delta, Event, Level, Snapshot, Trade};

/// Ids between the opening book and the first update sent, which make that book stale to every client.
const UNSEEN_UPDATES: u64 = 1000;

/// Fills at one price and on one side that have not been reported as an aggregate yet.
struct OpenAggregate {
    first: Trade,
    lots: i64,
}

pub struct Engine {
    pub profile: Profile,
    /// The wall time of whatever happens next.
    pub now: i64,
    pub events: Vec<Event>,
    /// The top of the book at each update id that changed it, if someone wants that kept.
    pub history: Option<BTreeMap<u64, Top>>,
    book: Book<i64>,
    rng: Rng,
    update_id: u64,
    fill_id: u64,
    aggregate_id: u64,
    aggregate: Option<OpenAggregate>,
    /// The sizes, by side and price, that the next delta will carry.
    unsent: [BTreeMap<i64, i64>; 2],
    first_unsent_id: Option<u64>,
    last_sent_id: u64,
    last_change: i64,
}

impl Engine {
    pub fn new(profile: Profile, book: Book<i64>) -> Self {
        let mut rng = Rng::with_seed(!profile.seed);
        let update_id = profile.opening_id() + UNSEEN_UPDATES;
        let fill_id = rng.u64(100_000_000..4_000_000_000);
        Self {
            profile,
            now: 0,
            events: Vec::new(),
            history: None,
            book,
            rng,
            update_id,
            fill_id,
            aggregate_id: fill_id / 2,
            aggregate: None,
            unsent: Default::default(),
            first_unsent_id: None,
            last_sent_id: update_id,
            last_change: 0,
        }
    }

    /// Call before the first step.
    pub fn keep_history(&mut self) {
        self.history = Some(BTreeMap::from([(self.profile.opening_id(), self.top())]));
    }

    pub fn book(&self) -> &Book<i64> {
        &self.book
    }

    pub fn best(&self, side: Side) -> (i64, i64) {
        self.book.levels(side).next().expect("the traders never empty a side")
    }

    pub fn best_ask(&self) -> Level {
        self.level(self.best(Side::Ask))
    }

    pub fn snapshot(&self, limit: usize) -> Snapshot {
        let side = |side| self.book.levels(side).take(limit).map(|level| self.level(level)).collect();
        Snapshot { update_id: self.update_id, bids: side(Side::Bid), asks: side(Side::Ask) }
    }

    /// One update: the level's new size.
    pub fn set(&mut self, side: Side, price: i64, lots: i64) {
        let best_before = self.best(side);
        self.book.set(side, price, lots);
        self.update_id += self.rng.u64(1..=self.profile.habits.max_id_step);
        self.unsent[side as usize].insert(price, lots);
        self.first_unsent_id.get_or_insert(self.update_id);
        self.last_change = self.now;
        if self.best(side) != best_before {
            let bid = self.level(self.best(Side::Bid));
            self.events.push(Event::Quote { update_id: self.update_id, bid, ask: self.best_ask() });
        }
        if let Some(mut history) = self.history.take() {
            let top = self.top();
            if history.values().next_back() != Some(&top) {
                history.insert(self.update_id, top);
            }
            self.history = Some(history);
        }
    }

    /// An immediate-or-cancel order against the `resting` side, at prices no worse than `limit`.
    pub fn take(&mut self, resting: Side, mut lots: i64, limit: i64) {
        loop {
            let (price, available) = self.best(resting);
            if lots == 0 || (price - limit) * resting.outward() > 0 {
                break;
            }
            let taken = lots.min(available);
            let mut unfilled = taken;
            while unfilled > 0 {
                // A level is a queue of orders, and each gives a fill of its own.
                let fill = if self.rng.f64() < 0.6 { unfilled } else { self.rng.i64(1..=unfilled) };
                self.fill(price, fill, resting == Side::Ask);
                unfilled -= fill;
            }
            self.set(resting, price, available - taken);
            lots -= taken;
        }
        if !self.profile.habits.aggregates_across_orders {
            self.close_aggregate();
        }
    }

    /// Reports what has been held back for the interval.
    pub fn flush(&mut self) {
        self.close_aggregate();
        let Some(first_id) = self.first_unsent_id.take() else { return };
        let [bids, asks] = mem::take(&mut self.unsent);
        let delta = Delta {
            previous_id: mem::replace(&mut self.last_sent_id, self.update_id),
            first_id,
            last_id: self.update_id,
            bids: bids.into_iter().rev().map(|level| self.level(level)).collect(),
            asks: asks.into_iter().map(|level| self.level(level)).collect(),
        };
        self.events.push(Event::Delta { delta, changed: self.last_change });
    }

    fn fill(&mut self, ticks: i64, lots: i64, bought: bool) {
        let (price, size) = self.level((ticks, lots));
        if self.aggregate.as_ref().is_some_and(|open| (open.first.price, open.first.bought) != (price, bought)) {
            self.close_aggregate();
        }
        self.fill_id += 1;
        let fill = Trade { id: self.fill_id, time: self.now, price, size, bought };
        self.aggregate.get_or_insert(OpenAggregate { first: fill, lots: 0 }).lots += lots;
        self.events.push(Event::Fill(fill));
    }

    fn close_aggregate(&mut self) {
        let Some(OpenAggregate { first, lots }) = self.aggregate.take() else { return };
        self.aggregate_id += 1;
        let trade = Trade { id: self.aggregate_id, size: self.profile.lot.times(lots as u64), ..first };
        self.events.push(Event::Aggregate { trade, first_fill: first.id, last_fill: self.fill_id });
    }

    fn top(&self) -> Top {
        let Snapshot { bids, asks, .. } = self.snapshot(Top::LEVELS);
        let floats = |levels: Vec<Level>| levels.iter().map(|(price, size)| (price.to_f64(), size.to_f64())).collect();
        Top { bids: floats(bids), asks: floats(asks) }
    }

    fn level(&self, (ticks, lots): (i64, i64)) -> Level {
        (self.profile.tick.times(ticks as u64), self.profile.lot.times(lots as u64))
    }
}
