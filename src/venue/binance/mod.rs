//! Binance spot and USD-M futures. They share their messages, and differ in routes and in how deltas are numbered.

mod frame;
mod metadata;
mod snapshot;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Defaults, Output, RestCall, Socket, Subscription, Venue};
use crate::json::{Parsed, Parser};
use crate::market::{Channel, Event, EventKind, MAX_TIME};

pub struct Binance {
    name: &'static str,
    futures: bool,
    defaults: Defaults,
    /// The weight of a snapshot of each of `defaults.snapshot_depths`.
    snapshot_weights: &'static [u32],
}

pub static SPOT: Binance = Binance {
    name: "binance-spot",
    futures: false,
    defaults: Defaults {
        ws_url: "wss://stream.binance.com:9443",
        rest_url: "https://api.binance.com",
        aggregated_trades: false,
        snapshot_depths: &[100, 500, 1000, 5000],
        weight_per_minute: 6000,
        connections_per_minute: 60,
    },
    snapshot_weights: &[5, 25, 50, 250],
};

pub static USDM: Binance = Binance {
    name: "binance-usdm",
    futures: true,
    defaults: Defaults {
        ws_url: "wss://fstream.binance.com",
        rest_url: "https://fapi.binance.com",
        // Single fills are not in Binance's documentation for this market.
        aggregated_trades: true,
        snapshot_depths: &[50, 100, 500, 1000],
        weight_per_minute: 2400,
        connections_per_minute: 60,
    },
    snapshot_weights: &[2, 5, 10, 20],
};

/// At three streams a symbol this keeps a URL near 4 KiB, and limits what one dropped connection costs.
const SYMBOLS_PER_SOCKET: usize = 64;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

impl Binance {
    fn socket(&self, subscription: &Subscription, route: &str, symbols: &[String], channels: &[&str]) -> Socket {
        let stream = |symbol: &String, channel| {
            format!("{}@{channel}", utf8_percent_encode(&symbol.to_ascii_lowercase(), ESCAPED))
        };
        let streams: Vec<_> = symbols.iter().flat_map(|symbol| channels.iter().map(|c| stream(symbol, c))).collect();
        let unit = if self.futures { "" } else { "&timeUnit=MICROSECOND" };
        let has_depth = channels.iter().any(|name| channel(name.as_bytes()) == Some(Channel::Depth));
        Socket {
            url: format!("{}{route}/stream?streams={}{unit}", subscription.ws_url, streams.join("/")),
            books: if has_depth { symbols.to_vec() } else { Vec::new() },
        }
    }

    fn rest_url(&self, subscription: &Subscription, resource: &str) -> String {
        format!("{}/{}/{resource}", subscription.rest_url, if self.futures { "fapi/v1" } else { "api/v3" })
    }
}

