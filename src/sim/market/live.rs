//! Plays the synthetic market to the server's clients.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::{Instrument, Market};
use crate::sim::Synthetic;
use crate::sim::catalog::Catalog;
use crate::sim::event::{Channel, Payload, Snapshot, Topic};
use crate::sim::hub::{Hub, Message};
use crate::sim::source::{Pacer, Player};

pub struct LiveMarket {
    market: Mutex<Market>,
    wait_for_subscribers: bool,
}

impl LiveMarket {
    pub fn open(synthetic: &Synthetic, wait_for_subscribers: bool) -> anyhow::Result<(Self, Catalog)> {
        let (market, catalog) = Market::open(synthetic)?;
        Ok((Self { market: Mutex::new(market), wait_for_subscribers }, catalog))
    }

    fn market(&self) -> MutexGuard<'_, Market> {
        self.market.lock().expect("the market panicked")
    }
}

impl Player for LiveMarket {
    fn play(&self, hub: &Hub, speed: f64) -> anyhow::Result<()> {
        if self.wait_for_subscribers {
            hub.wait_for_subscribers(&[Channel::Depth], Duration::MAX);
        }
        let pacer = Pacer::start(hub, speed);
        let mut events = Vec::new();
        let mut next_step = self.market().next_step();
        while let Some(sent) = next_step.and_then(|due| pacer.wait_until(due)) {
            let mut market = self.market();
            let Some(index) = market.step(sent, &mut events) else { break };
            let best_ask = Some(market.engine(index).best_ask());
            next_step = market.next_step();
            // Snapshots are answered even while a slow client holds up publishing.
            drop(market);
            let symbol = &hub.catalog.listings()[index].symbol;
            for event in &events {
                let topic = Topic { market: index, channel: event.channel() };
                hub.publish(&Message { topic, payload: Payload::Event { symbol, sent, event }, best_ask });
            }
        }
        Ok(())
    }

    fn snapshot(&self, market: usize, limit: usize) -> Option<Snapshot> {
        Some(self.market().engine(market).snapshot(limit))
    }

    fn first_snapshot(&self, market: usize, limit: usize) -> Option<Snapshot> {
        let profile = self.market().engine(market).profile;
        Some(Snapshot { update_id: profile.opening_id(), ..Instrument::open(profile).engine.snapshot(limit) })
    }
}
