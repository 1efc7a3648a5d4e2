//! Binance spot and USD-M futures. They share their messages, and differ in routes and in how deltas are numbered.

mod frame;
mod metadata;
mod perpetual;
mod rest;
mod usual;

use super::text::{escaped, is_misspelled, query, resource, salvage, split_joined};
use super::{Blame, Limit, Output, Page, RestCall, Socket, Stream, Subscription, Traits, Venue};
use crate::json::{Parsed, Parser};
use crate::market::{Channel, HOUR, Listing, MINUTE, MissingTrades, SECOND};

pub struct Binance {
    traits: Traits,
    futures: bool,
    /// The weight of a snapshot of each of the depths.
    snapshot_weights: &'static [u32],
}

const SPOT_TRAITS: Traits = Traits {
    name: "binance-spot",
    ws_url: "wss://stream.binance.com:9443",
    rest_url: "https://api.binance.com",
    trades: &[false, true],
    depths: &[100, 500, 1000, 5000],
    default_depth: 1000,
    snapshots_in_stream: false,
    shared_ids: true,
    needs_listings: false,
    requests: Limit { amount: 6000, per: MINUTE },
    connections: Limit { amount: 300, per: 5 * MINUTE },
    messages: None,
    // Of five, as pings and pongs count too.
    messages_per_connection: Some(Limit { amount: 3, per: SECOND }),
    lifetime: Some(24 * HOUR),
    ping: None,
    greeting: None,
    forbidden_for: None,
};

pub static SPOT: Binance = Binance { traits: SPOT_TRAITS, futures: false, snapshot_weights: &[5, 25, 50, 250] };

pub static USDM: Binance = Binance {
    traits: Traits {
        name: "binance-usdm",
        ws_url: "wss://fstream.binance.com",
        rest_url: "https://fapi.binance.com",
        // Single fills are not in Binance's documentation for this market.
        trades: &[true, false],
        depths: &[50, 100, 500, 1000],
        requests: Limit { amount: 2400, per: MINUTE },
        messages_per_connection: Some(Limit { amount: 8, per: SECOND }),
        ..SPOT_TRAITS
    },
    futures: true,
    snapshot_weights: &[2, 5, 10, 20],
};

/// At three streams a symbol this keeps a URL near 4 KiB, and limits what one dropped connection costs.
const SYMBOLS_PER_SOCKET: usize = 64;

impl Binance {
    fn rest_url(&self, base: &str, resource: &str) -> String {
        format!("{base}/{}/{resource}", if self.futures { "fapi/v1" } else { "api/v3" })
    }

    fn route(&self, channel: Channel) -> &'static str {
        match channel {
            _ if !self.futures => "",
            Channel::Depth | Channel::Quotes | Channel::Trades { aggregated: false } => "/public",
            _ => "/market",
        }
    }
}

