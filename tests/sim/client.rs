//! A plain client of the venues that send snapshots in the stream, following each one's documented procedure.

use std::collections::BTreeMap;
use std::net::TcpStream;

use serde_json::{Value, json};
use tickwell::sim::{Options, Server, Source, Synthetic, Top, TrueTrade};
use tungstenite::{Message, WebSocket};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub struct Feed {
    pub venue: &'static str,
    pub symbol: &'static str,
    /// The levels a side that the subscription asks for, where the venue keeps a window.
    pub depth: Option<usize>,
}

pub const OKX: Feed = Feed { venue: "okx", symbol: "BTC-USDT", depth: Some(400) };
pub const BYBIT_SPOT: Feed = Feed { venue: "bybit-spot", symbol: "BTCUSDT", depth: Some(50) };
pub const BYBIT_LINEAR: Feed = Feed { venue: "bybit-linear", ..BYBIT_SPOT };
pub const COINBASE: Feed = Feed { venue: "coinbase", symbol: "BTC-USD", depth: None };
pub const EXCHANGE: Feed = Feed { venue: "coinbase-exchange", ..COINBASE };
pub const KRAKEN: Feed = Feed { venue: "kraken", symbol: "BTC/USD", depth: Some(25) };
pub const FEEDS: [Feed; 6] = [OKX, BYBIT_SPOT, BYBIT_LINEAR, COINBASE, EXCHANGE, KRAKEN];

pub type Socket = WebSocket<TcpStream>;

impl Feed {
    pub fn market(self, seconds: u64) -> Synthetic {
        market(self.venue, self.symbol, seconds)
    }

    /// Flat out, once both the book and the trades have a subscriber.
    pub fn serve(self, seconds: u64) -> Server {
        let options = flat_out(Source::Synthetic(self.market(seconds)));
        Server::start(Options { wait_for_subscribers: true, ..options }).unwrap()
    }

    pub fn serve_endlessly(self) -> Server {
        Server::start(Options::new(Source::Synthetic(Synthetic { duration: None, ..self.market(0) }))).unwrap()
    }

    pub fn book(self, verb: &str) -> Value {
        let bybit = format!("orderbook.{}", self.depth.unwrap_or(0));
        self.request(verb, ["books", &bybit, "level2", "level2_batch", "book"])
    }

    pub fn trades(self, verb: &str) -> Value {
        self.request(verb, ["trades", "publicTrade", "market_trades", "matches", "trade"])
    }

    pub fn request(self, verb: &str, [okx, bybit, advanced, exchange, kraken]: [&str; 5]) -> Value {
        let Feed { symbol, depth, .. } = self;
        match self.venue {
            "okx" => json!({"op": verb, "args": [{"channel": okx, "instId": symbol}]}),
            "coinbase" => json!({"type": verb, "channel": advanced, "product_ids": [symbol]}),
            "coinbase-exchange" => json!({"type": verb, "channels": [exchange], "product_ids": [symbol]}),
            "kraken" => json!({"method": verb, "params": {"channel": kraken, "symbol": [symbol], "depth": depth}}),
            _ => json!({"op": verb, "args": [format!("{bybit}.{symbol}")]}),
        }
    }

    /// Subscribed to the book and the trades.
    pub fn join(self, server: &Server) -> Socket {
        open(server, [self.book("subscribe"), self.trades("subscribe")])
    }
}

pub fn open(server: &Server, requests: impl IntoIterator<Item = Value>) -> Socket {
    let mut socket = tungstenite::client(&server.feeds()[0].ws_url, dial(server)).unwrap().0;
    requests.into_iter().for_each(|request| send(&mut socket, request));
    socket
}

pub fn send(socket: &mut Socket, request: Value) {
    socket.send(Message::text(request.to_string())).unwrap();
}

