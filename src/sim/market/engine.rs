//! The exchange's side of one instrument: matches orders against the book, numbers every change and reports it.
//! Prices are counted in ticks and sizes in lots.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::depth::DepthChannel;
use super::perpetual::Perpetual;
use super::profile::Profile;
use super::trades::TradeDesk;
use crate::sim::book::{Book, Side, Top};
use crate::sim::event::{Channel, Event, Level, Quote, Snapshot, Trade};
use crate::sim::tape::TapeQuery;
use crate::sim::venue::Batching;

/// Ids between the opening book and the first update sent, which make that book stale to every client.
pub const UNSEEN_UPDATES: u64 = 1000;
const PAST_FILLS_SHOWN: usize = 100;

pub struct Engine {
    pub profile: Profile,
    /// The wall time and the market time of whatever happens next.
    pub now: i64,
    pub clock: i64,
    pub events: Vec<(Channel, Event)>,
    /// The top of the book at each update id that changed it, if someone wants that kept.
    pub history: Option<BTreeMap<u64, Top>>,
    pub desk: TradeDesk,
    book: Book<i64>,
    rng: Rng,
    update_id: u64,
    last_change: i64,
    depths: Vec<DepthChannel>,
    /// The last that was reported.
    quote: Quote,
    quote_due: Option<i64>,
    trades_due: Option<i64>,
    perpetual: Option<Perpetual>,
}

