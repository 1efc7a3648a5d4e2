//! The venues' messages as serde types, with only the fields that a feed handler needs.
#![expect(dead_code, reason = "decoding the fields is the work that is measured")]

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A decimal in a string, in units of 10⁻⁸.
#[derive(Clone, Copy)]
pub struct Fixed(pub i64);

impl Fixed {
    fn parse(text: &str) -> Option<Self> {
        const POWERS: [i64; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
        let (mut units, mut decimals) = (0_i64, 0);
        for (place, byte) in text.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => units = units.checked_mul(10)? + i64::from(byte - b'0'),
                b'.' => decimals = text.len() - place - 1,
                _ => return None,
            }
        }
        units.checked_mul(*POWERS.get(decimals)?).map(Self)
    }
}

impl<'de> Deserialize<'de> for Fixed {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(from)?).ok_or_else(|| Error::custom("not a decimal"))
    }
}

/// A bare number, which must not pass through `f64`.
#[derive(Deserialize)]
pub struct Bare<'a>(#[serde(borrow)] &'a RawValue);

impl Bare<'_> {
    pub fn fixed(&self) -> Fixed {
        Fixed::parse(self.0.get()).unwrap_or(Fixed(0))
    }

    pub fn divisor(&self) -> i64 {
        10_i64.pow(8 - self.0.get().split_once('.').map_or(0, |parts| parts.1.len() as u32))
    }
}

/// Any value that is written as a string.
pub struct Text<T>(T);

impl<'de, T: std::str::FromStr> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&str>::deserialize(from)?.parse().map(Self).map_err(|_| Error::custom("a bad value"))
    }
}

type Time = Text<jiff::Timestamp>;
type Levels = Vec<(Fixed, Fixed)>;

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Side {
    #[serde(rename = "buy", alias = "bid", alias = "Buy", alias = "BUY")]
    Bid,
    #[serde(rename = "sell", alias = "offer", alias = "Sell", alias = "SELL")]
    Ask,
}

/// Declares structs whose fields are all public and may borrow.
macro_rules! messages {
    ($($(#[$outer:meta])* $name:ident $(<$($life:lifetime)? $(,)? $($param:ident)?>)? { $($(#[$inner:meta])* $field:ident: $kind:ty),* $(,)? })*) => {
        $(#[derive(Deserialize)] $(#[$outer])* pub struct $name $(<$($life,)? $($param)?>)? { $($(#[$inner])* pub $field: $kind),* })*
    };
}

messages! {
    Wrapped<T> { data: T }
    #[serde(rename_all = "camelCase")]
    BinanceSnapshot { last_update_id: u64, bids: Levels, asks: Levels }
    BinanceDelta<'a> {
        s: &'a str, #[serde(rename = "E")] sent: u64, #[serde(rename = "U")] first: u64, u: u64, pu: Option<u64>,
        b: Levels, a: Levels,
    }
    BinanceQuote<'a> {
        s: &'a str, u: u64, #[serde(rename = "T")] time: Option<u64>,
        b: Fixed, #[serde(rename = "B")] bid_size: Fixed, a: Fixed, #[serde(rename = "A")] ask_size: Fixed,
    }
    BinanceTrade<'a> { s: &'a str, #[serde(alias = "a")] t: u64, #[serde(rename = "T")] time: u64, p: Fixed, q: Fixed, m: bool }

    OkxMessage<'a, T> { #[serde(borrow)] arg: OkxArg<'a>, action: Option<&'a str>, data: Vec<T> }
    #[serde(rename_all = "camelCase")]
    OkxArg<'a> { inst_id: &'a str }
    #[serde(rename_all = "camelCase")]
    OkxBook {
        bids: Vec<(Fixed, Fixed, IgnoredAny, IgnoredAny)>, asks: Vec<(Fixed, Fixed, IgnoredAny, IgnoredAny)>,
        ts: Text<u64>, #[serde(default)] prev_seq_id: i64, seq_id: u64,
    }
    #[serde(rename_all = "camelCase")]
    OkxTrade { trade_id: Text<u64>, px: Fixed, sz: Fixed, side: Side, ts: Text<u64> }

    BybitMessage<'a, T> { #[serde(rename = "type")] kind: &'a str, ts: u64, cts: Option<u64>, data: T }
    BybitBook<'a> { s: &'a str, b: Levels, a: Levels, u: u64, seq: u64 }
    BybitTrade<'a> { s: &'a str, i: &'a str, #[serde(rename = "T")] time: u64, #[serde(rename = "S")] side: Side, p: Fixed, v: Fixed }
    #[serde(rename_all = "camelCase")]
    BybitTicker { mark_price: Option<Fixed>, index_price: Option<Fixed>, funding_rate: Option<Text<f64>> }

    CoinbaseMessage<T> { timestamp: Time, sequence_num: u64, events: T }
    CoinbaseBook<'a> { #[serde(rename = "type")] kind: &'a str, product_id: &'a str, updates: Vec<CoinbaseLevel<'a>> }
    CoinbaseLevel<'a> { side: Side, event_time: &'a str, price_level: Fixed, new_quantity: Fixed }
    CoinbaseTrades<'a> { #[serde(borrow)] trades: Vec<CoinbaseTrade<'a, Text<u64>>> }
    CoinbaseTrade<'a, Id> { product_id: &'a str, trade_id: Id, price: Fixed, size: Fixed, side: Side, time: Time }
    ExchangeUpdate<'a> { product_id: &'a str, changes: Vec<(Side, Fixed, Fixed)>, time: Time }
    ExchangeSnapshot<'a> { product_id: &'a str, bids: Levels, asks: Levels }

    KrakenMessage<'a, T> { #[serde(rename = "type")] kind: &'a str, data: Vec<T> }
    KrakenBook<'a> { symbol: &'a str, bids: Vec<KrakenLevel<'a>>, asks: Vec<KrakenLevel<'a>>, checksum: u32, timestamp: Option<Time> }
    KrakenLevel<'a> { #[serde(borrow)] price: Bare<'a>, qty: Bare<'a> }
    KrakenTrade<'a> { symbol: &'a str, side: Side, price: Bare<'a>, qty: Bare<'a>, trade_id: u64, timestamp: Time }
    KrakenTicker<'a> { symbol: &'a str, bid: Bare<'a>, bid_qty: Bare<'a>, ask: Bare<'a>, ask_qty: Bare<'a>, timestamp: Time }
}
