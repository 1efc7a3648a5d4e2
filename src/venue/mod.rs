//! Each exchange's protocol: what to ask for, and how to read the answers. Nothing here does I/O.
//! `docs/adding-a-venue.md` walks through it.

mod binance;
mod bybit;
mod coinbase;
mod instruments;
mod kraken;
mod okx;
mod output;
mod subscription;
mod text;

use foldhash::HashMap;
pub use instruments::{Instruments, Wanted};
pub use kraken::v2_name as kraken_symbol;
pub use output::Output;
pub use subscription::{Socket, Stream, Subscription};
pub use text::text_id;

use crate::json::{Parsed, Parser};
use crate::market::{Listing, MissingTrades};

/// Of one WebSocket message, however many fragments it comes in.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Saved state refers to venues by their place here, so new ones go last.
/// It also holds an entry for each, and the numbers after theirs, so one more needs a migration.
pub static VENUES: [&dyn Venue; 8] = [
    &binance::SPOT,
    &binance::USDM,
    &okx::Okx,
    &bybit::SPOT,
    &bybit::LINEAR,
    &coinbase::Advanced,
    &coinbase::Exchange,
    &kraken::Kraken,
];

pub fn names() -> impl Iterator<Item = &'static str> {
    VENUES.iter().map(|venue| venue.traits().name)
}

/// In place of a venue's number, for what comes from files of history, whichever venue it is of.
pub const HISTORY: u8 = VENUES.len() as u8;

/// Likewise, for what comes from polls, and for the instruments that have only those.
pub const POLLED: u8 = HISTORY + 1;

/// A venue's place in [`VENUES`].
pub fn index_of(name: &str) -> Option<u8> {
    names().position(|known| known == name).map(|index| index as u8)
}

/// Why a message of this length was refused.
pub fn oversized(bytes: u64) -> String {
    format!("a message of {bytes} bytes is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
}

/// So much in any span of `per` nanoseconds.
#[derive(Clone, Copy)]
pub struct Limit {
    pub amount: u32,
    pub per: i64,
}

/// The facts about a venue. Limits are the venue's own, of which the appliance uses a share.
pub struct Traits {
    pub name: &'static str,
    pub ws_url: &'static str,
    pub rest_url: &'static str,
    /// The kinds of trades on offer, the default first: whether each is aggregated.
    pub trades: &'static [bool],
    /// The book depths on offer, smallest first. Empty where the venue has only one.
    pub depths: &'static [u32],
    pub default_depth: u32,
    /// A snapshot comes on subscribing, and not over REST.
    pub snapshots_in_stream: bool,
    /// Book messages have the same ids on every connection, so that two can race.
    pub shared_ids: bool,
    /// Sizes mean nothing without the instrument list.
    pub needs_listings: bool,
    /// For one address: REST weight, connection attempts, and messages sent.
    pub requests: Limit,
    pub connections: Limit,
    pub messages: Option<Limit>,
    pub messages_per_connection: Option<Limit>,
    /// The age at which the venue closes a connection.
    pub lifetime: Option<i64>,
    /// The message that keeps a connection alive, where a WebSocket ping will not do.
    pub ping: Option<&'static str>,
    /// Sent first on each connection.
    pub greeting: Option<&'static str>,
    /// For how long status 403 means to stay away.
    pub forbidden_for: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestCall {
    pub url: String,
    pub weight: u32,
}

/// Part of a venue's list of instruments.
pub struct Page {
    pub listings: HashMap<String, Listing>,
    /// There are no other parts.
    pub is_whole: bool,
    pub next: Option<RestCall>,
}

/// An error that came with status 200.
pub struct Rejection {
    pub reason: String,
    pub throttled: bool,
}

/// What can be made out of a frame that could not be read.
pub struct Blame {
    pub symbol: Option<String>,
    pub is_book: bool,
}

pub trait Venue: Sync {
    fn traits(&self) -> &Traits;
    /// What a symbol's spelling shows, or why the venue cannot have one spelled like this.
    fn read_symbol(&self, symbol: &str) -> Result<Listing, &'static str>;

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket>;
    /// The messages that subscribe to `streams`, or unsubscribe, in batches that the venue takes.
    fn messages(&self, subscription: &Subscription, streams: &[Stream], subscribe: bool) -> Vec<String>;

    /// The first page of each list that holds any of `symbols`.
    fn listing_calls(&self, rest_url: &str, symbols: &[&str]) -> Vec<RestCall>;
    /// `None` if `url` is not that of a list.
    fn listings(&self, url: &str, body: &str) -> Option<serde_json::Result<Page>>;

    fn snapshot_call(&self, _subscription: &Subscription, _symbol: &str) -> Option<RestCall> {
        None
    }

    /// A call for some of the trades, if the venue can give the kind that was subscribed to.
    fn backfill_call(&self, _subscription: &Subscription, _symbol: &str, _missing: &MissingTrades) -> Option<RestCall> {
        None
    }

    fn rejection(&self, _body: &str) -> Option<Rejection> {
        None
    }

    /// A connection to `url` has opened.
    fn opened(&self, _url: &str, _out: &mut Output) {}

    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()>;
    /// `text` is at least the start of the frame.
    fn blame(&self, text: &str) -> Blame;

    /// Decodes the answer to a snapshot call or a backfill call. `None` if `url` is neither.
    fn response(&self, _url: &str, _body: &str, _parser: &mut Parser, _out: &mut Output) -> Option<Parsed<()>> {
        None
    }
}
