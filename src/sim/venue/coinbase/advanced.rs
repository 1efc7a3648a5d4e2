//! The Advanced Trade feed, which numbers every message of a connection.

use std::fmt::{self, Display};

use serde::Deserialize;
use serde_json::{Map, json};

use super::{BOOKS_PER_CONNECTION, Wish, grant, subscribed, withdraw};
use crate::sim::event::{Channel, Event, Level, News, Trade, WHOLE_BOOK};
use crate::sim::venue::text::{array, put, timestamp};
use crate::sim::venue::{Session, Turn};

const HEARTBEATS: &str = "heartbeats heartbeats";

#[derive(Default)]
pub struct Advanced {
    sequence: u64,
}

#[derive(Default, Deserialize)]
struct Request {
    r#type: String,
    channel: String,
    #[serde(default)]
    product_ids: Vec<String>,
}

fn channel(name: &str) -> Option<Channel> {
    match name {
        "level2" => Some(Channel::Depth(WHOLE_BOOK)),
        "market_trades" => Some(Channel::Fills),
        "ticker" | "ticker_batch" | "candles" | "status" => Some(Channel::Other(name.to_owned())),
        _ => None,
    }
}

pub fn classify(frame: &str) -> Option<(String, Channel)> {
    let first_text = |key: &str| Some(frame.split_once(key)?.1.split_once('"')?.0);
    let name = first_text(r#""channel":""#)?;
    Some((first_text(r#""product_id":""#)?.to_owned(), channel(if name == "l2_data" { "level2" } else { name })?))
}

/// `seal` puts the number in.
fn envelope(channel: &str, sent: i64, event: impl Display) -> impl Display {
    let time = timestamp(sent);
    fmt::from_fn(move |out| {
        write!(out, r#"{{"channel":"{channel}","timestamp":"{time}","sequence_num":0,"events":[{event}]}}"#)
    })
}

fn error(message: &str) -> String {
    format!(r#"{{"type":"error","message":"{message}"}}"#)
}

impl Session for Advanced {
    fn command(&mut self, text: &str, turn: &mut Turn) {
        let Request { r#type: kind, channel: name, product_ids } = serde_json::from_str(text).unwrap_or_default();
        turn.outcome.is_request = kind == "subscribe" || kind == "unsubscribe";
        let wish = |product: &String| Some(Wish::new(&name, product, channel(&name)?));
        let wishes: Vec<_> = product_ids.iter().filter_map(wish).collect();
        let new_books = wishes.iter().filter(|wish| wish.channel.is_depth() && !turn.has(&wish.name)).count();
        match (kind.as_str(), name.as_str()) {
            ("subscribe", "heartbeats") => turn.subscribe(HEARTBEATS, [], false),
            ("unsubscribe", "heartbeats") => _ = turn.unsubscribe(HEARTBEATS),
            _ if !turn.outcome.is_request || wishes.is_empty() => return turn.rebuke(error("failure to subscribe")),
            ("unsubscribe", _) => withdraw(&wishes, turn),
            _ if turn.names_under("level2 ").count() + new_books > BOOKS_PER_CONNECTION => {
                return turn.rebuke(error("too many L2 streams requested in a single session"));
            }
            _ => {
                if grant(&wishes, turn).is_err() {
                    return turn.reply(error("failure to subscribe"));
                }
            }
        }
        let all: Map<_, _> =
            subscribed(turn).into_iter().map(|(name, products)| (name.into(), json!(products))).collect();
        turn.reply(envelope("subscriptions", turn.now, json!({"subscriptions": all})).to_string());
    }

    fn beat(&mut self, _was_quiet: bool, turn: &mut Turn) {
        if turn.has(HEARTBEATS) {
            let (time, count) = (timestamp(turn.now).strftime("%F %T%.f"), turn.now / 1_000_000_000 % 1_000_000);
            let event = json!({"current_time": format!("{time} +0000 UTC m=+{count}.0"), "heartbeat_counter": count});
            turn.reply(envelope("heartbeats", turn.now, event).to_string());
        }
    }

    fn render(&self, _name: &str, News { symbol, sent, event }: News, out: &mut String) {
        let kind = if matches!(event, Event::Book(_) | Event::PastFills(_)) { "snapshot" } else { "update" };
        let mut book = |bids, asks, time| {
            let updates = updates(bids, asks, time);
            let event = format_args!(r#"{{"type":"{kind}","product_id":"{symbol}","updates":{updates}}}"#);
            put!(out, "{}", envelope("l2_data", sent, event));
        };
        match event {
            Event::Book(full) => book(&full.bids, &full.asks, full.time),
            Event::Delta(delta) => book(&delta.bids, &delta.asks, delta.time),
            Event::Fills(fills) | Event::PastFills(fills) => {
                let trades = trades(symbol, fills);
                put!(
                    out,
                    "{}",
                    envelope("market_trades", sent, format_args!(r#"{{"type":"{kind}","trades":{trades}}}"#))
                );
            }
            _ => {}
        }
    }

    fn seal(&mut self, text: &mut String) {
        const KEY: &str = r#""sequence_num":"#;
        let Some(start) = text.find(KEY).map(|key| key + KEY.len()) else { return };
        let digits = text[start..].bytes().take_while(u8::is_ascii_digit).count();
        text.replace_range(start..start + digits, itoa::Buffer::new().format(self.sequence));
        self.sequence += 1;
    }
}

fn in_microseconds(time: i64) -> impl Display {
    timestamp(time / 1000 * 1000)
}

fn updates<'a>(bids: &'a [Level], asks: &'a [Level], time: i64) -> impl Display {
    let time = in_microseconds(time).to_string();
    let levels = bids.iter().map(|level| ("bid", level)).chain(asks.iter().map(|level| ("offer", level)));
    array(levels, move |(side, (price, size)), out| {
        let (price, size) = (price.trimmed(), size.trimmed());
        write!(out, r#"{{"side":"{side}","event_time":"{time}","price_level":"{price}","new_quantity":"{size}"}}"#)
    })
}

/// Newest first, each with its maker's side.
pub fn trades(symbol: &str, trades: &[Trade]) -> impl Display {
    array(trades.iter().rev(), move |trade, out| {
        let (id, price, size) = (trade.id, trade.price.trimmed(), trade.size.trimmed());
        let (time, side) = (in_microseconds(trade.time), if trade.bought { "SELL" } else { "BUY" });
        write!(out, r#"{{"product_id":"{symbol}","trade_id":"{id}","price":"{price}","size":"{size}","#)?;
        write!(out, r#""time":"{time}","side":"{side}"}}"#)
    })
}
