//! Market data on its way to subscribers: the source's messages, and the snapshots that new subscribers get.

use std::sync::Arc;

use super::stats::keep;
use super::switchboard::{Client, ClientId, Listener, Switchboard};
use crate::sim::event::{Channel, Event, Level, News, Topic};
use crate::sim::faults::Fault;

pub struct Message<'a> {
    pub topic: Topic,
    /// Counts the source's steps, from 1.
    pub step: u64,
    pub sent: i64,
    /// Known for all of a synthetic market, and for those frames of a capture that build a book.
    pub event: Option<&'a Event>,
    /// Goes out in place of the event, unless a fault changes that.
    pub recorded: Option<&'a str>,
    /// What a false bid has to cross, if the book is known.
    pub best_ask: Option<Level>,
}

impl Client {
    /// How long an event would be on this connection.
    fn measure(&self, name: &str, symbol: &str, sent: i64) -> impl Fn(&Event) -> usize {
        move |event| {
            let mut text = String::new();
            self.session.render(name, News { symbol, sent, event }, &mut text);
            text.len()
        }
    }
}

impl Switchboard {
    pub fn deliver(&mut self, message: &Message) {
        let market = message.topic.market;
        if !self.catalog.listings[market].is_listed() {
            return;
        }
        if let Some(Event::Fills(fills)) = message.event {
            self.last_fills[market] = fills.last().map(|fill| fill.id);
        }
        if !self.is_heard(&message.topic) {
            return;
        }
        self.strike();
        let wants = |listener: &&Listener| !listener.muted && listener.after_step < message.step;
        if !self.listeners.get(&message.topic).is_some_and(|listeners| listeners.iter().any(|one| wants(&one))) {
            return;
        }
        let fault = self.take_fault(|fault| fault.hits(message));
        let listing = &self.catalog.listings[market];
        let falsified = fault.and_then(|fault| {
            let Listener { client, name, .. } = self.listeners[&message.topic].iter().find(wants)?;
            let measure = self.clients.get(client)?.measure(name, &listing.symbol, message.sent);
            fault.falsify(message.event?, message.best_ask?, listing, measure)
        });
        match &falsified {
            Some(Event::Fills(fills)) => keep(&mut self.stats.zeroed_trades, fills[0].id),
            Some(Event::Aggregate(trade)) => keep(&mut self.stats.zeroed_trades, trade.id),
            _ => {}
        }
        let recorded = message.recorded.filter(|_| falsified.is_none());
        let event = falsified.as_ref().or(message.event);
        for Listener { client, name, .. } in self.listeners[&message.topic].iter().filter(wants) {
            let Some(client) = self.clients.get_mut(client) else { continue };
            self.text.clear();
            if let Some(frame) = recorded {
                client.session.replay(name, frame, &mut self.text);
            } else if let Some(event) = event {
                let news = News { symbol: &listing.symbol, sent: message.sent, event };
                client.session.render(name, news, &mut self.text);
            }
            self.stats.frames += u64::from(!self.text.is_empty() && client.say(&mut self.text, fault));
        }
    }

    /// Tells a subscriber how things stand, so that the messages which follow chain from it.
    pub(super) fn greet(&mut self, id: ClientId, name: &str, topic: &Topic, fault: Option<Fault>) -> Option<()> {
        let now = self.stamp();
        let is_theirs = |listener: &&mut Listener| listener.client == id && listener.name == name && !listener.muted;
        let listener = self.listeners.get_mut(topic)?.iter_mut().find(is_theirs)?;
        // The source may have taken a step that it has yet to publish.
        let (step, mut event) = self.player.summary(topic)?;
        listener.after_step = step;

        let catalog = Arc::clone(&self.catalog);
        let listing = &catalog.listings[topic.market];
        let mut fault = fault;
        if let (Channel::Depth(levels), Event::Book(book)) = (&topic.channel, &event) {
            let best_ask = *book.asks.first()?;
            if fault == Some(Fault::StaleSnapshot) {
                event = Event::Book(self.player.first_snapshot(topic.market, *levels)?);
            } else if fault.is_none() && listing.dialect.habits().sends_whole_book() {
                fault = self.take_fault(|fault| fault == Fault::Huge);
                let measure = self.clients.get(&id)?.measure(name, &listing.symbol, now);
                event = fault.and_then(|fault| fault.falsify(&event, best_ask, listing, measure)).unwrap_or(event);
            }
        }
        let client = self.clients.get_mut(&id)?;
        for _ in 0..1 + usize::from(fault == Some(Fault::SnapshotTwice)) {
            self.text.clear();
            client.session.render(name, News { symbol: &listing.symbol, sent: now, event: &event }, &mut self.text);
            self.stats.frames += u64::from(client.say(&mut self.text, fault));
        }
        Some(())
    }
}
