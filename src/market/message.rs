use serde::{Deserialize, Serialize};
use tickwell_tables::Text;

use super::{Decimal, InstrumentName, Listing, Notice, Polled, Sequence};

/// An instrument's place in its shard, counted from 0 in the order that they were added.
pub type Slot = u32;

/// One input, decoded. Its buffers are reused from input to input.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub envelope: Envelope,
    pub events: Vec<Event>,
    /// What the [`Span`]s of the events refer to.
    pub levels: Vec<Level>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    pub event_id: u64,
    /// On the local clock.
    pub recv_time: i64,
    /// When the venue says that it sent the message.
    pub send_time: Option<i64>,
    pub connection: u32,
    /// The venue's place in the registry.
    pub venue: u8,
    pub kind: MessageKind,
}

/// What latency is reported by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MessageKind {
    Quote,
    Trade,
    Delta,
    Snapshot,
    #[default]
    Other,
    /// Time passing, and nothing else.
    Tick,
    /// A sign of life, in which no time passes.
    Beat,
    /// A change of configuration.
    Reload,
}

impl MessageKind {
    pub const ALL: [Self; 8] =
        [Self::Quote, Self::Trade, Self::Delta, Self::Snapshot, Self::Other, Self::Tick, Self::Beat, Self::Reload];

    pub fn name(self) -> &'static str {
        ["quote", "trade", "delta", "snapshot", "other", "tick", "beat", "reload"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Gives an instrument the next slot, or the one that it had before a reload removed it. It comes before any other
    /// event of that slot.
    Added(Slot, Box<InstrumentName>),
    Listed(Slot, Box<Listing>),
    /// On the message's connection, as are the next five.
    Subscribed(Slot, Channel),
    DepthUnsubscribed(Slot),
    /// An acknowledgement that may be of its unsubscription, from a venue that does not say whose.
    MayHaveLeft(Slot, Channel),
    Closed,
    /// The connection has dropped messages, and there is no telling whose.
    MessagesLost,
    /// The venue is about to close the connection.
    Retiring,
    /// The venue as a whole has stopped or resumed trading.
    VenueTrading(bool),
    /// The venue's inputs have begun or ceased to come late from the appliance that received them.
    Delayed(bool),
    /// The channel has been given up for silent, and will be subscribed to again.
    Stale(Slot, Channel),
    Quote {
        slot: Slot,
        time: Option<i64>,
        update_id: u64,
        top: Top,
    },
    Trade(Slot, Trade),
    /// A trade from a file, which has no connection. With `ids_used` 0 it is taken as it comes, and with the flag
    /// `SIDE_INFERRED` its side is yet to be inferred.
    ImportedTrade(Slot, Trade),
    /// For an instrument without trades: its bars take the mid price, if the quote has changed.
    Mid(Slot),
    /// The venue says that there has been a trade with this id. Only a past trade `seeds` a series.
    TradesUpTo {
        slot: Slot,
        id: u64,
        time: i64,
        seeds: bool,
    },
    /// The end of one page of backfilled trades.
    Backfilled(Slot),
    Delta {
        slot: Slot,
        update: BookUpdate,
        sequence: Sequence,
    },
    /// `sequence_id` is what the next delta follows, if the venue numbers them.
    Snapshot {
        slot: Slot,
        update: BookUpdate,
        sequence_id: Option<u64>,
        depth: Depth,
    },
    /// A book message arrived and could not be read.
    DeltaUnreadable(Slot),
    SnapshotUnreadable(Slot),
    Funding(Slot, Funding),
    /// The forced order, so `bought` means that a short position was closed.
    Liquidation(Slot, Trade),
    Polled(Slot, Polled),
    /// A channel or a field that the decoder does not know.
    Skipped {
        name: Text<40>,
        count: u32,
    },
    Notice(Box<Notice>),
    /// An order for a stream, which the last stage reads.
    Stream(Box<str>),
    /// Inputs are missing, on any connection of any venue.
    Interrupted,
    /// No more input will come.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Depth,
    Quotes,
    Trades { aggregated: bool },
    Funding,
    Liquidations,
}

impl Channel {
    const NAMES: [(Channel, &str); 6] = [
        (Channel::Depth, "depth"),
        (Channel::Quotes, "quotes"),
        (Channel::Trades { aggregated: false }, "fills"),
        (Channel::Trades { aggregated: true }, "aggregated"),
        (Channel::Funding, "funding"),
        (Channel::Liquidations, "liquidations"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|entry| entry.0 == self).map_or("", |entry| entry.1)
    }
}

/// How much of the book a snapshot and its deltas cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Whole,
    /// Deltas cover the whole book, but a side of the snapshot with this many levels was cut off there.
    CutAt(u32),
    /// The venue keeps us up to date on this many levels a side, and on none beyond.
    Window(u32),
}