pub fn read_until(socket: &mut Socket, needle: &str) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    while messages.last().is_none_or(|last| !last.to_text().unwrap().contains(needle)) {
        messages.push(socket.read().unwrap());
    }
    messages
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn amount(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| number(value))
}

#[derive(Default)]
pub struct Client {
    /// Bids and asks, keyed by the bits of the price.
    sides: [BTreeMap<u64, f64>; 2],
    /// The venue's link from one book message to the next.
    link: u64,
    sequence: u64,
    pub snapshots: usize,
    /// The top after each book message, with the update id if the venue sends one.
    pub tops: Vec<(Option<u64>, Top)>,
    pub trades: Vec<TrueTrade>,
    pub past_trades: Vec<TrueTrade>,
    /// The first reason to distrust the book.
    pub problem: Option<&'static str>,
}

impl Client {
    pub fn of(feed: Feed, messages: &[Message]) -> Self {
        let mut client = Self::default();
        messages.iter().for_each(|message| client.take(feed, &parse(message.to_text().unwrap())));
        client
    }

    pub fn distinct_tops(&self) -> Vec<&Top> {
        let mut tops: Vec<_> = self.tops.iter().map(|(_, top)| top).collect();
        tops.dedup();
        tops
    }

    pub fn take(&mut self, feed: Feed, frame: &Value) {
        let (data, is_snapshot) = (&frame["data"][0], frame["type"] == "snapshot" || frame["action"] == "snapshot");
        let topic = frame["topic"].as_str().unwrap_or("");
        if let Some(sequence) = frame["sequence_num"].as_u64() {
            self.expect(sequence == self.sequence, "gap");
            self.sequence = sequence + 1;
        }
        if frame["action"].is_string() {
            self.expect(is_snapshot || data["prevSeqId"] == self.link, "gap");
            self.link = id(data, "seqId");
            self.apply(
                feed,
                is_snapshot,
                Some(self.link),
                both(data, ["bids", "asks"], |level| [&level[0], &level[1]]),
            );
        } else if topic.starts_with("orderbook.") && !topic.starts_with("orderbook.1.") {
            let data = &frame["data"];
            self.expect(is_snapshot || data["u"] == self.link + 1, "gap");
            self.link = id(data, "u");
            self.apply(
                feed,
                is_snapshot,
                Some(id(data, "seq")),
                both(data, ["b", "a"], |level| [&level[0], &level[1]]),
            );
        } else if frame["channel"] == "l2_data" {
            let event = &frame["events"][0];
            let level = |u: &Value| (u["side"] == "offer", number(&u["price_level"]), number(&u["new_quantity"]));
            self.apply(feed, event["type"] == "snapshot", None, items(&event["updates"]).iter().map(level).collect());
        } else if frame["channel"] == "book" {
            let levels = both(data, ["bids", "asks"], |level| [&level["price"], &level["qty"]]);
            self.apply(feed, is_snapshot, None, levels);
            self.expect(data["checksum"] == self.kraken_checksum(), "gap");
        } else if frame["bids"].is_array() {
            self.apply(feed, true, None, both(frame, ["bids", "asks"], |level| [&level[0], &level[1]]));
        } else if frame["type"] == "l2update" {
            let level = |change: &Value| (change[0] == "sell", number(&change[1]), number(&change[2]));
            self.apply(feed, false, None, items(&frame["changes"]).iter().map(level).collect());
        } else {
            self.take_trades(frame, topic);
        }
    }

