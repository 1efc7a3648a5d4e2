//! The order flow of one instrument. A hidden fair price wanders, and orders pull the book after it.
//! Prices are counted in ticks and sizes in lots.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use fastrand::Rng;

use super::engine::Engine;
use super::profile::{Profile, Scale};
use crate::sim::book::{Book, Side};

/// The deviation of the fair price over a second, as a share of it.
const VOLATILITY: f64 = 1.5e-4;

/// Keeps an endless market within reach of its tick and its opening book.
const REVERSION_SECONDS: f64 = 4.0 * 3600.0;

/// The usual gap between levels, and how far a quote may trail the fair price, as shares of the price.
const SPACING: f64 = 4e-6;
const TOLERANCE: f64 = 5e-5;

/// Quiet spells, ordinary trading and bursts: the pace of each, and its mean length in seconds.
const MOODS: [(f64, f64); 4] = [(0.2, 0.8), (0.8, 1.0), (1.5, 0.5), (6.0, 0.12)];

/// Levels a side, beyond those that the deepest snapshot shows.
const HIDDEN_LEVELS: usize = 1000;

/// Levels a side, which keep clear of the depths that venues offer, so that each window is always full or never.
const MINIATURE_LEVELS: RangeInclusive<usize> = 140..=160;

pub struct Traders {
    rng: Rng,
    scale: Scale,
    actions_per_second: f64,
    opening_price: f64,
    fair_price: f64,
    spacing: i64,
    median_lots: f64,
    depth: usize,
    pace: f64,
    /// In nanoseconds of market time.
    mood_ends: i64,
    next_action: i64,
}

impl Traders {
    pub fn new(profile: Profile) -> Self {
        let opening_price = (profile.opening_price / profile.tick.to_f64()).round();
        let mut traders = Self {
            rng: Rng::with_seed(profile.seed),
            scale: profile.scale,
            actions_per_second: profile.actions_per_second,
            opening_price,
            fair_price: opening_price,
            spacing: ((opening_price * SPACING) as i64).max(1),
            median_lots: profile.order_notional / profile.opening_price / profile.base_per_lot(),
            depth: match profile.scale {
                Scale::Real => profile.habits.snapshot_limit + HIDDEN_LEVELS,
                Scale::Miniature => *MINIATURE_LEVELS.start(),
            },
            pace: 1.0,
            mood_ends: 0,
            next_action: 0,
        };
        traders.schedule();
        traders
    }

    pub fn opening_book(&mut self) -> Book<i64> {
        let [bids, asks] = [Side::Bid, Side::Ask].map(|side| {
            let mut price = self.opening_price as i64 + side as i64;
            let mut levels = Vec::with_capacity(self.depth);
            while levels.len() < self.depth && price > 0 {
                levels.push((price, self.size()));
                price += self.gap() * side.outward();
            }
            levels
        });
        Book::new(bids, asks)
    }

    pub fn next_action(&self) -> i64 {
        self.next_action
    }

    pub fn act(&mut self, engine: &mut Engine) {
        self.move_fair_price();
        let side = if self.rng.bool() { Side::Bid } else { Side::Ask };
        match (self.scale, self.rng.u8(..100)) {
            (Scale::Real, 0..2) | (Scale::Miniature, 0..20) => self.trade(engine, side),
            (Scale::Real, 2..22) | (Scale::Miniature, 20..60) => self.work_the_top(engine, side),
            _ => self.work_the_depth(engine, side),
        }
        match self.scale {
            Scale::Real => {
                self.tend_far_end(engine, side, self.depth - HIDDEN_LEVELS / 2..=self.depth + HIDDEN_LEVELS / 2);
            }
            Scale::Miniature => {
                while [side, side.opposite()].into_iter().any(|side| self.tend_far_end(engine, side, MINIATURE_LEVELS))
                {
                }
            }
        }
        self.schedule();
    }

    /// The step is per action, so that bursts are also the volatile spells.
    fn move_fair_price(&mut self) {
        let seconds = 1.0 / self.actions_per_second;
        let pull = (self.opening_price / self.fair_price).ln() * seconds / REVERSION_SECONDS;
        self.fair_price *= 1.0 + pull + VOLATILITY * seconds.sqrt() * self.normal();
    }

