//! Who is subscribed to what, the bytes queued for each client, and the faults that wait for a chance.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mio::Waker;

use super::Stats;
use crate::sim::catalog::Catalog;
use crate::sim::event::{Level, Payload, Topic};
use crate::sim::faults::{self, Fault};
use crate::sim::net::frame;
use crate::sim::venue::Session;

/// With this much queued for one client, the source waits.
pub const BACKLOG_BYTES: usize = 256 << 10;

/// Replies cannot wait, so a client that asks for this much and reads none of it is dropped.
const MAX_QUEUED_BYTES: usize = 64 << 20;

pub type ClientId = u64;

pub struct Message<'a> {
    pub topic: Topic,
    pub payload: Payload<'a>,
    /// What a false bid has to cross, if the book is known.
    pub best_ask: Option<Level>,
}

struct Client {
    session: Box<dyn Session>,
    waker: Arc<Waker>,
    /// Whole WebSocket frames.
    queued: Vec<u8>,
    /// The connection has collected bytes and not yet come back for more.
    writing: bool,
    frozen: bool,
}

#[derive(Default)]
pub struct Switchboard {
    clients: BTreeMap<ClientId, Client>,
    /// Each subscriber with its own name for the topic. No list is empty.
    listeners: HashMap<Topic, Vec<(ClientId, String)>>,
    armed: Vec<Fault>,
    text: String,
    pub stats: Stats,
}

pub fn wake(waker: &Waker) {
    if let Err(error) = waker.wake() {
        tracing::warn!("sim cannot wake a connection: {error}");
    }
}

impl Switchboard {
    pub fn join(
        &mut self,
        session: Box<dyn Session>,
        waker: Arc<Waker>,
        queued: Vec<u8>,
        catalog: &Catalog,
    ) -> ClientId {
        self.stats.connections += 1;
        let id = self.stats.connections;
        self.clients.insert(id, Client { session, waker, queued, writing: false, frozen: false });
        self.subscribe(id, catalog);
        id
    }

    pub fn leave(&mut self, id: ClientId) {
        self.clients.remove(&id);
        self.unsubscribe(id);
    }

    pub fn command(&mut self, id: ClientId, text: &str, catalog: &Catalog) {
        let Some(client) = self.clients.get_mut(&id).filter(|client| !client.frozen) else { return };
        let mut reply = Vec::new();
        frame::write_text(&client.session.command(text), &mut reply);
        self.unsubscribe(id);
        self.subscribe(id, catalog);
        self.send(id, &reply);
    }

    fn subscribe(&mut self, id: ClientId, catalog: &Catalog) {
        for (topic, name) in self.clients[&id].session.subscriptions(catalog) {
            self.listeners.entry(topic).or_default().push((id, name));
        }
    }

    fn unsubscribe(&mut self, id: ClientId) {
        self.listeners.retain(|_, listeners| {
            listeners.retain(|listener| listener.0 != id);
            !listeners.is_empty()
        });
    }

    pub fn send(&mut self, id: ClientId, frames: &[u8]) {
        match self.clients.get_mut(&id) {
            Some(client) if client.queued.len() > MAX_QUEUED_BYTES => self.leave(id),
            Some(client) if !client.frozen => client.queued.extend_from_slice(frames),
            _ => {}
        }
    }

    pub fn deliver(&mut self, message: &Message) {
        if !self.is_heard(&message.topic) {
            return;
        }
        self.strike_connections();
        let possible = |fault| fault != Fault::Crossed || message.best_ask.is_some();
        let heard = self.has_listeners();
        let fault = self.take_fault(|fault| heard && fault.hits(&message.topic.channel) && possible(fault));
        for (id, name) in self.listeners.get(&message.topic).into_iter().flatten() {
            let Some(client) = self.clients.get_mut(id) else { continue };
            self.text.clear();
            client.session.render(name, message.payload, &mut self.text);
            if let (Some(Fault::Crossed), Some((price, size))) = (fault, message.best_ask) {
                // So far above the market that no later delta happens to repair it.
                client.session.insert_bid((price.times(2), size), &mut self.text);
            }
            let before = client.queued.len();
            faults::write_message(&self.text, fault, &mut client.queued);
            self.stats.frames += u64::from(client.queued.len() > before);
        }
    }

    pub fn collect(&mut self, id: ClientId, written: &mut Vec<u8>) {
        written.clear();
        written.shrink_to(4 * BACKLOG_BYTES);
        if let Some(client) = self.clients.get_mut(&id) {
            std::mem::swap(written, &mut client.queued);
            client.writing = !written.is_empty();
        }
    }

    pub fn arm(&mut self, fault: Fault) {
        self.armed.push(fault);
        self.strike_connections();
    }

    pub fn take_fault(&mut self, fits: impl Fn(Fault) -> bool) -> Option<Fault> {
        let index = self.armed.iter().position(|&fault| fits(fault))?;
        self.stats.faults += 1;
        Some(self.armed.remove(index))
    }

    fn strike_connections(&mut self) {
        if self.armed.is_empty() || self.live_clients().next().is_none() {
            return;
        }
        match self.take_fault(|fault| matches!(fault, Fault::Disconnect | Fault::Freeze)) {
            Some(Fault::Freeze) => {
                self.listeners.clear();
                self.clients.values_mut().for_each(|client| client.frozen = true);
            }
            Some(_) => self.disconnect_all(),
            None => {}
        }
    }

    pub fn disconnect_all(&mut self) {
        self.listeners.clear();
        std::mem::take(&mut self.clients).values().for_each(|client| wake(&client.waker));
    }

    pub fn wakers_with_work(&self) -> Vec<Arc<Waker>> {
        let idle = self.clients.values().filter(|client| !client.writing && !client.queued.is_empty());
        idle.map(|client| Arc::clone(&client.waker)).collect()
    }

    pub fn is_armed(&self, fault: Fault) -> bool {
        self.armed.contains(&fault)
    }

    pub fn is_connected(&self, id: ClientId) -> bool {
        self.clients.contains_key(&id)
    }

    pub fn is_frozen(&self, id: ClientId) -> bool {
        self.clients.get(&id).is_some_and(|client| client.frozen)
    }

    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub fn is_heard(&self, topic: &Topic) -> bool {
        self.listeners.contains_key(topic)
    }

    pub fn is_backed_up(&self) -> bool {
        self.live_clients().any(|client| client.queued.len() >= BACKLOG_BYTES)
    }

    pub fn is_drained(&self) -> bool {
        self.live_clients().all(|client| client.queued.is_empty() && !client.writing)
    }

    fn live_clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.values().filter(|client| !client.frozen)
    }
}
