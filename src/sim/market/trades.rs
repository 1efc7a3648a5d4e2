//! Numbers an instrument's fills, and reports them singly, in batches and as aggregates.

use std::mem;

use super::profile::Profile;
use crate::sim::event::{Channel, Event, Trade};
use crate::sim::tape::{Tape, TapeQuery};
use crate::sim::venue::Batching;

/// So that a subscriber at the very start is told of past trades too.
const FILLS_BEFORE_OPENING: u64 = 3;

pub struct TradeDesk {
    profile: Profile,
    pub last_fill: Trade,
    batch: Vec<Trade>,
    /// Fills at one price and on one side that have not been reported as an aggregate yet.
    aggregate: Option<Trade>,
    aggregate_id: u64,
    fills: Tape,
    aggregates: Tape,
}

impl TradeDesk {
    /// `past` is the last fill before the opening.
    pub fn new(profile: Profile, past: Trade) -> Self {
        let mut fills = Tape::default();
        for age in (0..FILLS_BEFORE_OPENING).rev() {
            fills.push(Trade { id: past.id - age, time: past.time - age as i64, ..past });
        }
        let (aggregate_id, aggregates) = (past.id / 2, Tape::default());
        Self { profile, last_fill: past, batch: Vec::new(), aggregate: None, aggregate_id, fills, aggregates }
    }

    pub fn history(&self, query: &TapeQuery) -> Vec<Trade> {
        if query.aggregated { self.aggregates.select(query) } else { self.fills.select(query) }
    }

    /// Gives the fill its id, and a time of its own for venues that page through trades by time.
    pub fn fill(&mut self, fill: Trade, events: &mut Vec<(Channel, Event)>) {
        if self.aggregate.is_some_and(|open| (open.price, open.bought) != (fill.price, fill.bought)) {
            self.close_aggregate(events);
        }
        let last = self.last_fill;
        let (id, moved) = (last.id + 1, fill.price != last.price);
        let (time, rose) = (fill.time.max(last.time + 1), if moved { fill.price > last.price } else { last.rose });
        let fill = Trade { id, first_fill: id, last_fill: id, time, moved, rose, ..fill };
        self.last_fill = fill;
        if self.profile.habits.aggregates.is_some() {
            let merge = |open: Trade| Trade { size: open.size.plus(fill.size), last_fill: id, ..open };
            self.aggregate = Some(self.aggregate.map_or(fill, merge));
        }
        self.batch.push(fill);
        if self.profile.habits.fills == Batching::Single {
            self.close_batch(events);
        }
    }

    /// Reports what the venue holds back until such a moment.
    pub fn close(&mut self, is_due: impl Fn(Batching) -> bool, events: &mut Vec<(Channel, Event)>) {
        if is_due(self.profile.habits.fills) {
            self.close_batch(events);
        }
        if self.profile.habits.aggregates.is_some_and(is_due) {
            self.close_aggregate(events);
        }
    }

    fn close_batch(&mut self, events: &mut Vec<(Channel, Event)>) {
        if !self.batch.is_empty() {
            self.batch.iter().for_each(|&fill| self.fills.push(fill));
            events.push((Channel::Fills, Event::Fills(mem::take(&mut self.batch))));
        }
    }

    fn close_aggregate(&mut self, events: &mut Vec<(Channel, Event)>) {
        let Some(open) = self.aggregate.take() else { return };
        self.aggregate_id += 1;
        let id = if self.profile.habits.numbers_aggregates { self.aggregate_id } else { open.last_fill };
        let aggregate = Trade { id, ..open };
        self.aggregates.push(aggregate);
        events.push((Channel::Aggregates, Event::Aggregate(aggregate)));
    }
}