impl Venue for Binance {
    fn name(&self) -> &'static str {
        self.name
    }

    fn defaults(&self) -> &Defaults {
        &self.defaults
    }

    fn misspelling(&self, symbol: &str) -> Option<&'static str> {
        let foreign = |c: char| c.is_ascii() && !matches!(c, 'A'..='Z' | '0'..='9' | '_');
        symbol.contains(foreign).then_some("Binance writes symbols in capitals with no separator, as in BTCUSDT")
    }

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket> {
        let routes: &[(&str, &[&str])] = match (self.futures, subscription.aggregated_trades) {
            (false, false) => &[("", &["depth@100ms", "bookTicker", "trade"])],
            (false, true) => &[("", &["depth@100ms", "bookTicker", "aggTrade"])],
            (true, false) => &[("/public", &["depth@100ms", "bookTicker", "trade"])],
            (true, true) => &[("/public", &["depth@100ms", "bookTicker"]), ("/market", &["aggTrade"])],
        };
        let groups = subscription.symbols.chunks(SYMBOLS_PER_SOCKET);
        groups
            .flat_map(|symbols| routes.iter().map(|(route, names)| self.socket(subscription, route, symbols, names)))
            .collect()
    }

    fn metadata_call(&self, subscription: &Subscription) -> RestCall {
        // Asking for particular symbols would fail as a whole for one that is unknown.
        let (resource, weight) =
            if self.futures { ("exchangeInfo", 1) } else { ("exchangeInfo?showPermissionSets=false", 20) };
        RestCall { url: self.rest_url(subscription, resource), weight }
    }

    fn snapshot_call(&self, subscription: &Subscription, symbol: &str) -> RestCall {
        let depth = subscription.snapshot_depth;
        let resource = format!("depth?symbol={}&limit={depth}", utf8_percent_encode(symbol, ESCAPED));
        let weight = self.snapshot_weights[self.defaults.snapshot_depths.partition_point(|&known| known < depth)];
        RestCall { url: self.rest_url(subscription, &resource), weight }
    }

    fn trim_metadata(&self, body: &str, symbols: &[&str]) -> Result<String, String> {
        metadata::trim(body, symbols).map_err(|cause| cause.to_string())
    }

    fn opened(&self, url: &str, out: &mut Output) {
        let bare = || url.split_once("/ws/")?.1.split('?').next();
        for stream in query(url, "streams").or_else(bare).unwrap_or("").split('/') {
            if let Some((symbol, name)) = percent_decode_str(stream).decode_utf8_lossy().split_once('@')
                && let Some(channel) = channel(name.as_bytes())
            {
                out.subscribed(&symbol.to_ascii_uppercase(), channel);
            }
        }
    }

    #[inline]
    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()> {
        parser.parse(text, &mut frame::Frame { futures: self.futures, out })
    }

    fn unreadable(&self, text: &str, reason: &str, out: &mut Output) {
        let value = |key: &str| Some(text.split_once(key)?.1.split_once('"')?.0);
        let stream = value(r#""stream":""#).and_then(|stream| stream.split_once('@'));
        let symbol = value(r#""s":""#).map(str::to_owned).or(stream.map(|stream| stream.0.to_ascii_uppercase()));
        let slot = symbol.and_then(|symbol| out.known_slot(symbol.as_bytes()));
        out.notice(slot, EventKind::Refused, format!("{reason}: {text:.120}"));
        let is_delta = match stream {
            Some((_, name)) => channel(name.as_bytes()) == Some(Channel::Depth),
            None => value(r#""e":""#) == Some("depthUpdate"),
        };
        out.message.events.extend(slot.filter(|_| is_delta).map(Event::DeltaUnreadable));
    }

    fn response(&self, url: &str, body: &str, parser: &mut Parser, out: &mut Output) {
        match url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or("") {
            "exchangeInfo" => match metadata::listings(body, self.futures) {
                Ok(listings) => out.listed(listings),
                Err(cause) => out.notice(None, EventKind::Refused, format!("the instrument list: {cause}")),
            },
            "depth" => {
                let unasked_limit = if self.futures { 500 } else { 100 };
                let limit = query(url, "limit").and_then(|limit| limit.parse().ok()).unwrap_or(unasked_limit);
                let symbol: Vec<u8> = percent_decode_str(query(url, "symbol").unwrap_or("")).collect();
                if let Some(slot) = out.slot(&symbol) {
                    snapshot::decode(slot, limit.min(5000), body, parser, out);
                }
            }
            resource => out.skipped(resource.as_bytes(), 1),
        }
    }
}

/// The channel that a stream name has after its symbol. `depth5` and `rpiDepth` look like deltas and are not.
#[inline]
fn channel(name: &[u8]) -> Option<Channel> {
    match name {
        b"depth" | [b'd', b'e', b'p', b't', b'h', b'@', ..] => Some(Channel::Depth),
        b"bookTicker" => Some(Channel::Quotes),
        b"trade" => Some(Channel::Trades { aggregated: false }),
        b"aggTrade" => Some(Channel::Trades { aggregated: true }),
        _ => None,
    }
}

fn query<'a>(url: &'a str, key: &str) -> Option<&'a str> {
    url.split_once('?')?.1.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// Binance's times are milliseconds, or microseconds on request. No date that matters is valid in both.
#[inline(always)]
fn nanoseconds(time: u64) -> Option<i64> {
    let nanoseconds = time.checked_mul(if time < 100_000_000_000_000 { 1_000_000 } else { 1_000 })?;
    (nanoseconds < MAX_TIME as u64).then_some(nanoseconds as i64)
}
