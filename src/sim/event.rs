//! What a source tells clients, in no venue's words. Times are nanoseconds since the epoch.
//! Sizes are as the venue counts them: in contracts, where it has those.

use super::decimal::Decimal;

/// A price and a size.
pub type Level = (Decimal, Decimal);

/// The depth of a channel that covers every level.
pub const WHOLE_BOOK: usize = usize::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    /// Of this many levels a side.
    Depth(usize),
    Quotes,
    Fills,
    Aggregates,
    Funding,
    Liquidations,
    /// Only a capture can hold these, under the venue's name for them.
    Other(String),
}

impl Channel {
    pub fn is_depth(&self) -> bool {
        matches!(self, Channel::Depth(_))
    }

    pub fn is_trades(&self) -> bool {
        matches!(self, Channel::Fills | Channel::Aggregates)
    }
}

/// One channel of one instrument.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic {
    /// An index into the catalog's listings.
    pub market: usize,
    pub channel: Channel,
}

/// A fill, or an aggregate of fills.
#[derive(Clone, Copy, Default)]
pub struct Trade {
    pub id: u64,
    pub first_fill: u64,
    pub last_fill: u64,
    /// The book's update id when the order arrived.
    pub update_id: u64,
    pub time: i64,
    pub price: Decimal,
    pub size: Decimal,
    /// Whether the aggressor bought.
    pub bought: bool,
    /// Whether the price differs from the previous fill's, and whether its last move was up.
    pub moved: bool,
    pub rose: bool,
}

#[derive(Clone, Copy)]
pub struct Quote {
    pub update_id: u64,
    /// Counts the channel's messages.
    pub number: u64,
    pub time: i64,
    pub bid: Level,
    pub ask: Level,
    pub last_price: Decimal,
}

/// The levels that a run of updates changed, best first.
#[derive(Clone, Default)]
pub struct Delta {
    /// Where the channel's previous delta ended.
    pub previous_id: u64,
    pub first_id: u64,
    pub last_id: u64,
    /// Counts the channel's messages.
    pub number: u64,
    /// Of the last update.
    pub time: i64,
    pub bids: Vec<Level>,
    pub asks: Vec<Level>,
    /// The best levels afterwards, for a venue that sends a checksum of them.
    pub top: Option<Snapshot>,
}

/// A book, best levels first.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub update_id: u64,
    /// As in the delta that led to this book.
    pub number: u64,
    pub time: i64,
    pub bids: Vec<Level>,
    pub asks: Vec<Level>,
}

#[derive(Clone, Copy)]
pub struct Funding {
    pub update_id: u64,
    pub mark_price: Decimal,
    pub index_price: Decimal,
    /// In hundred-millionths.
    pub rate: i64,
    pub next_time: i64,
}

impl Funding {
    pub const INTERVAL: i64 = 8 * 3_600_000_000_000;

    pub fn rate_text(&self) -> String {
        format!("{}{}", if self.rate < 0 { "-" } else { "" }, Decimal::new(self.rate.unsigned_abs().into(), 8))
    }
}

#[derive(Clone)]
pub enum Event {
    /// Oldest first, and one at a time unless the venue batches them.
    Fills(Vec<Trade>),
    /// Those before a subscription, oldest first.
    PastFills(Vec<Trade>),
    Aggregate(Trade),
    Quote(Quote),
    /// The quote that stands at a subscription.
    StandingQuote(Quote),
    Delta(Delta),
    Book(Snapshot),
    /// There is no `previous` for a new subscriber.
    Funding {
        current: Funding,
        previous: Option<Funding>,
    },
    /// A forced order, which buys if it closes a short position.
    Liquidation {
        price: Decimal,
        size: Decimal,
        bought: bool,
    },
}

/// An event as it leaves.
#[derive(Clone, Copy)]
pub struct News<'a> {
    pub symbol: &'a str,
    pub sent: i64,
    pub event: &'a Event,
}
