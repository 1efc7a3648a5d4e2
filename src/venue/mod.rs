//! Each exchange's protocol: what to ask for, and how to read the answers. Nothing here does I/O.

mod binance;
mod instruments;
mod output;

pub use instruments::{Instruments, Wanted};
pub use output::Output;

use crate::json::{Parsed, Parser};

/// Of one WebSocket message, however many fragments it comes in.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Saved state refers to venues by their place here, so new ones go last.
pub static VENUES: [&dyn Venue; 2] = [&binance::SPOT, &binance::USDM];

pub fn names() -> impl Iterator<Item = &'static str> {
    VENUES.iter().map(|venue| venue.name())
}

/// A venue's place in [`VENUES`].
pub fn index_of(name: &str) -> Option<u8> {
    names().position(|known| known == name).map(|index| index as u8)
}

/// What holds for a venue unless the configuration says otherwise.
pub struct Defaults {
    pub ws_url: &'static str,
    pub rest_url: &'static str,
    pub aggregated_trades: bool,
    /// The depths that a snapshot can be asked for, smallest first.
    pub snapshot_depths: &'static [u32],
    /// The venue's whole REST budget for one address.
    pub weight_per_minute: u32,
    pub connections_per_minute: u32,
}

/// What a feed takes from its venue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub ws_url: String,
    pub rest_url: String,
    pub symbols: Vec<String>,
    pub aggregated_trades: bool,
    pub snapshot_depth: u32,
}

/// One WebSocket connection that a subscription needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Socket {
    pub url: String,
    /// The symbols whose book deltas it carries.
    pub books: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestCall {
    pub url: String,
    pub weight: u32,
}

pub trait Venue: Sync {
    fn name(&self) -> &'static str;
    fn defaults(&self) -> &Defaults;
    /// Why the venue cannot have a symbol spelled like this.
    fn misspelling(&self, symbol: &str) -> Option<&'static str>;

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket>;
    fn metadata_call(&self, subscription: &Subscription) -> RestCall;
    fn snapshot_call(&self, subscription: &Subscription, symbol: &str) -> RestCall;
    /// Cuts the answer to the metadata call down to `symbols`, so that the hot thread never reads the whole list.
    fn trim_metadata(&self, body: &str, symbols: &[&str]) -> Result<String, String>;

    /// A connection to `url` has opened.
    fn opened(&self, url: &str, out: &mut Output);
    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()>;
    /// Does what must be done about a frame that could not be read, of which `text` is at least the start.
    fn unreadable(&self, text: &str, reason: &str, out: &mut Output);
    fn response(&self, url: &str, body: &str, parser: &mut Parser, out: &mut Output);
}

/// Why a message of this length was refused.
pub fn oversized(bytes: u64) -> String {
    format!("a message of {bytes} bytes is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
}
