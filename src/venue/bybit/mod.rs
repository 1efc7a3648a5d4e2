//! Bybit v5, spot and linear. Trade ids have no order, so lost trades can be neither counted nor fetched.

mod frame;

use serde::Deserialize;

use super::text::{decimal, is_misspelled, nanoseconds, query, resource, salvage, split_joined};
use super::{Blame, Limit, Output, Page, Rejection, RestCall, Socket, Stream, Subscription, Traits, Venue};
use crate::json::{Parsed, Parser};
use crate::market::{Channel, Listing, MINUTE, SECOND};

pub struct Bybit {
    traits: Traits,
    category: &'static str,
    topics_per_message: usize,
}

const SPOT_TRAITS: Traits = Traits {
    name: "bybit-spot",
    ws_url: "wss://stream.bybit.com/v5/public/spot",
    rest_url: "https://api.bybit.com",
    trades: &[false],
    depths: &[50, 200, 1000],
    // Delta numbers have been seen to be contiguous at this depth.
    default_depth: 200,
    snapshots_in_stream: true,
    shared_ids: true,
    needs_listings: false,
    requests: Limit { amount: 600, per: 5 * SECOND },
    connections: Limit { amount: 500, per: 5 * MINUTE },
    messages: None,
    messages_per_connection: None,
    lifetime: None,
    ping: Some(r#"{"op":"ping"}"#),
    greeting: None,
    forbidden_for: Some(10 * MINUTE),
};

pub static SPOT: Bybit = Bybit { traits: SPOT_TRAITS, category: "spot", topics_per_message: 10 };

pub static LINEAR: Bybit = Bybit {
    traits: Traits { name: "bybit-linear", ws_url: "wss://stream.bybit.com/v5/public/linear", ..SPOT_TRAITS },
    category: "linear",
    topics_per_message: 100,
};

/// Five topics a symbol stay well within the 21,000 characters that a connection may have.
const SYMBOLS_PER_SOCKET: usize = 64;

impl Bybit {
    fn list_call(&self, rest_url: &str, cursor: &str) -> RestCall {
        // The cursor comes ready for a URL.
        let cursor =
            if cursor.is_empty() { String::new() } else { format!("&cursor={}", cursor.replace(['&', '#', ' '], "")) };
        RestCall {
            url: format!("{rest_url}/v5/market/instruments-info?category={}&limit=1000{cursor}", self.category),
            weight: 1,
        }
    }
}

impl Venue for Bybit {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn read_symbol(&self, symbol: &str) -> Result<Listing, &'static str> {
        let (pair, kind) = match symbol.split_once('-') {
            _ if is_misspelled(symbol, "-") => return Err("Bybit writes symbols in capitals, as in BTCUSDT"),
            _ if self.category == "spot" => (symbol, Listing::SPOT),
            Some((pair, _)) => (pair, Listing::FUTURE),
            None => (symbol, Listing::PERPETUAL),
        };
        let (base, quote) = split_joined(pair);
        Ok(Listing::plain(kind, base, quote, true))
    }

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket> {
        subscription.sockets_of(self, SYMBOLS_PER_SOCKET, &[Channel::Depth, Channel::Quotes, subscription.trades()])
    }

    fn messages(&self, subscription: &Subscription, streams: &[Stream], subscribe: bool) -> Vec<String> {
        let topic = |Stream { symbol, channel }: &Stream| match channel {
            Channel::Depth => format!("orderbook.{}.{symbol}", subscription.depth),
            Channel::Quotes => format!("orderbook.1.{symbol}"),
            Channel::Trades { .. } => format!("publicTrade.{symbol}"),
            Channel::Funding => format!("tickers.{symbol}"),
            Channel::Liquidations => format!("allLiquidation.{symbol}"),
        };
        let (topics, op): (Vec<_>, _) =
            (streams.iter().map(topic).collect(), if subscribe { "subscribe" } else { "unsubscribe" });
        topics
            .chunks(self.topics_per_message)
            .map(|args| serde_json::json!({ "op": op, "args": args }).to_string())
            .collect()
    }

    fn listing_calls(&self, rest_url: &str, _: &[&str]) -> Vec<RestCall> {
        vec![self.list_call(rest_url, "")]
    }

    fn listings(&self, url: &str, body: &str) -> Option<serde_json::Result<Page>> {
        let rest_url = url.split_once("/v5/market/").filter(|_| resource(url).next() == Some("instruments-info"))?.0;
        let page = |Reply { result }| {
            let next = Some(&result.next_page_cursor)
                .filter(|it| !it.is_empty())
                .map(|cursor| self.list_call(rest_url, cursor));
            let is_whole = next.is_none() && query(url, "cursor").is_none();
            Page { listings: result.list.iter().map(|it| (it.symbol.clone(), it.listing())).collect(), is_whole, next }
        };
        Some(serde_json::from_str(body).map(page))
    }

    fn rejection(&self, body: &str) -> Option<Rejection> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            ret_code: i64,
            ret_msg: String,
        }
        let Status { ret_code, ret_msg } =
            serde_json::from_str(body).ok().filter(|status: &Status| status.ret_code != 0)?;
        Some(Rejection { throttled: ret_code == 10006, reason: format!("code {ret_code}: {ret_msg:.80}") })
    }

    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()> {
        parser.parse(text, &mut frame::Frame { out })
    }

    fn blame(&self, text: &str) -> Blame {
        let topic = salvage(text, "topic").map(|topic| frame::topic(topic.as_bytes()));
        let symbol = topic.map(|(_, symbol)| String::from_utf8_lossy(symbol).into_owned());
        Blame { symbol, is_book: matches!(topic, Some((frame::Topic::Book(2..), _))) }
    }
}

#[derive(Deserialize)]
struct Reply {
    result: List,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List {
    list: Vec<Instrument>,
    #[serde(default)]
    next_page_cursor: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Instrument {
    symbol: String,
    contract_type: String,
    status: String,
    base_coin: String,
    quote_coin: String,
    settle_coin: Option<String>,
    delivery_time: String,
    price_filter: Filter,
    lot_size_filter: Filter,
}

/// Each alias is spot's name.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    tick_size: String,
    #[serde(alias = "basePrecision")]
    qty_step: String,
    min_order_qty: String,
    #[serde(alias = "minOrderAmt")]
    min_notional_value: String,
}

impl Instrument {
    fn listing(&self) -> Listing {
        let kind = match self.contract_type.as_str() {
            "" => Listing::SPOT,
            contract if contract.ends_with("Perpetual") => Listing::PERPETUAL,
            _ => Listing::FUTURE,
        };
        Listing {
            settlement: self.settle_coin.as_ref().unwrap_or(&self.quote_coin).clone(),
            expiry: self.delivery_time.parse().ok().filter(|&time| time > 0).and_then(nanoseconds),
            tick: decimal(&self.price_filter.tick_size),
            lot: decimal(&self.lot_size_filter.qty_step),
            min_size: decimal(&self.lot_size_filter.min_order_qty),
            min_notional: decimal(&self.lot_size_filter.min_notional_value),
            ..Listing::plain(kind, &self.base_coin, &self.quote_coin, self.status == "Trading")
        }
    }
}
