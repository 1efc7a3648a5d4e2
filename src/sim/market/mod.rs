//! The synthetic market: independent instruments, stepped in the order of their own clocks.

mod engine;
mod live;
mod profile;
mod traders;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{anyhow, ensure};

pub use live::LiveMarket;

use super::catalog::{Catalog, Listing};
use super::event::{Channel, Event, Topic};
use super::{Synthetic, venue};
use engine::Engine;
use profile::Profile;
use traders::Traders;

/// Times here are nanoseconds of market time since the start.
struct Instrument {
    engine: Engine,
    traders: Traders,
    next_flush: i64,
}

impl Instrument {
    fn open(profile: Profile) -> Self {
        let mut traders = Traders::new(profile);
        let engine = Engine::new(profile, traders.opening_book());
        // Spreads the instruments' deltas over the interval.
        let next_flush = 1 + (profile.seed % profile.habits.delta_interval.as_nanos() as u64) as i64;
        Self { engine, traders, next_flush }
    }

    fn next_step(&self) -> i64 {
        self.next_flush.min(self.traders.next_action())
    }
}

pub struct Market {
    /// In the order of the catalog's listings.
    instruments: Vec<Instrument>,
    /// When each instrument that is still trading next steps.
    agenda: BinaryHeap<Reverse<(i64, usize)>>,
    end: i64,
}

impl Market {
    pub fn open(synthetic: &Synthetic) -> anyhow::Result<(Self, Catalog)> {
        ensure!(!synthetic.markets.is_empty(), "a synthetic market needs at least one instrument");
        let end = synthetic.duration.and_then(|duration| duration.as_nanos().try_into().ok()).unwrap_or(i64::MAX);
        let mut market = Self { instruments: Vec::new(), agenda: BinaryHeap::new(), end };
        let mut catalog = Catalog::default();
        for (venue, symbol) in &synthetic.markets {
            let dialect = venue::dialect(venue).map_err(|cause| anyhow!(cause))?;
            dialect.check_symbol(symbol).map_err(|cause| anyhow!(cause))?;
            ensure!(catalog.find(dialect, symbol).is_none(), "the market {venue}:{symbol} is given twice");
            let profile = Profile::new(synthetic.seed, dialect, symbol);
            let index = catalog.add(Listing { dialect, symbol: symbol.clone(), tick: profile.tick, lot: profile.lot });
            let channels = [Channel::Depth, Channel::Quotes, Channel::Fills, Channel::Aggregates];
            catalog.topics.extend(channels.map(|channel| Topic { market: index, channel }));
            market.instruments.push(Instrument::open(profile));
            market.schedule(index);
        }
        Ok((market, catalog))
    }

    /// When the next step is due, or `None` after the end.
    pub fn next_step(&self) -> Option<i64> {
        self.agenda.peek().map(|Reverse((due, _))| *due)
    }

    /// Takes that step, dated `now` on the wall clock. Returns the instrument that moved, and its `events`.
    pub fn step(&mut self, now: i64, events: &mut Vec<Event>) -> Option<usize> {
        let Reverse((due, index)) = self.agenda.pop()?;
        let Instrument { engine, traders, next_flush } = &mut self.instruments[index];
        engine.now = now;
        if due == *next_flush || due == self.end {
            engine.flush();
            *next_flush += engine.profile.habits.delta_interval.as_nanos() as i64;
        } else {
            traders.act(engine);
        }
        events.clear();
        events.append(&mut engine.events);
        if due < self.end {
            self.schedule(index);
        }
        Some(index)
    }

    pub fn engine(&mut self, index: usize) -> &mut Engine {
        &mut self.instruments[index].engine
    }

    fn schedule(&mut self, index: usize) {
        self.agenda.push(Reverse((self.instruments[index].next_step().min(self.end), index)));
    }
}
