//! What a source tells clients, in no venue's words. Times are nanoseconds since the epoch.

use super::decimal::Decimal;

/// A price and a size.
pub type Level = (Decimal, Decimal);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Depth,
    Quotes,
    Fills,
    Aggregates,
    /// Only a capture can hold these, under the venue's name for them.
    Other(String),
}

/// One channel of one instrument.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic {
    /// An index into the catalog's listings.
    pub market: usize,
    pub channel: Channel,
}

#[derive(Clone, Copy)]
pub struct Trade {
    pub id: u64,
    pub time: i64,
    pub price: Decimal,
    pub size: Decimal,
    /// Whether the aggressor bought.
    pub bought: bool,
}

/// The levels that a run of updates changed.
pub struct Delta {
    /// The last update before this delta.
    pub previous_id: u64,
    pub first_id: u64,
    pub last_id: u64,
    pub bids: Vec<Level>,
    pub asks: Vec<Level>,
}

pub enum Event {
    Fill(Trade),
    Aggregate {
        trade: Trade,
        first_fill: u64,
        last_fill: u64,
    },
    Quote {
        update_id: u64,
        bid: Level,
        ask: Level,
    },
    /// The levels are best first, and `changed` is the time of the last update.
    Delta {
        delta: Delta,
        changed: i64,
    },
}

impl Event {
    pub fn channel(&self) -> Channel {
        match self {
            Event::Fill(_) => Channel::Fills,
            Event::Aggregate { .. } => Channel::Aggregates,
            Event::Quote { .. } => Channel::Quotes,
            Event::Delta { .. } => Channel::Depth,
        }
    }
}

/// A book, best levels first.
#[derive(Clone)]
pub struct Snapshot {
    pub update_id: u64,
    pub bids: Vec<Level>,
    pub asks: Vec<Level>,
}

/// The content of one frame.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Event { symbol: &'a str, sent: i64, event: &'a Event },
    Recorded(&'a str),
}