    /// An order that knows nothing of the fair price. Most are small, and a few sweep several levels.
    fn trade(&mut self, engine: &mut Engine, resting: Side) {
        let limit = engine.best(resting).0 + 20 * self.spacing * resting.outward();
        engine.take(resting, (self.size() / self.rng.i64(1..20)).max(1), limit);
    }

    fn work_the_top(&mut self, engine: &mut Engine, side: Side) {
        let (bid, ask) = (engine.best(Side::Bid).0, engine.best(Side::Ask).0);
        let (threatened, exposed) =
            if self.fair_price > (bid + ask) as f64 / 2.0 { (Side::Ask, ask) } else { (Side::Bid, bid) };
        let lag = (self.fair_price - exposed as f64) * threatened.outward() as f64;
        if lag > self.fair_price * TOLERANCE {
            // The fair price has passed the quote: it is picked off, or withdrawn in time.
            if self.rng.u8(..100) < 15 {
                let reach = if self.scale == Scale::Real { i64::MAX } else { 20 * self.spacing };
                let limit = exposed + (self.fair_price as i64 - exposed).clamp(-reach, reach);
                engine.take(threatened, 4 * self.size(), limit);
            } else {
                engine.set(threatened, exposed, 0);
            }
        } else if ask - bid > 1 {
            engine.set(threatened.opposite(), exposed - threatened.outward(), self.size());
        } else {
            let (price, lots) = engine.best(side);
            let change = (self.size() / 4).max(1);
            let shrinks = lots > change && self.rng.u8(..100) < 60;
            engine.set(side, price, if shrinks { lots - change } else { lots + change });
        }
    }

    /// Adds where the book is sparse and cancels where it is dense, so its shape lasts however far the price goes.
    fn work_the_depth(&mut self, engine: &mut Engine, side: Side) {
        let rank = (self.depth as f64).powf(self.rng.f64().powf(1.5));
        let price = engine.best(side).0 + (rank * self.spacing as f64) as i64 * side.outward();
        match engine.book().price_from(side, price) {
            Some(near) if (near - price).abs() < self.spacing => {
                engine.set(side, near, if self.rng.bool() { 0 } else { self.size() });
            }
            Some(_) => engine.set(side, price, self.size()),
            None => {}
        }
    }

    /// Holds the number of levels steady as the price eats into one side and leaves the other behind.
    /// Says whether it has changed a level.
    fn tend_far_end(&mut self, engine: &mut Engine, side: Side, levels: RangeInclusive<usize>) -> bool {
        let Some(worst) = engine.book().worst_price(side) else { return false };
        let depth = engine.book().depth(side);
        if depth > *levels.end() {
            engine.set(side, worst, 0);
        } else if depth < *levels.start() {
            let beyond = worst + self.gap() * side.outward();
            if beyond > 0 {
                engine.set(side, beyond, self.size());
            }
        }
        engine.book().depth(side) != depth
    }

    fn schedule(&mut self) {
        loop {
            let due = self.next_action + self.wait(1.0 / (self.actions_per_second * self.pace));
            if due <= self.mood_ends {
                self.next_action = due;
                return;
            }
            // Waits have no memory, so the next mood can simply draw a new one.
            let (pace, seconds) = MOODS[self.rng.usize(..MOODS.len())];
            (self.pace, self.next_action) = (pace, self.mood_ends);
            self.mood_ends += self.wait(seconds);
        }
    }

    /// Exponentially distributed nanoseconds.
    fn wait(&mut self, mean_seconds: f64) -> i64 {
        1 + (-(1.0 - self.rng.f64()).ln() * mean_seconds * 1e9) as i64
    }

    fn gap(&mut self) -> i64 {
        self.rng.i64(1..=2 * self.spacing)
    }

    fn size(&mut self) -> i64 {
        ((self.median_lots * (1.3 * self.normal()).exp()) as i64).max(1)
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.rng.f64()).ln()).sqrt() * (TAU * self.rng.f64()).cos()
    }
}
