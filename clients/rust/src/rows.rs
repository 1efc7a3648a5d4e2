//! The rows of the built-in tables.
//!
//! Times are nanoseconds since the epoch, UTC. Prices are in the quote currency and sizes in the base asset, each
//! the `f64` nearest to the venue's decimal. Null is NaN.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::format::fnv1a;
use crate::{Column, Kind, Row, Schema, Text};

pub const INSTRUMENTS: &str = "instruments";
pub const INSTRUMENT_STATUS: &str = "instrument_status";
pub const FEED_EVENTS: &str = "feed_events";
pub const FEED_RACES: &str = "feed_races";
pub const QUOTES: &str = "cdm_quotes";
pub const BOOKS: &str = "cdm_lob_l2";
pub const BOOK_CHANGES: &str = "cdm_lob_incremental";
pub const TRADES: &str = "cdm_trade_enriched";
pub const CONSOLIDATED_QUOTES: &str = "cdm_consolidated_quotes";
pub const FUNDING: &str = "cdm_funding";
pub const LIQUIDATIONS: &str = "cdm_liquidations";

/// The bits of [`Header::flags`].
pub mod flags {
    /// No later row of this table comes from the same message.
    pub const LAST_IN_MESSAGE: u32 = 1 << 0;
    /// The venue sent no time, so `event_time` is from the venue clock.
    pub const TIME_ESTIMATED: u32 = 1 << 1;
    /// The feed was more than `max_lag` behind the venue.
    pub const LAGGING: u32 = 1 << 2;
    /// The row withdraws an earlier one.
    pub const RETRACTED: u32 = 1 << 3;
    /// A poll's standing row, published again after a start or a reload. It has no column.
    pub const REPEATED: u32 = 1 << 4;
    /// The trade was lost, and recovered later.
    pub const BACKFILLED: u32 = 1 << 8;
    /// The venue merged several fills into this trade.
    pub const AGGREGATED: u32 = 1 << 9;
    /// The venue did not name the aggressor.
    pub const SIDE_INFERRED: u32 = 1 << 10;
    /// The trade hit a retail order that the book does not show.
    pub const RETAIL: u32 = 1 << 11;
    pub const BLOCK: u32 = 1 << 12;
}

/// The start of every row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// See [`instrument_id`]. 0 in a row that concerns a whole feed.
    pub instrument: u64,
    /// On the venue's clock.
    pub event_time: i64,
    /// When the input message was read, on the local clock.
    pub recv_time: i64,
    /// The input message: its shard in the top 8 bits, its number below.
    pub event_id: u64,
    /// When the row was written, on the local clock. 0 in replay.
    pub publish_time: i64,
    /// See [`flags`].
    pub flags: u32,
    /// Quotes and books: 0 when the book cannot be trusted. Prices are then null.
    pub valid: u8,
    /// Quotes and books: 0 when levels may be missing. Bars: 0 when trades may be.
    pub complete: u8,
    pub reserved: u16,
}

impl Header {
    pub const WORDS: usize = size_of::<Self>() / 8;

    /// The header of a row that is held as words.
    #[inline]
    pub fn of(row: &[u64]) -> &Self {
        &bytemuck::cast_slice(&row[..Self::WORDS])[0]
    }

    #[inline]
    pub fn of_mut(row: &mut [u64]) -> &mut Self {
        &mut bytemuck::cast_slice_mut(&mut row[..Self::WORDS])[0]
    }

    /// The shard that the row's message came to.
    pub fn shard(&self) -> u8 {
        (self.event_id >> 56) as u8
    }

    #[inline]
    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}

impl Row for Header {
    fn schema() -> Schema {
        let columns = vec![
            Column::scalar("instrument", Kind::U64, offset_of!(Self, instrument)),
            Column::scalar("event_time", Kind::Time, offset_of!(Self, event_time)),
            Column::scalar("recv_time", Kind::Time, offset_of!(Self, recv_time)),
            Column::scalar("event_id", Kind::U64, offset_of!(Self, event_id)),
            Column::scalar("publish_time", Kind::Time, offset_of!(Self, publish_time)),
            flag("last_in_message", flags::LAST_IN_MESSAGE),
            flag("time_estimated", flags::TIME_ESTIMATED),
            flag("lagging", flags::LAGGING),
            flag("retracted", flags::RETRACTED),
        ];
        Schema { columns, row_words: Self::WORDS }
    }
}

fn flag(name: &str, mask: u32) -> Column {
    Column::scalar(name, Kind::Flag { mask }, offset_of!(Header, flags))
}

fn valid() -> Column {
    Column::scalar("valid", Kind::Bool, offset_of!(Header, valid))
}

fn complete() -> Column {
    Column::scalar("complete", Kind::Bool, offset_of!(Header, complete))
}

