use serde::{Deserialize, Serialize};
use tickwell_tables::Text;

use super::{Decimal, InstrumentName, Listing, Sequence};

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
}

impl MessageKind {
    pub const ALL: [Self; 6] = [Self::Quote, Self::Trade, Self::Delta, Self::Snapshot, Self::Other, Self::Tick];

    pub fn name(self) -> &'static str {
        ["quote", "trade", "delta", "snapshot", "other", "tick"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Gives the next slot to an instrument. It comes before any other event of that slot.
    Added(Box<InstrumentName>),
    Listed(Slot, Box<Listing>),
    Subscribed(Slot, Channel),
    /// The message's connection has ended.
    Closed,
    Quote {
        slot: Slot,
        time: Option<i64>,
        update_id: u64,
        top: Top,
    },
    Trade(Slot, Trade),
    Delta {
        slot: Slot,
        update: BookUpdate,
        sequence: Sequence,
    },
    /// A side with `depth_limit` levels was cut off there.
    Snapshot {
        slot: Slot,
        update: BookUpdate,
        update_id: u64,
        depth_limit: u32,
    },
    /// A delta arrived and could not be read.
    DeltaUnreadable(Slot),
    SnapshotUnreadable(Slot),
    /// A channel or a field that the decoder does not know.
    Skipped {
        name: Text<40>,
        count: u32,
    },
    Notice(Box<Notice>),
    /// No more input will come.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Depth,
    Quotes,
    Trades { aggregated: bool },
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

    #[inline]
    pub fn is_crossed(&self) -> bool {
        self.is_two_sided() && self.bid.price >= self.ask.price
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
    pub bids: Span,
    pub asks: Span,
}

impl Message {
    /// The bids and the asks of `update`.
    #[inline]
    pub fn sides(&self, update: &BookUpdate) -> [&[Level]; 2] {
        [update.bids, update.asks].map(|span| &self.levels[span.start as usize..span.end as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trade {
    /// Rises by 1 from trade to trade.
    pub id: u64,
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

/// Something for `feed_events`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub slot: Option<Slot>,
    pub kind: EventKind,
    pub detail: String,
}

/// The `kind` of a row of `feed_events`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Connect,
    Disconnect,
    Failed,
    Gap,
    TradeGap,
    Crossed,
    Resync,
    Stale,
    Late,
    Refused,
    Skipped,
    Unlisted,
    Notice,
}

impl EventKind {
    /// The kind of this name, if it means that data was lost or withheld.
    pub fn trouble_named(name: &str) -> Option<Self> {
        use EventKind::*;
        [Disconnect, Failed, Gap, TradeGap, Crossed, Stale, Late, Refused, Unlisted]
            .into_iter()
            .find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            EventKind::Connect => "connect",
            EventKind::Disconnect => "disconnect",
            EventKind::Failed => "failed",
            EventKind::Gap => "gap",
            EventKind::TradeGap => "trade_gap",
            EventKind::Crossed => "crossed",
            EventKind::Resync => "resync",
            EventKind::Stale => "stale",
            EventKind::Late => "late",
            EventKind::Refused => "refused",
            EventKind::Skipped => "skipped",
            EventKind::Unlisted => "unlisted",
            EventKind::Notice => "notice",
        }
    }
}

/// What the core asks of the world. The answer comes back as an input, or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Of the instrument with this id.
    Snapshot(u64),
}
