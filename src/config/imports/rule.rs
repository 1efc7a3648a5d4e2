//! What an `[[import]]` says.

use std::path::PathBuf;

use crate::cells::{DecimalMark, TimeStyle};
use crate::market::Decimal;

#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// What `files` are relative to.
    pub folder: PathBuf,
    /// Globs. With none, it covers every file.
    pub files: Vec<String>,
    pub reading: Reading,
}

/// `docs/configuration.md` gives the meaning of each.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub venue: Option<String>,
    pub symbol: Option<String>,
    pub symbols: Vec<String>,
    pub take: Option<Take>,
    pub columns: Vec<(Field, Column)>,
    pub time: TimeStyle,
    pub decimal_mark: DecimalMark,
    /// The file's own words, each with whether the aggressor bought.
    pub sides: Vec<(String, Option<bool>)>,
    pub aggregated: bool,
    pub contract: Option<Contract>,
    /// By symbol, or by `venue:symbol`.
    pub contracts: Vec<(String, Contract)>,
    /// The vendor's receive time stands in for the venue's time.
    pub vendor_clock: bool,
    pub sort: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Take {
    Trades,
    /// And books.
    Quotes,
}

/// What one unit of a file's sizes is worth: so much of the base asset, or of the quote currency if it is inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contract {
    pub size: Decimal,
    pub inverse: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Named(String),
    /// From 0.
    At(usize),
    Ignored,
}

/// What a column can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Time,
    Date,
    RecvTime,
    Venue,
    Symbol,
    Id,
    Price,
    Size,
    Side,
    BuyerIsMaker,
    Aggregated,
    SideInferred,
    Bid,
    BidSize,
    Ask,
    AskSize,
    IsSnapshot,
}

impl Field {
    /// In the order above, each with its key under `columns` and its usual names, the likeliest first. Names are
    /// compared without case, spaces and punctuation.
    pub const ALL: [(Self, &str, &str); 17] = [
        (
            Self::Time,
            "time",
            "event_time ts_event exchange_time exchange_timestamp transact_time transaction_time trade_time timestamp \
             datetime date_and_time time ts time_utc timestamp_utc datetime_utc utc_time utc gmt_time timestamp_ms \
             timestamp_us timestamp_ns time_ms time_msc unix_time unix epoch participant_timestamp sip_timestamp",
        ),
        (Self::Date, "date", "date trade_date"),
        (Self::RecvTime, "recv_time", "recv_time ts_recv local_timestamp receive_time receipt_timestamp"),
        (Self::Venue, "venue", "venue"),
        (Self::Symbol, "symbol", "symbol ticker sym instrument pair product_id instrument_name ric instrument_id"),
        (Self::Id, "id", "agg_trade_id trade_id id"),
        (Self::Price, "price", "price trade_price px last_price last"),
        (Self::Size, "size", "size trade_size last_size qty quantity sz shares volume vol amount"),
        (Self::Side, "side", "aggressor_side taker_side aggressor trade_direction side direction buy_sell"),
        (Self::BuyerIsMaker, "buyer_is_maker", "is_buyer_maker buyer_is_maker buyer_maker"),
        (Self::Aggregated, "aggregated", "aggregated"),
        (Self::SideInferred, "side_inferred", "side_inferred"),
        (Self::Bid, "bid", "best_bid_price bid_price bid best_bid bid_px"),
        (Self::BidSize, "bid_size", "best_bid_size best_bid_qty bid_size bid_qty bid_amount bid_volume bid_vol bid_sz"),
        (Self::Ask, "ask", "best_ask_price ask_price ask best_ask ask_px offer offer_price"),
        (
            Self::AskSize,
            "ask_size",
            "best_ask_size best_ask_qty ask_size ask_qty ask_amount ask_volume ask_vol ask_sz offer_size",
        ),
        (Self::IsSnapshot, "is_snapshot", "is_snapshot"),
    ];

    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}
