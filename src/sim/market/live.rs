//! Plays the synthetic market to the server's clients.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::engine::UNSEEN_UPDATES;
use super::{Instrument, Market, Scale};
use crate::sim::Synthetic;
use crate::sim::catalog::Catalog;
use crate::sim::event::{Channel, Event, Snapshot, Topic, Trade};
use crate::sim::hub::{Hub, Message};
use crate::sim::source::{Pacer, Player};
use crate::sim::tape::TapeQuery;

pub struct LiveMarket {
    market: Mutex<Market>,
    wait_for_subscribers: bool,
    opened: i64,
}

impl LiveMarket {
    pub fn open(
        synthetic: &Synthetic,
        scale: Scale,
        wait_for_subscribers: bool,
        now: i64,
    ) -> anyhow::Result<(Self, Catalog)> {
        let (market, catalog) = Market::open(synthetic, scale, now)?;
        Ok((Self { market: Mutex::new(market), wait_for_subscribers, opened: now }, catalog))
    }

    pub fn market(&self) -> MutexGuard<'_, Market> {
        self.market.lock().expect("the market panicked")
    }

    /// Takes the next step, dated `sent`, and hands over each message. Returns when the step after it is due.
    pub fn step(&self, sent: i64, mut publish: impl FnMut(&Message)) -> Option<i64> {
        let mut market = self.market();
        let (index, events) = market.step(sent)?;
        let (best_ask, step, next_step) = (Some(market.engine(index).best_ask()), market.steps, market.next_step());
        // Snapshots are answered even while a slow client holds up publishing.
        drop(market);
        for (channel, event) in events {
            let topic = Topic { market: index, channel };
            publish(&Message { topic, step, sent, event: Some(&event), recorded: None, best_ask });
        }
        next_step
    }
}

impl Player for LiveMarket {
    fn play(&self, hub: &Hub, speed: f64) -> anyhow::Result<()> {
        if self.wait_for_subscribers {
            hub.wait_for_subscribers(&[Channel::is_depth, Channel::is_trades], Duration::MAX);
        }
        let pacer = Pacer::start(hub, speed);
        let mut next_step = self.market().next_step();
        while let Some(sent) = next_step.and_then(|due| pacer.wait_until(due)) {
            next_step = self.step(sent, |message| hub.publish(message));
        }
        Ok(())
    }

    fn snapshot(&self, market: usize, limit: usize) -> Option<Snapshot> {
        Some(self.market().engine(market).snapshot(limit))
    }

    fn first_snapshot(&self, market: usize, limit: usize) -> Option<Snapshot> {
        let profile = self.market().engine(market).profile;
        let engine = Instrument::open(profile, self.opened).engine;
        let snapshot = match engine.summary(&Channel::Depth(limit)) {
            Some(Event::Book(book)) => Snapshot { number: book.number - UNSEEN_UPDATES, ..book },
            _ => engine.snapshot(limit),
        };
        Some(Snapshot { update_id: profile.opening_id(), ..snapshot })
    }

    fn summary(&self, topic: &Topic) -> Option<(u64, Event)> {
        let mut market = self.market();
        Some((market.steps, market.engine(topic.market).summary(&topic.channel)?))
    }

    fn history(&self, market: usize, query: &TapeQuery) -> Vec<Trade> {
        self.market().engine(market).desk.history(query)
    }
}