    fn take_trades(&mut self, frame: &Value, topic: &str) {
        let (is_past, trades) = if frame["arg"]["channel"].as_str().is_some_and(|name| name.starts_with("trades")) {
            (false, trades(items(&frame["data"]).iter(), ["tradeId", "px", "sz", "side", "buy"]))
        } else if topic.starts_with("publicTrade.") {
            (false, trades(items(&frame["data"]).iter(), ["i", "p", "v", "S", "Buy"]))
        } else if frame["channel"] == "market_trades" {
            let event = &frame["events"][0];
            (
                event["type"] == "snapshot",
                trades(items(&event["trades"]).iter().rev(), ["trade_id", "price", "size", "side", "SELL"]),
            )
        } else if frame["channel"] == "trade" {
            (
                frame["type"] == "snapshot",
                trades(items(&frame["data"]).iter(), ["trade_id", "price", "qty", "side", "buy"]),
            )
        } else if frame["maker_order_id"].is_string() {
            (frame["type"] == "last_match", trades([frame], ["trade_id", "price", "size", "side", "sell"]))
        } else {
            return;
        };
        if is_past { &mut self.past_trades } else { &mut self.trades }.extend(trades);
    }

    fn expect(&mut self, holds: bool, problem: &'static str) {
        self.problem = self.problem.or((!holds).then_some(problem));
    }

    fn apply(&mut self, feed: Feed, is_snapshot: bool, update_id: Option<u64>, levels: Vec<(bool, f64, f64)>) {
        if is_snapshot {
            (self.sides, self.snapshots) = (Default::default(), self.snapshots + 1);
        }
        for (is_ask, price, size) in levels {
            self.sides[usize::from(is_ask)].insert(price.to_bits(), size);
        }
        self.sides.iter_mut().for_each(|side| side.retain(|_, size| *size > 0.0));
        let [bids, asks] = &mut self.sides;
        if let ("kraken", Some(depth)) = (feed.venue, feed.depth) {
            (depth..bids.len()).for_each(|_| _ = bids.pop_first());
            (depth..asks.len()).for_each(|_| _ = asks.pop_last());
        }
        let is_full = feed.depth.is_none_or(|depth| [bids.len(), asks.len()] == [depth; 2]);
        let level = |(&price, &size)| (f64::from_bits(price), size);
        let top = Top {
            bids: bids.iter().rev().take(10).map(level).collect(),
            asks: asks.iter().take(10).map(level).collect(),
        };
        self.expect(top.bids.first().zip(top.asks.first()).is_none_or(|(bid, ask)| bid.0 < ask.0), "crossed");
        self.expect(is_full, "not the window's depth");
        self.tops.push((update_id, top));
    }

    /// For a pair with two decimals in its prices and eight in its sizes.
    fn kraken_checksum(&self) -> u32 {
        let (top, mut crc) = (&self.tops.last().unwrap().1, flate2::Crc::new());
        for number in
            top.asks.iter().chain(&top.bids).flat_map(|level| [format!("{:.2}", level.0), format!("{:.8}", level.1)])
        {
            crc.update(number.replace('.', "").trim_start_matches('0').as_bytes());
        }
        crc.sum()
    }
}

fn both(book: &Value, keys: [&str; 2], fields: fn(&Value) -> [&Value; 2]) -> Vec<(bool, f64, f64)> {
    let levels = keys
        .into_iter()
        .zip([false, true])
        .flat_map(|(key, is_ask)| items(&book[key]).iter().map(move |l| (is_ask, l)));
    levels.map(|(is_ask, level)| (is_ask, amount(fields(level)[0]), amount(fields(level)[1]))).collect()
}

/// `keys` name the id, the price, the size and the side, and then what the side says when the aggressor bought.
pub fn trades<'a>(list: impl IntoIterator<Item = &'a Value>, keys: [&str; 5]) -> Vec<TrueTrade> {
    let trade = |trade: &Value| {
        let id = match trade[keys[0]].as_str() {
            Some(uuid) if uuid.len() == 36 => u64::from_str_radix(&uuid[24..], 16).unwrap(),
            _ => amount(&trade[keys[0]]) as u64,
        };
        let bought = trade[keys[3]].to_string().trim_matches('"') == keys[4];
        TrueTrade { id, price: amount(&trade[keys[1]]), size: amount(&trade[keys[2]]), bought }
    };
    list.into_iter().map(trade).collect()
}
