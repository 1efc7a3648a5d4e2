//! Who is connected, the bytes queued for each client, and the faults that wait for a chance.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mio::Waker;

use super::stats::{Meters, Stats};
use crate::sim::catalog::Catalog;
use crate::sim::event::{Channel, Topic};
use crate::sim::faults::{self, Fault};
use crate::sim::source::Player;
use crate::sim::tape::TapeQuery;
use crate::sim::venue::{Dialect, Session, Subscriptions};

/// With this much queued for one client, the source waits.
pub const BACKLOG_BYTES: usize = 256 << 10;

/// Replies cannot wait, so a client that asks for this much and reads none of it is dropped.
const MAX_QUEUED_BYTES: usize = 256 << 20;
const SHUTDOWN_WARNING_NS: i64 = 2_000_000_000;

pub type ClientId = u64;

/// Times are nanoseconds since the epoch.
pub struct Client {
    pub(super) dialect: &'static dyn Dialect,
    pub(super) session: Box<dyn Session>,
    waker: Option<Arc<Waker>>,
    /// Whole WebSocket frames.
    queued: Vec<u8>,
    /// The connection has collected bytes and not yet come back for more.
    writing: bool,
    pub(super) frozen: bool,
    pub(super) subscriptions: Subscriptions,
    pub(super) meters: Meters,
    /// When each is due, and the subscription's name and topic.
    pub(super) late_snapshots: Vec<(i64, String, Topic)>,
    pub(super) subscribe_by: Option<i64>,
    pub(super) closes_at: Option<i64>,
    pub(super) next_beat: i64,
    /// Heartbeat periods that have ended since the last message, in either direction.
    pub(super) quiet_beats: u64,
}

impl Client {
    /// `queued` goes out ahead of any frame.
    pub fn new(
        dialect: &'static dyn Dialect,
        session: Box<dyn Session>,
        waker: Option<Arc<Waker>>,
        queued: Vec<u8>,
        closes_at: Option<i64>,
    ) -> Self {
        Self {
            dialect,
            session,
            waker,
            queued,
            writing: false,
            frozen: false,
            subscriptions: Subscriptions::new(),
            meters: Meters::default(),
            late_snapshots: Vec::new(),
            subscribe_by: None,
            closes_at,
            next_beat: 0,
            quiet_beats: 0,
        }
    }

    /// Returns whether the fault let anything out.
    pub(super) fn say(&mut self, text: &mut String, fault: Option<Fault>) -> bool {
        self.session.seal(text);
        self.quiet_beats = 0;
        let before = self.queued.len();
        faults::write_message(text, fault, &mut self.queued);
        self.queued.len() > before
    }
}

pub(super) struct Listener {
    pub client: ClientId,
    /// The client's name for the topic.
    pub name: String,
    /// The source's steps up to this one are in the snapshot that the client got.
    pub after_step: u64,
    pub muted: bool,
}

pub struct Switchboard {
    pub(super) catalog: Arc<Catalog>,
    pub(super) player: Arc<dyn Player>,
    pub(super) clients: BTreeMap<ClientId, Client>,
    /// No list is empty.
    pub(super) listeners: HashMap<Topic, Vec<Listener>>,
    /// By market: the id of the last fill that was published, if known.
    pub(super) last_fills: Vec<Option<u64>>,
    pub(super) meters: Meters,
    pub(super) text: String,
    armed: Vec<Fault>,
    pub stats: Stats,
    /// Set by its owner before each call, in nanoseconds since the epoch.
    pub now: i64,
    /// How far ahead of that the times in messages are.
    pub clock_error: i64,
}

pub fn wake(waker: &Waker) {
    if let Err(error) = waker.wake() {
        tracing::warn!("sim cannot wake a connection: {error}");
    }
}

impl Switchboard {
    pub fn new(catalog: Arc<Catalog>, player: Arc<dyn Player>) -> Self {
        let last_fill = |market| player.history(market, &TapeQuery::latest(1)).pop().map(|fill| fill.id);
        Self {
            last_fills: (0..catalog.listings.len()).map(last_fill).collect(),
            catalog,
            player,
            clients: BTreeMap::new(),
            listeners: HashMap::new(),
            meters: Meters::default(),
            text: String::new(),
            armed: Vec::new(),
            stats: Stats::default(),
            now: 0,
            clock_error: 0,
        }
    }

