//! The line between the simulator and a venue's protocol. A new venue implements these traits and joins `DIALECTS`.

mod binance;

use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::catalog::{Catalog, Listing};
use super::event::{Channel, Delta, Level, Payload, Snapshot, Topic};

/// Where two served venues share a path, the earlier one gets it.
pub const DIALECTS: [&dyn Dialect; 2] = [&binance::Binance::Spot, &binance::Binance::Usdm];

pub fn dialect(venue: &str) -> Result<&'static dyn Dialect, String> {
    DIALECTS.into_iter().find(|dialect| dialect.venue() == venue).ok_or_else(|| {
        format!("sim does not know the venue `{venue}`; it has {}", DIALECTS.map(Dialect::venue).join(", "))
    })
}

pub trait Dialect: Sync {
    fn venue(&self) -> &'static str;

    fn habits(&self) -> Habits;

    /// Says why the venue could not list such a symbol.
    fn check_symbol(&self, symbol: &str) -> Result<(), String>;

    /// Takes a WebSocket handshake. `None` if the path is not this venue's.
    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>>;

    /// Reads a REST request. `None` if the path is not this venue's.
    fn query(&self, target: &Target) -> Option<Result<Query, Response>>;

    fn refuse(&self, refusal: Refusal) -> Response;

    fn listings_body(&self, listings: &[&Listing], now: i64) -> String;

    fn snapshot_body(&self, snapshot: &Snapshot, now: i64) -> String;

    /// How a client asks this; the inverse of `query`.
    fn query_target(&self, query: &Query) -> Target;

    /// Where a client connects for the depth, quotes and fills of these instruments.
    fn socket_target(&self, listings: &[&Listing]) -> Target;

    /// The symbol and channel of a recorded frame. `None` if it is not market data.
    fn classify(&self, frame: &str) -> Option<(String, Channel)>;

    fn read_delta(&self, frame: &str) -> Option<Delta>;

    fn read_snapshot(&self, body: &str) -> Option<Snapshot>;
}

/// One client's WebSocket conversation.
pub trait Session: Send {
    /// Acts on a message from the client and returns the reply.
    fn command(&mut self, text: &str) -> String;

    /// What the client gets, each with the name to hand to `render`.
    fn subscriptions(&self, catalog: &Catalog) -> Vec<(Topic, String)>;

    fn render(&self, name: &str, payload: Payload, out: &mut String);

    /// Adds a bid to a rendered delta.
    fn insert_bid(&self, bid: Level, delta: &mut String);
}

/// How a venue shapes the synthetic market.
#[derive(Clone, Copy)]
pub struct Habits {
    pub is_derivative: bool,
    /// The most levels of a side in a snapshot.
    pub snapshot_limit: usize,
    pub delta_interval: Duration,
    /// Above 1 where all instruments draw update ids from one counter.
    pub max_id_step: u64,
    /// Whether an aggregated trade stays open for later orders until the next delta.
    pub aggregates_across_orders: bool,
}

pub enum Query {
    Listings,
    Snapshot { symbol: String, limit: usize },
}

pub enum Refusal {
    UnknownSymbol,
    Throttled,
    Unavailable,
}

pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Response {
    pub fn bare(status: u16) -> Self {
        Self { status, body: String::new() }
    }
}

/// A request's path and query, still percent-encoded.
pub struct Target(pub String);

impl Target {
    pub fn of_url(url: &str) -> Self {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        Self(after_scheme.find('/').map_or("/", |start| &after_scheme[start..]).to_owned())
    }

    pub fn path(&self) -> String {
        decode(self.0.split_once('?').map_or(&self.0, |(path, _)| path))
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = self.0.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|pair| pair.0 == name).map(|pair| decode(pair.1))
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