impl Venue for Binance {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn read_symbol(&self, symbol: &str) -> Result<Listing, &'static str> {
        if is_misspelled(symbol, "_") {
            return Err("Binance writes symbols in capitals with no separator, as in BTCUSDT");
        }
        let (pair, kind) = match symbol.split_once('_') {
            _ if !self.futures => (symbol, Listing::SPOT),
            Some((pair, _)) => (pair, Listing::FUTURE),
            None => (symbol, Listing::PERPETUAL),
        };
        let (base, quote) = split_joined(pair);
        Ok(Listing::plain(kind, base, quote, true))
    }

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket> {
        let unit = if self.futures { "" } else { "&timeUnit=MICROSECOND" };
        let groups = subscription.sockets_of(
            self,
            SYMBOLS_PER_SOCKET,
            &[Channel::Depth, Channel::Quotes, subscription.trades()],
        );
        let on_route = |group: &Socket, route| {
            let streams: Vec<_> =
                group.streams.iter().filter(|stream| self.route(stream.channel) == route).cloned().collect();
            let names: Vec<_> =
                streams.iter().map(|it| stream_name(&escaped(&it.symbol.to_ascii_lowercase()), it.channel)).collect();
            let url = format!("{}{route}/stream?streams={}{unit}", group.url, names.join("/"));
            (!streams.is_empty()).then_some(Socket { url, streams, streams_in_url: true })
        };
        groups
            .iter()
            .flat_map(|group| ["", "/public", "/market"].map(|route| on_route(group, route)))
            .flatten()
            .collect()
    }

    fn messages(&self, _: &Subscription, streams: &[Stream], subscribe: bool) -> Vec<String> {
        let names: Vec<_> = streams.iter().map(|it| stream_name(&it.symbol.to_ascii_lowercase(), it.channel)).collect();
        let method = if subscribe { "SUBSCRIBE" } else { "UNSUBSCRIBE" };
        names
            .chunks(100)
            .map(|names| serde_json::json!({ "method": method, "params": names, "id": 1 }).to_string())
            .collect()
    }

    fn listing_calls(&self, rest_url: &str, _: &[&str]) -> Vec<RestCall> {
        // Asking for particular symbols would fail as a whole for one that is unknown.
        let (resource, weight) =
            if self.futures { ("exchangeInfo", 1) } else { ("exchangeInfo?showPermissionSets=false", 20) };
        vec![RestCall { url: self.rest_url(rest_url, resource), weight }]
    }

    fn listings(&self, url: &str, body: &str) -> Option<serde_json::Result<Page>> {
        (resource(url).next()? == "exchangeInfo").then(|| metadata::page(body, self.futures))
    }

    fn snapshot_call(&self, subscription: &Subscription, symbol: &str) -> Option<RestCall> {
        let url = self.rest_url(
            &subscription.rest_url,
            &format!("depth?symbol={}&limit={}", escaped(symbol), subscription.depth),
        );
        let weight = self.snapshot_weights[self.traits.depths.partition_point(|&known| known < subscription.depth)];
        Some(RestCall { url, weight })
    }

    fn backfill_call(&self, subscription: &Subscription, symbol: &str, missing: &MissingTrades) -> Option<RestCall> {
        let (resource, weight) = match (self.futures, subscription.aggregated_trades) {
            (false, false) => ("historicalTrades", 25),
            (false, true) => ("aggTrades", 4),
            (true, true) => ("aggTrades", 20),
            // Past fills need a key.
            (true, false) => return None,
        };
        let (first, limit) = (missing.first_id, (missing.last_id - missing.first_id + 1).min(1000));
        let resource = format!("{resource}?symbol={}&fromId={first}&limit={limit}", escaped(symbol));
        Some(RestCall { url: self.rest_url(&subscription.rest_url, &resource), weight })
    }

    fn opened(&self, url: &str, out: &mut Output) {
        let bare = || url.split_once("/ws/")?.1.split('?').next().map(Into::into);
        for stream in query(url, "streams").or_else(bare).unwrap_or_default().split('/') {
            if let Some((symbol, name)) = stream.split_once('@')
                && let Some(channel) = channel(name.as_bytes())
            {
                out.subscribed(&symbol.to_ascii_uppercase(), channel);
            }
        }
    }

    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()> {
        let mut frame = frame::Frame { futures: self.futures, out };
        if parser.parse_spelled(text, &mut usual::Usual(&mut frame)) { Ok(()) } else { parser.parse(text, &mut frame) }
    }

    fn blame(&self, text: &str) -> Blame {
        let stream = salvage(text, "stream").and_then(|stream| stream.split_once('@'));
        let symbol = salvage(text, "s").map(str::to_owned).or(stream.map(|stream| stream.0.to_ascii_uppercase()));
        let is_book = match stream {
            Some((_, name)) => channel(name.as_bytes()) == Some(Channel::Depth),
            None => salvage(text, "e") == Some("depthUpdate"),
        };
        Blame { symbol, is_book }
    }

    fn response(&self, url: &str, body: &str, parser: &mut Parser, out: &mut Output) -> Option<Parsed<()>> {
        let resource = resource(url).next().filter(|name| ["depth", "historicalTrades", "aggTrades"].contains(name))?;
        let Some(slot) = out.slot(query(url, "symbol")?.as_bytes()) else { return Some(Ok(())) };
        if resource != "depth" {
            return Some(parser.parse(body, &mut rest::Trades { slot, aggregated: resource == "aggTrades", out }));
        }
        let unasked_limit = if self.futures { 500 } else { 100 };
        let limit = query(url, "limit").and_then(|limit| limit.parse().ok()).unwrap_or(unasked_limit);
        rest::snapshot(slot, limit.min(5000), body, parser, out);
        Some(Ok(()))
    }
}

fn stream_name(symbol: &impl std::fmt::Display, channel: Channel) -> String {
    let name = match channel {
        Channel::Depth => "depth@100ms",
        Channel::Quotes => "bookTicker",
        Channel::Trades { aggregated: false } => "trade",
        Channel::Trades { aggregated: true } => "aggTrade",
        Channel::Funding => "markPrice@1s",
        Channel::Liquidations => "forceOrder",
    };
    format!("{symbol}@{name}")
}

/// The channel that a stream name has after its symbol. `depth5` and `rpiDepth` look like deltas and are not.
#[inline]
fn channel(name: &[u8]) -> Option<Channel> {
    match name {
        b"depth" | [b'd', b'e', b'p', b't', b'h', b'@', ..] => Some(Channel::Depth),
        b"bookTicker" => Some(Channel::Quotes),
        b"trade" => Some(Channel::Trades { aggregated: false }),
        b"aggTrade" => Some(Channel::Trades { aggregated: true }),
        b"markPrice" | b"markPrice@1s" => Some(Channel::Funding),
        b"forceOrder" => Some(Channel::Liquidations),
        _ => None,
    }
}
