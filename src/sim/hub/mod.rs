//! Where the source's thread meets the connections' threads: one lock, and every wait on it.

mod conversation;
mod delivery;
mod requests;
mod stats;
mod switchboard;

use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub use delivery::Message;
pub use requests::{BookRequest, Handshake, Reply};
pub use stats::Stats;
pub use switchboard::{Client, ClientId, Switchboard};

use super::catalog::Catalog;
use super::event::Channel;
use super::faults::Fault;
use super::source::{Player, wall_clock};
use super::venue::{Dialect, Target};
use stats::{keep, since_epoch};
use switchboard::BACKLOG_BYTES;

/// A source that never sleeps hands its frames over this often.
const MESSAGES_PER_FLUSH: usize = 128;
const POISONED: &str = "a simulator thread panicked";

struct State {
    board: Switchboard,
    unflushed: usize,
    ended: bool,
    finished: bool,
    failure: Option<String>,
    stopping: bool,
}

pub struct Hub {
    pub catalog: Arc<Catalog>,
    state: Mutex<State>,
    changed: Condvar,
}

type Guard<'a> = MutexGuard<'a, State>;

/// The server's side.
impl Hub {
    pub fn new(catalog: Catalog, player: Arc<dyn Player>) -> Self {
        let catalog = Arc::new(catalog);
        let board = Switchboard::new(Arc::clone(&catalog), player);
        let state = State { board, unflushed: 0, ended: false, finished: false, failure: None, stopping: false };
        Self { catalog, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn inject(&self, fault: Fault) {
        self.change(|state| state.board.arm(fault));
    }

    /// Keeps a repeated fault from piling up while it has nothing to hit.
    pub fn inject_unless_armed(&self, fault: Fault) {
        self.change(|state| {
            if !state.board.is_armed(fault) {
                state.board.arm(fault);
            }
        });
    }

    pub fn stop(&self) {
        self.change(|state| {
            state.stopping = true;
            state.board.disconnect_all();
        });
    }

    pub fn is_stopping(&self) -> bool {
        self.lock().stopping
    }

    /// Whether nothing more will be published.
    pub fn has_ended(&self) -> bool {
        let state = self.lock();
        state.ended || state.stopping
    }

    pub fn finished(&self) -> bool {
        self.lock().finished
    }

    pub fn failure(&self) -> Option<String> {
        self.lock().failure.clone()
    }

    pub fn stats(&self) -> Stats {
        let state = self.lock();
        Stats { open_connections: state.board.clients.len(), ..state.board.stats.clone() }
    }

    /// Returns early if the server stops.
    pub fn sleep(&self, duration: Duration) {
        self.wait_at_most(duration, |_| false);
    }

    fn lock(&self) -> Guard<'_> {
        let mut state = self.state.lock().expect(POISONED);
        state.board.now = wall_clock();
        state
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    fn wait(&self, done: impl Fn(&State) -> bool) -> Guard<'_> {
        self.changed.wait_while(self.lock(), |state| !state.stopping && !done(state)).expect(POISONED)
    }

    fn wait_at_most(&self, limit: Duration, done: impl Fn(&State) -> bool) {
        let waiting = |state: &mut State| !state.stopping && !done(state);
        drop(self.changed.wait_timeout_while(self.lock(), limit, waiting).expect(POISONED));
    }
}

/// The source's side.
impl Hub {
    /// Waits for a subscription to any listed instrument. Returns false if the server stops instead.
    pub fn wait_for_anyone(&self) -> bool {
        !self.wait(|state| state.board.has_listeners()).stopping
    }

    /// Waits until every instrument has a subscriber to each of these kinds of channel.
    pub fn wait_for_subscribers(&self, kinds: &[fn(&Channel) -> bool], patience: Duration) {
        self.wait_at_most(patience, |state| self.catalog.is_covered(kinds, |topic| state.board.is_heard(topic)));
    }

    pub fn publish(&self, message: &Message) {
        let mut state = self.lock();
        state.board.deliver(message);
        state.unflushed += 1;
        if state.unflushed >= MESSAGES_PER_FLUSH {
            drop(state);
            self.flush();
        }
    }

    /// Has the connections write what was published, and waits for those that are far behind.
    pub fn flush(&self) {
        let mut state = self.lock();
        state.unflushed = 0;
        let wakers = state.board.wakers_with_work();
        // Woken with the lock held, a connection would only block on it.
        drop(state);
        wakers.iter().for_each(|waker| switchboard::wake(waker));
        drop(self.wait(|state| !state.board.is_backed_up()));
    }

    /// Marks the end of the source and waits until all of it is written.
    pub fn finish(&self, failure: Option<String>) {
        self.change(|state| (state.ended, state.failure) = (true, failure));
        self.flush();
        self.wait(|state| state.board.is_drained()).finished = true;
    }
}

/// A connection's side.
impl Hub {
    pub fn join(&self, client: Client, peer: SocketAddr) -> ClientId {
        self.change(|state| {
            keep(&mut state.board.stats.peers, peer);
            state.board.join(client)
        })
    }

    /// Does what has fallen due. Returns why the connection has to close, if it has.
    pub fn tick(&self, client: ClientId) -> Option<&'static str> {
        self.lock().board.tick(client)
    }

    pub fn leave(&self, client: ClientId) {
        self.change(|state| state.board.leave(client));
    }

    pub fn command(&self, client: ClientId, text: &str) {
        self.change(|state| state.board.command(client, text));
    }

    /// Queues whole frames behind those already published.
    pub fn send(&self, client: ClientId, frames: &[u8]) {
        self.change(|state| state.board.send(client, frames));
    }

    pub fn is_frozen(&self, client: ClientId) -> bool {
        self.lock().board.is_frozen(client)
    }

    /// Replaces `written` with the next bytes to write, if there are any.
    pub fn collect(&self, client: ClientId, written: &mut Vec<u8>) {
        let mut state = self.lock();
        state.board.collect(client, written);
        if state.ended || written.len() >= BACKLOG_BYTES {
            self.changed.notify_all();
        }
    }

    pub fn is_connected(&self, client: ClientId) -> bool {
        self.lock().board.is_connected(client)
    }

    pub fn count_pong(&self) {
        self.lock().board.stats.pongs += 1;
    }

    pub fn blame(&self, dialect: &dyn Dialect, violation: &str) {
        self.lock().board.stats.blame(dialect.venue(), violation);
    }

    pub fn handshake(&self, target: &Target) -> Handshake {
        self.lock().board.handshake(target)
    }

    pub fn request(&self, target: &Target, is_get: bool, retry_after: u32) -> Reply {
        self.lock().board.request(target, is_get, retry_after)
    }

    pub fn log_request(&self, peer: SocketAddr, target: &str, status: u16) {
        let board = &mut self.lock().board;
        keep(&mut board.stats.rest_peers, peer);
        keep(&mut board.stats.requests, (since_epoch(board.now), target.to_owned(), status));
    }
}
