//! How a venue shapes its market and treats its clients, as plain data.

use std::time::Duration;

use crate::sim::decimal::Decimal;
use crate::sim::event::WHOLE_BOOK;

pub struct Habits {
    /// Where its WebSocket is served.
    pub socket_path: &'static str,
    /// The first is the one that captures are written with.
    pub depths: &'static [DepthHabit],
    /// The most levels of a side that a client is shown, short of the whole book.
    pub snapshot_limit: usize,
    /// Whether a level that leaves a depth channel's window is deleted in so many words.
    pub deletes_pushed_out: bool,
    pub checksum_levels: Option<usize>,
    /// Whether an id or a checksum ties each delta to the book before it.
    pub chains_books: bool,
    /// Above 1 where all instruments draw update ids from one counter.
    pub max_id_step: u64,
    pub quotes: Option<Batching>,
    pub fills: Batching,
    pub aggregates: Option<Batching>,
    /// Whether aggregates have ids of their own, or go by their last fill's.
    pub numbers_aggregates: bool,
    /// The fewest decimals that a size is written with.
    pub size_places: usize,
    /// Whether snapshots come before the acknowledgement.
    pub acknowledges_last: bool,
    pub sends_pings: bool,
    pub subscribe_within: Option<Duration>,
    /// How long a connection may carry no message in either direction.
    pub idle_limit: Option<Duration>,
    pub connection_limit: Limit,
    /// Of subscribe and unsubscribe requests, on one connection unless `limits_requests_by_address`.
    pub request_limit: Option<Limit>,
    pub limits_requests_by_address: bool,
    /// In a capture that is written.
    pub symbols_per_connection: usize,
}

impl Habits {
    /// What most venues do.
    pub const fn new(socket_path: &'static str, depths: &'static [DepthHabit], connection_limit: Limit) -> Self {
        Self {
            socket_path,
            depths,
            snapshot_limit: 1000,
            deletes_pushed_out: true,
            checksum_levels: None,
            chains_books: true,
            max_id_step: 1,
            quotes: Some(Batching::every(10)),
            fills: Batching::Single,
            aggregates: None,
            numbers_aggregates: false,
            size_places: 0,
            acknowledges_last: false,
            sends_pings: false,
            subscribe_within: None,
            idle_limit: None,
            connection_limit,
            request_limit: None,
            limits_requests_by_address: false,
            symbols_per_connection: 64,
        }
    }

    pub fn sends_whole_book(&self) -> bool {
        self.depths[0].levels == WHOLE_BOOK
    }

    pub fn has_depth(&self, levels: usize) -> bool {
        self.depths.iter().any(|depth| depth.levels == levels)
    }
}

#[derive(Clone, Copy)]
pub struct DepthHabit {
    pub levels: usize,
    pub interval: Duration,
}

pub const fn depth(levels: usize, milliseconds: u64) -> DepthHabit {
    DepthHabit { levels, interval: Duration::from_millis(milliseconds) }
}

/// How much goes into one message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Batching {
    Single,
    PerOrder,
    Every(Duration),
}

impl Batching {
    pub const fn every(milliseconds: u64) -> Self {
        Self::Every(Duration::from_millis(milliseconds))
    }
}

#[derive(Clone, Copy)]
pub struct Limit {
    pub count: u32,
    pub name: &'static str,
    pub period: Duration,
}

pub const fn limit(count: u32, name: &'static str, seconds: u64) -> Limit {
    Limit { count, name, period: Duration::from_secs(seconds) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Spot,
    Perpetual,
    Future { expiry: i64 },
}

/// For an instrument whose sizes are not in its base asset.
#[derive(Clone, Copy)]
pub struct Contract {
    /// In the quote currency if inverse, or else in the base asset.
    pub value: Decimal,
    pub is_inverse: bool,
    pub lot: Decimal,
}

/// What a symbol stands for.
pub struct Terms {
    pub base: String,
    pub quote: String,
    pub kind: Kind,
    pub contract: Option<Contract>,
}

impl Terms {
    pub fn spot(base: &str, quote: &str) -> Self {
        Self { base: base.to_owned(), quote: quote.to_owned(), kind: Kind::Spot, contract: None }
    }

    /// Of a symbol like `BTCUSDT`.
    pub fn joined(symbol: &str, is_perpetual: bool) -> Result<Self, String> {
        const QUOTES: [&str; 8] = ["USDT", "USDC", "FDUSD", "BTC", "ETH", "BNB", "EUR", "TRY"];
        // On Binance a symbol has to survive the trip through a stream name, which is in lower case.
        let is_plain = symbol.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.'));
        if symbol.is_empty() || !is_plain || symbol.to_lowercase().to_uppercase() != symbol {
            return Err(format!("`{symbol}` is not a symbol like BTCUSDT: use upper-case letters and digits"));
        }
        let split = |quote| Some((symbol.strip_suffix(quote).filter(|base| !base.is_empty())?, quote));
        let (base, quote) = QUOTES.into_iter().find_map(split).unwrap_or((symbol, QUOTES[0]));
        Ok(Self { kind: if is_perpetual { Kind::Perpetual } else { Kind::Spot }, ..Self::spot(base, quote) })
    }

    /// Of a symbol like `BTC-USD`.
    pub fn separated(symbol: &str, separator: char) -> Result<Self, String> {
        let is_asset = |asset: &str| !asset.is_empty() && asset.bytes().all(|byte| byte.is_ascii_alphanumeric());
        match symbol.split_once(separator) {
            Some((base, quote)) if is_asset(base) && is_asset(quote) => Ok(Self::spot(base, quote)),
            _ => Err(format!("`{symbol}` is not a symbol like BTC{separator}USD")),
        }
    }
}
