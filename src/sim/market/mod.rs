//! The synthetic market: independent instruments, stepped in the order of their own clocks.

mod depth;
mod engine;
mod live;
mod perpetual;
mod profile;
mod traders;
mod trades;
mod window;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{anyhow, ensure};

pub use live::LiveMarket;
pub use profile::{Profile, Scale};

use super::catalog::{Catalog, Listing};
use super::event::{Channel, Event};
use super::{Synthetic, venue};
use engine::Engine;
use traders::Traders;

/// Times here are nanoseconds of market time since the start.
struct Instrument {
    engine: Engine,
    traders: Traders,
}

impl Instrument {
    fn open(profile: Profile, now: i64) -> Self {
        let mut traders = Traders::new(profile);
        Self { engine: Engine::new(profile, traders.opening_book(), now), traders }
    }

    fn next_step(&self) -> i64 {
        self.engine.next_report().min(self.traders.next_action())
    }
}

pub struct Market {
    /// In the order of the catalog's listings.
    instruments: Vec<Instrument>,
    /// When each instrument that is still trading next steps.
    agenda: BinaryHeap<Reverse<(i64, usize)>>,
    end: i64,
    /// How many have been taken.
    steps: u64,
}

impl Market {
    pub fn open(synthetic: &Synthetic, scale: Scale, now: i64) -> anyhow::Result<(Self, Catalog)> {
        ensure!(!synthetic.markets.is_empty(), "a synthetic market needs at least one instrument");
        let end = synthetic.duration.and_then(|duration| duration.as_nanos().try_into().ok()).unwrap_or(i64::MAX);
        let mut market = Self { instruments: Vec::new(), agenda: BinaryHeap::new(), end, steps: 0 };
        let mut catalog = Catalog::default();
        for (venue, symbol) in &synthetic.markets {
            let dialect = venue::dialect(venue).map_err(|cause| anyhow!(cause))?;
            let terms = dialect.terms(symbol).map_err(|cause| anyhow!(cause))?;
            ensure!(catalog.find(dialect, symbol).is_none(), "the market {venue}:{symbol} is given twice");
            let profile = Profile::new(synthetic.seed, scale, dialect, symbol, &terms);
            let mut listing = Listing::new(dialect, symbol, terms, (profile.tick, profile.lot));
            listing.channels.extend(profile.channels());
            let index = catalog.add(listing);
            market.instruments.push(Instrument::open(profile, now));
            market.schedule(index);
        }
        Ok((market, catalog))
    }

    /// When the next step is due, or `None` after the end.
    pub fn next_step(&self) -> Option<i64> {
        self.agenda.peek().map(|Reverse((due, _))| *due)
    }

    /// Takes that step, dated `now` on the wall clock. Returns the instrument that moved, and what it reports.
    fn step(&mut self, now: i64) -> Option<(usize, Vec<(Channel, Event)>)> {
        let Reverse((due, index)) = self.agenda.pop()?;
        self.steps += 1;
        let Instrument { engine, traders } = &mut self.instruments[index];
        (engine.now, engine.clock) = (now, due);
        if due == self.end {
            engine.report(i64::MAX);
        } else if due == engine.next_report() {
            engine.report(due);
        } else {
            traders.act(engine);
        }
        let events = std::mem::take(&mut engine.events);
        if due < self.end {
            self.schedule(index);
        }
        Some((index, events))
    }

    /// Ends it at this market time, which no step that is still to be taken may precede.
    pub fn close(&mut self, end: i64) {
        self.end = end;
        self.agenda.clear();
        (0..self.instruments.len()).for_each(|index| self.schedule(index));
    }

    pub fn engine(&mut self, index: usize) -> &mut Engine {
        &mut self.instruments[index].engine
    }

    fn schedule(&mut self, index: usize) {
        self.agenda.push(Reverse((self.instruments[index].next_step().min(self.end), index)));
    }
}