    /// The time that a message of now carries.
    pub fn stamp(&self) -> i64 {
        self.now + self.clock_error
    }

    pub fn leave(&mut self, id: ClientId) {
        if let Some(waker) = self.clients.remove(&id).and_then(|client| client.waker) {
            wake(&waker);
        }
        self.listeners.retain(|_, listeners| {
            listeners.retain(|listener| listener.client != id);
            !listeners.is_empty()
        });
    }

    pub fn send(&mut self, id: ClientId, frames: &[u8]) {
        if let Some(client) = self.responsive(id) {
            client.queued.extend_from_slice(frames);
        }
    }

    /// The client, if it is to be answered.
    pub(super) fn responsive(&mut self, id: ClientId) -> Option<&mut Client> {
        if self.clients.get(&id)?.queued.len() > MAX_QUEUED_BYTES {
            self.leave(id);
        }
        self.clients.get_mut(&id).filter(|client| !client.frozen)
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
        self.strike();
    }

    pub fn disarm(&mut self) {
        self.armed.clear();
    }

    pub(super) fn take_fault(&mut self, fits: impl Fn(Fault) -> bool) -> Option<Fault> {
        let index = self.armed.iter().position(|&fault| fits(fault))?;
        self.stats.faults += 1;
        Some(self.armed.remove(index))
    }

    /// Lets a fault take effect that needs no message, only something to hit.
    pub(super) fn strike(&mut self) {
        if self.armed.is_empty() {
            return;
        }
        let oldest = self.clients.iter().find(|(_, client)| !client.frozen).map(|(&id, _)| id);
        let is_sounding = |kind: fn(&Channel) -> bool| {
            let mut topics = self.listeners.iter().filter(|(topic, _)| kind(&topic.channel));
            topics.any(|(_, listeners)| listeners.iter().any(|listener| !listener.muted))
        };
        let is_ready = |fault: &Fault| match fault {
            Fault::Disconnect | Fault::DisconnectOne | Fault::Freeze | Fault::ShutdownNotice => oldest.is_some(),
            Fault::MuteData => is_sounding(|_| true),
            Fault::MuteTrades => is_sounding(Channel::is_trades),
            Fault::Delist => true,
            _ => false,
        };
        let Some(ready) = self.armed.iter().copied().find(is_ready) else { return };
        self.take_fault(|fault| fault == ready);
        match ready {
            Fault::Freeze => {
                self.listeners.clear();
                self.clients.values_mut().for_each(|client| client.frozen = true);
            }
            Fault::DisconnectOne => oldest.into_iter().for_each(|id| self.leave(id)),
            Fault::ShutdownNotice => self.announce_shutdown(),
            Fault::MuteData => self.mute(|_| true),
            Fault::MuteTrades => self.mute(Channel::is_trades),
            Fault::Delist => {
                let last_listings = self.catalog.dialects().filter_map(|dialect| self.catalog.listed_on(dialect).pop());
                last_listings.for_each(|listing| listing.delist());
            }
            _ => self.disconnect_all(),
        }
    }

    fn announce_shutdown(&mut self) {
        let (shutdown, stamp) = (self.now + SHUTDOWN_WARNING_NS, self.stamp());
        for client in self.clients.values_mut().filter(|client| !client.frozen) {
            let closes_at = *client.closes_at.insert(client.closes_at.map_or(shutdown, |due| due.min(shutdown)));
            if let Some(mut notice) = client.session.shutdown_notice(stamp, closes_at) {
                client.say(&mut notice, None);
            }
        }
        self.wakers_with_work().iter().for_each(|waker| wake(waker));
    }

    fn mute(&mut self, kind: fn(&Channel) -> bool) {
        let topics = self.listeners.iter_mut().filter(|(topic, _)| kind(&topic.channel));
        topics.flat_map(|(_, listeners)| listeners).for_each(|listener| listener.muted = true);
    }

    pub fn disconnect_all(&mut self) {
        self.listeners.clear();
        std::mem::take(&mut self.clients)
            .into_values()
            .filter_map(|client| client.waker)
            .for_each(|waker| wake(&waker));
    }

    pub fn wakers_with_work(&self) -> Vec<Arc<Waker>> {
        let idle = self.clients.values().filter(|client| !client.writing && !client.queued.is_empty());
        idle.filter_map(|client| client.waker.clone()).collect()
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
