//! Coinbase's two public feeds of the same markets. Each names the maker's side of a trade, and sends the whole book.

mod advanced;
mod exchange;
mod history;

pub use advanced::Advanced;
pub use exchange::Exchange;
use serde::{Deserialize, Serialize};

use super::text::{decimal, is_misspelled};
use super::{Limit, Page, Stream, Traits};
use crate::json::{Json, Malformed, Parsed, each_member};
use crate::market::{
    BookUpdate, Channel, Decimal, Depth, Event, Listing, MessageKind, SECOND, Sequence, Slot, Span, Trade,
};
use crate::venue::Output;

const TRAITS: Traits = Traits {
    name: "coinbase-exchange",
    ws_url: "wss://ws-feed.exchange.coinbase.com",
    rest_url: "https://api.exchange.coinbase.com",
    trades: &[false],
    depths: &[],
    default_depth: u32::MAX,
    snapshots_in_stream: true,
    shared_ids: false,
    needs_listings: false,
    requests: Limit { amount: 10, per: SECOND },
    connections: Limit { amount: 8, per: SECOND },
    messages: Some(Limit { amount: 8, per: SECOND }),
    messages_per_connection: None,
    lifetime: None,
    ping: None,
    greeting: None,
    forbidden_for: None,
};

/// Advanced Trade takes 30 books on a connection, and the Exchange feed asks that busy ones be spread.
const SYMBOLS_PER_SOCKET: usize = 30;

fn read_symbol(symbol: &str) -> Result<Listing, &'static str> {
    let pair = symbol.split_once('-').filter(|(_, quote)| !quote.contains('-') && !is_misspelled(symbol, "-"));
    let (base, quote) = pair.ok_or("Coinbase writes spot symbols as BTC-USD")?;
    Ok(Listing::plain(Listing::SPOT, base, quote, true))
}

/// A message for each channel that has streams, with the venue's name for it under `key`.
fn messages(key: &str, channels: [(Channel, impl Serialize); 2], streams: &[Stream], subscribe: bool) -> Vec<String> {
    let kind = if subscribe { "subscribe" } else { "unsubscribe" };
    let message = |(channel, name)| {
        let symbols = Stream::symbols(streams, channel);
        (!symbols.is_empty())
            .then(|| serde_json::json!({ "type": kind, "product_ids": symbols, key: name }).to_string())
    };
    channels.into_iter().filter_map(message).collect()
}

#[inline(always)]
fn push_book(slot: Slot, is_snapshot: bool, [bids, asks]: [Span; 2], time: Option<i64>, out: &mut Output) {
    let update = BookUpdate { time, update_id: time.unwrap_or(0) as u64, checksum: None, bids, asks };
    match is_snapshot {
        true => {
            out.push(MessageKind::Snapshot, Event::Snapshot { slot, update, sequence_id: None, depth: Depth::Whole })
        }
        false => out.push(MessageKind::Delta, Event::Delta { slot, update, sequence: Sequence::Unnumbered }),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Product {
    #[serde(alias = "product_id")]
    id: String,
    quote_increment: String,
    base_increment: String,
    base_min_size: Option<String>,
    #[serde(alias = "quote_min_size")]
    min_market_funds: Option<String>,
    status: String,
    trading_disabled: bool,
    cancel_only: bool,
    auction_mode: bool,
    /// Its data comes under this other name, so under its own it has none.
    alias: Option<String>,
}

fn page(products: Vec<Product>) -> Page {
    let listing = |product: &Product| {
        let spelled = read_symbol(&product.id).ok()?;
        let is_trading =
            product.status == "online" && !(product.trading_disabled || product.cancel_only || product.auction_mode);
        let listing = Listing {
            tick: decimal(&product.quote_increment),
            lot: decimal(&product.base_increment),
            min_size: product.base_min_size.as_deref().and_then(decimal),
            min_notional: product.min_market_funds.as_deref().and_then(decimal),
            ..Listing::plain(Listing::SPOT, &spelled.base, &spelled.quote, is_trading)
        };
        (product.status != "delisted" && product.alias.as_deref().unwrap_or("").is_empty())
            .then(|| (product.id.clone(), listing))
    };
    Page { listings: products.iter().filter_map(listing).collect(), is_whole: true, next: None }
}

/// The fields of a trade, which both feeds and their REST histories share.
#[derive(Default)]
struct Match<'a> {
    symbol: Option<&'a [u8]>,
    id: Option<u64>,
    time: Option<i64>,
    price: Option<Decimal>,
    size: Option<Decimal>,
    bought: Option<bool>,
}

impl<'a> Match<'a> {
    #[inline(always)]
    fn read(json: &mut impl Json<'a>, out: &mut Output) -> Parsed<Self> {
        let mut it = Self::default();
        each_member!(json, {
            b"product_id" => it.symbol = json.string()?,
            b"trade_id" => it.id = json.whole()?,
            b"price" => it.price = json.decimal()?,
            b"size" => it.size = json.decimal()?,
            b"time" => it.time = out.time(json)?,
            b"side" => it.bought = taker_bought(json)?,
            b"bid" | b"ask" | b"exchange" => json.skip()?,
            else key => out.skip(key, json)?,
        });
        Ok(it)
    }

    #[inline(always)]
    fn trade(&self) -> Parsed<Trade> {
        let trade = Trade::fill(self.id, self.time, self.price, self.size, self.bought);
        trade.ok_or(Malformed("a trade lacks a valid `trade_id`, `price`, `size`, `side` or `time`"))
    }
}

#[inline(always)]
fn taker_bought<'a>(json: &mut impl Json<'a>) -> Parsed<Option<bool>> {
    Ok(match json.string()? {
        Some(b"sell" | b"SELL") => Some(true),
        Some(b"buy" | b"BUY") => Some(false),
        _ => None,
    })
}

/// Each request is answered with all that the connection now carries. `books` finds the symbols of the book channel.
#[cold]
fn take_subscriptions(text: &str, out: &mut Output, books: impl Fn(&serde_json::Value) -> Option<&serde_json::Value>) {
    let answer = serde_json::from_str(text).unwrap_or_default();
    let books = books(&answer).and_then(serde_json::Value::as_array).map_or(&[][..], Vec::as_slice);
    out.may_have_left(Channel::Depth, |symbol| books.iter().any(|it| it.as_str().map(str::as_bytes) == Some(symbol)));
}