/// What a message says about a perpetual. What it does not say is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Funding {
    pub time: i64,
    /// The mark price, the index price and the funding rate.
    pub values: [Option<f64>; 3],
    pub next_time: Option<i64>,
}

/// A price and the total size at it. Size 0 means that there is no such level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Level {
    pub price: Decimal,
    pub size: Decimal,
}

/// The best bid and offer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Top {
    pub bid: Level,
    pub ask: Level,
}

impl Top {
    #[inline]
    pub fn is_two_sided(&self) -> bool {
        self.bid.size.is_positive() && self.ask.size.is_positive()
    }
}

/// A run of [`Message::levels`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BookUpdate {
    pub time: Option<i64>,
    /// Orders it among quotes. Where a venue has no such id, it is the time.
    pub update_id: u64,
    /// Kraken's CRC-32 of the best levels after this update.
    pub checksum: Option<u32>,
    pub bids: Span,
    pub asks: Span,
}

impl Message {
    #[inline(always)]
    pub fn clear(&mut self) {
        // These own nothing, and dropping one would still be a call.
        if let [Event::Quote { .. } | Event::Trade(..) | Event::Delta { .. }] = self.events[..] {
            std::mem::forget(self.events.pop());
        }
        self.events.clear();
        self.levels.clear();
    }

    /// The bids and the asks of `update`.
    #[inline]
    pub fn sides(&self, update: &BookUpdate) -> [&[Level]; 2] {
        [update.bids, update.asks].map(|span| &self.levels[span.start as usize..span.end as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trade {
    pub id: u64,
    /// How many ids it uses up, ending with `id`. 0 where the venue's ids have no order.
    pub ids_used: u32,
    pub time: i64,
    pub price: Decimal,
    pub size: Decimal,
    /// The trade flags of the row.
    pub flags: u32,
    /// For how long the venue may hold a trade back, to send it in a batch.
    pub held_ms: u16,
    /// The aggressor bought.
    pub bought: bool,
    /// An off-book record uses up an id, and is no trade.
    pub on_book: bool,
}

impl Trade {
    /// A single fill with an id of its own. `None` if a part is missing or negative. Zeros make an off-book record.
    #[inline(always)]
    pub fn fill(
        id: Option<u64>,
        time: Option<i64>,
        price: Option<Decimal>,
        size: Option<Decimal>,
        bought: Option<bool>,
    ) -> Option<Self> {
        let (price, size) = (price.filter(|it| !it.is_negative())?, size.filter(|it| !it.is_negative())?);
        let on_book = price.is_positive() && size.is_positive();
        Some(Self { id: id?, ids_used: 1, time: time?, price, size, flags: 0, held_ms: 0, bought: bought?, on_book })
    }
}

impl Level {
    /// One side of a best bid and offer, where size 0 is an empty side. `None` if a part is missing or impossible.
    #[inline(always)]
    pub fn quoted(price: Option<Decimal>, size: Option<Decimal>) -> Option<Self> {
        match (price?, size?) {
            (price, size) if price.is_positive() && size.is_positive() => Some(Self { price, size }),
            (price, size) => (size == Decimal::ZERO && !price.is_negative()).then_some(Self::default()),
        }
    }
}