impl Engine {
    pub fn new(profile: Profile, book: Book<i64>, now: i64) -> Self {
        let mut rng = Rng::with_seed(!profile.seed);
        let update_id = profile.opening_id() + UNSEEN_UPDATES;
        let best = [Side::Bid, Side::Ask].map(|side| best(&book, side));
        let [bid, ask] = best.map(|level| profile.level(level));
        let id = rng.u64(100_000_000..4_000_000_000);
        let past = Trade { id, update_id, time: now, price: bid.0, size: profile.lot, ..Trade::default() };
        let channel = |&habit| DepthChannel::new(habit, &book, update_id, now);
        Self {
            profile,
            now,
            clock: 0,
            events: Vec::new(),
            history: None,
            desk: TradeDesk::new(profile, past),
            depths: profile.habits.depths.iter().map(channel).collect(),
            book,
            rng,
            update_id,
            last_change: now,
            quote: Quote { update_id, number: 1000, time: now, bid, ask, last_price: past.price },
            quote_due: None,
            trades_due: None,
            perpetual: profile.is_perpetual.then(|| Perpetual::new(&profile, (best[0].0, update_id), now)),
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
        best(&self.book, side)
    }

    pub fn best_ask(&self) -> Level {
        self.profile.level(self.best(Side::Ask))
    }

    /// The book as it is now, which may be between two deltas.
    pub fn snapshot(&self, limit: usize) -> Snapshot {
        let [bids, asks] = [Side::Bid, Side::Ask].map(|side| self.profile.levels(self.book.levels(side).take(limit)));
        Snapshot { update_id: self.update_id, number: 0, time: self.last_change, bids, asks }
    }

    /// What has been reported on the channel so far, in one event that the next ones follow from.
    pub fn summary(&self, channel: &Channel) -> Option<Event> {
        Some(match channel {
            Channel::Depth(levels) => {
                let depth = self.depths.iter().find(|depth| depth.habit.levels == *levels)?;
                Event::Book(depth.snapshot(&self.book, &self.profile))
            }
            Channel::Quotes => Event::StandingQuote(self.quote),
            Channel::Fills => Event::PastFills(self.desk.history(&TapeQuery::latest(PAST_FILLS_SHOWN))),
            Channel::Funding => Event::Funding { current: self.perpetual.as_ref()?.funding, previous: None },
            _ => return None,
        })
    }

    /// One update: the level's new size.
    pub fn set(&mut self, side: Side, price: i64, lots: i64) {
        let best_before = self.best(side);
        let lots_before = self.book.set(side, price, lots);
        self.update_id += self.rng.u64(1..=self.profile.habits.max_id_step);
        self.last_change = self.now;
        for depth in &mut self.depths {
            let interval = depth.habit.interval;
            depth.note(side, (price, lots_before), self.update_id, || self.profile.next_beat(self.clock, interval));
        }
        if self.best(side) != best_before {
            match self.profile.habits.quotes {
                Some(Batching::Every(interval)) => self.quote_due = Some(self.profile.next_beat(self.clock, interval)),
                Some(_) => self.report_quote(),
                None => {}
            }
        }
        let is_near_top =
            |_: &mut _| self.book.levels(side).take(Top::LEVELS).any(|it| (it.0 - price) * side.outward() >= 0);
        if let Some(mut history) = self.history.take_if(is_near_top) {
            let top = self.top();
            if history.values().next_back() != Some(&top) {
                history.insert(self.update_id, top);
            }
            self.history = Some(history);
        }
    }

    /// An immediate-or-cancel order against the `resting` side, at prices no worse than `limit`.
    pub fn take(&mut self, resting: Side, mut lots: i64, limit: i64) {
        let order =
            Trade { update_id: self.update_id, time: self.now, bought: resting == Side::Ask, ..Trade::default() };
        loop {
            let (ticks, available) = self.best(resting);
            if lots == 0 || (ticks - limit) * resting.outward() > 0 {
                break;
            }
            let taken = lots.min(available);
            let mut unfilled = taken;
            while unfilled > 0 {
                // A level is a queue of orders, and each gives a fill of its own.
                let fill = if self.rng.f64() < 0.6 { unfilled } else { self.rng.i64(1..=unfilled) };
                let (price, size) = self.profile.level((ticks, fill));
                self.desk.fill(Trade { price, size, ..order }, &mut self.events);
                unfilled -= fill;
            }
            self.set(resting, ticks, available - taken);
            lots -= taken;
        }
        self.desk.close(|batching| batching == Batching::PerOrder, &mut self.events);
        let habits = self.profile.habits;
        if let (Batching::Every(interval), _) | (_, Some(Batching::Every(interval))) = (habits.fills, habits.aggregates)
        {
            self.trades_due = Some(self.profile.next_beat(self.clock, interval));
        }
    }

    /// The market time at which something that is held back has to be reported.
    pub fn next_report(&self) -> i64 {
        let others = [self.quote_due, self.trades_due, self.perpetual.as_ref().map(|perpetual| perpetual.due)];
        self.depths.iter().map(|depth| depth.due).chain(others).flatten().min().unwrap_or(i64::MAX)
    }

    /// Reports what is due by this market time.
    pub fn report(&mut self, until: i64) {
        if self.trades_due.take_if(|due| *due <= until).is_some() {
            self.desk.close(|_| true, &mut self.events);
        }
        if self.quote_due.take_if(|due| *due <= until).is_some() {
            self.report_quote();
        }
        for index in 0..self.depths.len() {
            let depth = &mut self.depths[index];
            if depth.due.is_some_and(|due| due <= until)
                && let Some(mut delta) = depth.report(&self.book, &self.profile, self.update_id, self.last_change)
            {
                let channel = Channel::Depth(depth.habit.levels);
                delta.top = self.profile.habits.checksum_levels.map(|levels| self.snapshot(levels));
                self.events.push((channel, Event::Delta(delta)));
            }
        }
        if let Some(perpetual) = self.perpetual.as_mut().filter(|perpetual| perpetual.due <= self.clock) {
            perpetual.report(
                &self.profile,
                (best(&self.book, Side::Bid).0, self.update_id),
                self.now,
                &mut self.events,
            );
        }
    }

    fn report_quote(&mut self) {
        let (bid, ask) = (self.profile.level(self.best(Side::Bid)), self.best_ask());
        if (bid, ask) != (self.quote.bid, self.quote.ask) {
            let (number, last_price) = (self.quote.number + 1, self.desk.last_fill.price);
            self.quote = Quote { update_id: self.update_id, number, time: self.last_change, bid, ask, last_price };
            self.events.push((Channel::Quotes, Event::Quote(self.quote)));
        }
    }

    fn top(&self) -> Top {
        let Snapshot { bids, asks, .. } = self.snapshot(Top::LEVELS);
        let [bids, asks] = [bids, asks].map(|side| side.into_iter().map(|level| self.profile.in_base(level)).collect());
        Top { bids, asks }
    }
}

fn best(book: &Book<i64>, side: Side) -> (i64, i64) {
    book.levels(side).next().expect("the traders never empty a side")
}
