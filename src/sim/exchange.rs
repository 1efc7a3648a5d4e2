//! The exchange without sockets, threads or a clock: its caller moves time on and carries the bytes.

use std::sync::Arc;
use std::time::Duration;

use super::Synthetic;
use super::catalog::{Catalog, ServedFeed};
use super::event::Channel;
use super::faults::{Fault, SNAPSHOT_DELAY};
use super::hub::{Client, ClientId, Reply, Stats, Switchboard};
use super::market::{LiveMarket, Profile, Scale};
use super::net::frame;
use super::truth::Truth;
use super::venue::{Response, Target};

pub(super) const HOST: &str = "sim.invalid";

/// All that it does follows from its market and the calls made. Times are nanoseconds since the epoch.
pub struct Exchange {
    pub(super) live: Arc<LiveMarket>,
    pub(super) catalog: Arc<Catalog>,
    board: Switchboard,
    profiles: Vec<Profile>,
    truths: Vec<Truth>,
}

impl Exchange {
    /// When trading begins: 2027-01-01T00:00:00Z.
    pub const START: i64 = 1_798_761_600_000_000_000;

    /// When a new exchange is, which leaves clients time to subscribe.
    pub const BEFORE_START: i64 = Self::START - 200_000_000;

    pub fn open(market: &Synthetic, scale: Scale) -> anyhow::Result<Self> {
        let (live, catalog) = LiveMarket::open(market, scale, false, Self::BEFORE_START)?;
        let (live, catalog) = (Arc::new(live), Arc::new(catalog));
        let (mut truths, mut profiles) = (Vec::new(), Vec::new());
        for (index, listing) in catalog.listings.iter().enumerate() {
            let mut market = live.market();
            let engine = market.engine(index);
            engine.keep_history();
            let (venue, symbol) = (listing.dialect.venue().to_owned(), listing.symbol.clone());
            let truth = truths.push_mut(Truth { venue, symbol, ..Truth::default() });
            if let Some(funding) = engine.summary(&Channel::Funding) {
                truth.note(&engine.profile, &Channel::Funding, &funding);
            }
            profiles.push(engine.profile);
        }
        let mut board = Switchboard::new(Arc::clone(&catalog), live.clone());
        board.now = Self::BEFORE_START;
        Ok(Self { live, catalog, board, profiles, truths })
    }

    pub fn feeds(&self) -> Vec<ServedFeed> {
        self.catalog.feeds(&format!("wss://{HOST}"), &format!("https://{HOST}"))
    }

    /// When the market next moves, or `None` once it has closed.
    pub fn next_step(&self) -> Option<i64> {
        self.live.market().next_step().map(|due| Self::START + due)
    }

    /// Takes that step. Returns the instrument that has reported, if any.
    pub fn step(&mut self) -> Option<usize> {
        self.board.now = self.next_step()?;
        let mut reported = None;
        self.live.step(self.board.stamp(), |message| {
            let (index, Some(event)) = (message.topic.market, message.event) else { return };
            reported = Some(index);
            self.truths[index].note(&self.profiles[index], &message.topic.channel, event);
            self.board.deliver(message);
        });
        reported
    }

    /// No step may be due before `now`.
    pub fn set_time(&mut self, now: i64) {
        self.board.now = now;
    }

    /// Dates what follows this much later than it happens.
    pub fn set_clock_error(&mut self, nanoseconds: i64) {
        self.board.clock_error = nanoseconds;
    }

    /// Trading ends now, and what has been held back is reported. Clients are still served.
    pub fn close_market(&mut self) {
        self.live.market().close(self.board.now - Self::START);
    }

    /// The error is the refusal of the handshake.
    pub fn connect(&mut self, url: &str) -> Result<ClientId, Response> {
        let (dialect, session) = self.board.handshake(&Target::of_url(url))?;
        Ok(self.board.join(Client::new(dialect, session, None, Vec::new(), None)))
    }

    pub fn command(&mut self, client: ClientId, text: &str) {
        self.board.command(client, text);
    }

    /// A WebSocket ping.
    pub fn ping(&mut self, client: ClientId) {
        self.board.send(client, &frame::pong());
    }

    pub fn disconnect(&mut self, client: ClientId) {
        self.board.leave(client);
    }

    /// Does what has fallen due on a connection, and replaces `frames` with those that it has to send. Returns whether
    /// the connection is still open.
    pub fn serve(&mut self, client: ClientId, frames: &mut Vec<u8>) -> bool {
        let is_closing = self.board.tick(client).is_some();
        self.board.collect(client, frames);
        if is_closing {
            self.board.leave(client);
        }
        self.board.is_connected(client)
    }

    /// The response, if there is to be one, and how late it is to leave.
    pub fn get(&mut self, url: &str, retry_after: u32) -> Option<(Response, Duration)> {
        match self.board.request(&Target::of_url(url), true, retry_after) {
            Reply::Ready(response) => Some((response, Duration::ZERO)),
            Reply::Book(book) => {
                let (Ok(response) | Err(response)) = book.answer(&*self.live, self.board.stamp());
                Some((response, if book.is_late() { SNAPSHOT_DELAY } else { Duration::ZERO }))
            }
            Reply::Never => None,
        }
    }

    /// Injects the fault once, at the next chance.
    pub fn inject(&mut self, fault: Fault) {
        self.board.arm(fault);
    }

    /// Withdraws the faults that have not had their chance.
    pub fn disarm(&mut self) {
        self.board.disarm();
    }

    pub fn stats(&self) -> &Stats {
        &self.board.stats
    }

    pub(super) fn has_sent_deltas(&self, market: usize) -> bool {
        !self.truths[market].published.is_empty()
    }

    /// All that has happened, for each instrument in the market's order. Call it once, after the close.
    pub fn take_truths(&mut self) -> Vec<Truth> {
        let mut truths = std::mem::take(&mut self.truths);
        for (index, truth) in truths.iter_mut().enumerate() {
            truth.tops = self.live.market().engine(index).history.take().unwrap_or_default();
        }
        truths
    }
}