/// The id of `venue:symbol`: the same in every run, replay and machine, and below 2⁵³ so that JSON keeps it.
pub fn instrument_id(venue: &str, symbol: &str) -> u64 {
    let hash = fnv1a(venue.bytes().chain([b':']).chain(symbol.bytes()));
    ((hash ^ (hash >> 53)) & ((1 << 53) - 1)).max(1)
}

/// Nanoseconds since the epoch, UTC; 0 is null.
pub type Time = i64;

/// Declares a row struct and its schema from one list of fields, each an `f64`, `i64`, `u64`, [`Time`] or [`Text`].
/// `with` names its further columns in the header. The calling crate needs `bytemuck` with its feature `derive`.
///
/// ```
/// tickwell_tables::row! { Flow { flow: f64, ofi: f64 } }
/// ```
#[macro_export]
macro_rules! row {
    (
        $(#[$doc:meta])* $name:ident $(with [$($extra:expr),* $(,)?])?
        { $($(#[$field_doc:meta])* $field:ident: $kind:ident $(<$bytes:literal>)?),* $(,)? }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, ::bytemuck::Pod, ::bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name {
            pub header: $crate::rows::Header,
            $($(#[$field_doc])* pub $field: $kind $(<$bytes>)?,)*
        }

        impl $crate::Row for $name {
            fn schema() -> $crate::Schema {
                let mut columns = <$crate::rows::Header as $crate::Row>::schema().columns;
                $($(columns.push($extra);)*)?
                $(
                    let (kind, offset) = ($crate::row!(@$kind $($bytes)?), ::std::mem::offset_of!(Self, $field));
                    columns.push($crate::Column::scalar(stringify!($field), kind, offset));
                )*
                $crate::Schema { columns, row_words: size_of::<Self>() / 8 }
            }
        }
    };
    (@f64) => { $crate::Kind::F64 };
    (@i64) => { $crate::Kind::I64 };
    (@u64) => { $crate::Kind::U64 };
    (@Time) => { $crate::Kind::Time };
    (@Text $bytes:literal) => { $crate::Kind::Text { bytes: $bytes } };
}

row! {
    /// A row of `instruments`: one when the instrument is first known, and one for each change.
    Instrument {
        venue: Text<24>,
        /// As the venue spells it.
        symbol: Text<64>,
        /// `spot`, `perpetual`, `future` or `group`; empty until the venue has described the instrument.
        kind: Text<16>,
        base: Text<32>,
        quote: Text<16>,
        settlement: Text<16>,
        /// 1 when a contract is an amount of the quote currency.
        inverse: u64,
        contract_size: f64,
        expiry: Time,
        tick: f64,
        lot: f64,
        /// Every price published so far is a whole number of 10^-`price_decimals`.
        price_decimals: u64,
        size_decimals: u64,
        min_size: f64,
        min_notional: f64,
        /// `trading`, `halted`, `unlisted`, `unknown` or [`Instrument::REMOVED`].
        state: Text<16>,
    }
}

impl Instrument {
    /// The `state` of an instrument that has been taken out of the configuration.
    pub const REMOVED: &str = "removed";

    /// `venue:symbol`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.venue, self.symbol)
    }
}

row! {
    /// A row of `instrument_status`: one for each change in whether the instrument is safe to act on.
    /// `valid` is the book's, and the flag `lagging` the feed's.
    InstrumentStatus with [valid()] {
        /// 1 when the venue lists the instrument as trading.
        trading: u64,
    }
}

row! {
    /// A row of `feed_events`.
    FeedEvent {
        venue: Text<24>,
        kind: Text<16>,
        /// How many messages or trades the row stands for.
        count: u64,
        detail: Text<216>,
    }
}

row! {
    /// A row of `cdm_quotes`. An empty side is null.
    Quote with [valid(), complete()] {
        /// The venue's book update id.
        update_id: u64,
        best_bid_price: f64,
        best_bid_size: f64,
        best_ask_price: f64,
        best_ask_size: f64,
        mid_price: f64,
        spread: f64,
        /// (bid × ask size + ask × bid size) / (bid size + ask size).
        micro_price: f64,
        /// (bid size − ask size) / (bid size + ask size).
        book_imbalance: f64,
    }
}

row! {
    /// The scalar columns of `cdm_lob_l2`. The arrays `bid_price`, `bid_size`, `ask_price` and `ask_size` follow,
    /// best first, as long as `[book] levels`.
    Book with [valid(), complete()] {
        update_id: u64,
        best_bid_price: f64,
        best_ask_price: f64,
        mid_price: f64,
        spread: f64,
        /// The micro price of the published levels: each side's mean price, weighted by the other side's size.
        weighted_mid: f64,
        /// (bid size − ask size) / (bid size + ask size) over the published levels.
        depth_imbalance: f64,
        /// The size-weighted mean price of the published levels of both sides.
        vwap: f64,
    }
}

impl Book {
    /// The schema of `cdm_lob_l2` with its arrays.
    pub fn schema_with_levels(levels: usize) -> Schema {
        let mut schema = Self::schema();
        for name in ["bid_price", "bid_size", "ask_price", "ask_size"] {
            schema.push_f64(name, Some(levels));
        }
        schema
    }
}

row! {
    /// A row of `cdm_lob_incremental`. A reader's book is whole after each row that is last in its message.
    BookChange with [valid()] {
        update_id: u64,
        /// [`BookChange::SET`], [`BookChange::CLEAR`] or [`BookChange::SNAPSHOT`].
        action: u64,
        /// +1 for bids, −1 for asks, 0 for both when an invalid book is cleared.
        side: i64,
        price: f64,
        /// The level's new total; 0 deletes it.
        size: f64,
    }
}

impl BookChange {
    /// One level changed.
    pub const SET: u64 = 0;
    /// Forget this side. `price` is the worst price up to which it will be known, or null for all of it.
    pub const CLEAR: u64 = 1;
    /// One level of the snapshot that follows a clear.
    pub const SNAPSHOT: u64 = 2;
}

row! {
    /// A row of `cdm_trade_enriched`. The quote columns are those of the last quote before the trade happened.
    Trade with [
        flag("backfilled", flags::BACKFILLED),
        flag("aggregated", flags::AGGREGATED),
        flag("side_inferred", flags::SIDE_INFERRED),
        flag("retail", flags::RETAIL),
        flag("block", flags::BLOCK),
    ] {
        trade_id: u64,
        price: f64,
        size: f64,
        /// Price × size, in the quote currency.
        notional: f64,
        /// +1 when the aggressor bought, −1 when it sold.
        trade_direction: i64,
        /// The probability that the aggressor bought.
        p_buy: f64,
        buy_volume: f64,
        sell_volume: f64,
        signed_volume: f64,
        /// Price − previous price.
        price_change: f64,
        /// Price / previous price − 1.
        ret: f64,
        log_return: f64,
        best_bid_price: f64,
        best_bid_size: f64,
        best_ask_price: f64,
        best_ask_size: f64,
        mid_price: f64,
        spread: f64,
        micro_price: f64,
        book_imbalance: f64,
        /// Nanoseconds from the quote's `event_time` to the trade's.
        quote_age: f64,
        /// 2 × |price − mid|.
        effective_spread: f64,
        /// The size on both sides of the last `cdm_lob_l2` row.
        order_book_depth: f64,
    }
}

row! {
    /// A row of any bar table.
    Bar with [complete()] {
        open_time: Time,
        close_time: Time,
        open: f64,
        high: f64,
        low: f64,
        close: f64,
        volume: f64,
        notional: f64,
        vwap: f64,
        trade_count: u64,
        buy_volume: f64,
        sell_volume: f64,
        /// The counter at the close. Null in time bars.
        event_value: f64,
        /// What the counter had to reach. Null in time bars.
        threshold: f64,
        /// 0 when first published; one more each time that a time bar is published again.
        revision: u64,
    }
}

row! {
    /// A row of `feed_races`: one a second for each connection that races another. Counts are since it opened.
    FeedRace {
        venue: Text<24>,
        /// As in the `connect` rows of `feed_events`.
        connection: u64,
        /// Messages that it brought before the other did.
        wins: u64,
        losses: u64,
        /// Nanoseconds by which it won.
        mean_lead: f64,
        max_lead: f64,
    }
}

row! {
    /// A row of `cdm_consolidated_quotes`: the best bid and offer over a group's members that are safe to act on.
    /// Its instrument is the group. Venues can cross each other, so `spread` can be negative.
    ConsolidatedQuote with [valid()] {
        best_bid_price: f64,
        best_bid_size: f64,
        best_ask_price: f64,
        best_ask_size: f64,
        mid_price: f64,
        spread: f64,
        /// How many members are safe to act on.
        members: u64,
        best_bid_instrument: u64,
        best_ask_instrument: u64,
        best_bid_venue: Text<24>,
        best_ask_venue: Text<24>,
    }
}

row! {
    /// A row of `cdm_funding`: the latest of each value, whenever one changes.
    Funding with [valid()] {
        mark_price: f64,
        index_price: f64,
        /// For one funding period, as a fraction. Longs pay when it is positive.
        funding_rate: f64,
        next_funding_time: Time,
    }
}

row! {
    /// A row of `cdm_liquidations`.
    Liquidation {
        price: f64,
        size: f64,
        notional: f64,
        /// Of the forced order: +1 when it bought, closing a short position.
        trade_direction: i64,
    }
}
