//! The Exchange feed, whose book has no sequence and whose heartbeat names the last trade.

use std::fmt::Display;

use serde::Deserialize;
use serde_json::json;

use super::{Wish, grant, subscribed, withdraw};
use crate::sim::event::{Channel, Event, Level, News, Trade, WHOLE_BOOK};
use crate::sim::venue::text::{array, put, timestamp, uuid};
use crate::sim::venue::{Session, Turn};

pub struct Exchange;

#[derive(Default, Deserialize)]
struct Request {
    r#type: String,
    channels: Vec<Asked>,
    #[serde(default)]
    product_ids: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Asked {
    Name(String),
    WithProducts { name: String, product_ids: Vec<String> },
}

impl Request {
    fn wishes(&self) -> Result<Vec<Wish>, String> {
        let mut wishes = Vec::new();
        for asked in &self.channels {
            let (name, own) = match asked {
                Asked::Name(name) => (name, &[][..]),
                Asked::WithProducts { name, product_ids } => (name, &product_ids[..]),
            };
            let (name, channel) = match name.as_str() {
                "level2_batch" | "level2_50" => ("level2_50", Channel::Depth(WHOLE_BOOK)),
                "matches" => ("matches", Channel::Fills),
                name @ ("heartbeat" | "ticker") => (name, Channel::Other(name.to_owned())),
                "level2" | "level3" | "full" => return Err(format!("the {name} channel requires authentication")),
                _ => return Err(format!("{name} is not a valid channel")),
            };
            wishes.extend(self.product_ids.iter().chain(own).map(|product| Wish::new(name, product, channel.clone())));
        }
        if wishes.is_empty() { Err("No channels or products provided".to_owned()) } else { Ok(wishes) }
    }
}

pub fn classify(frame: &str) -> Option<(String, Channel)> {
    #[derive(Deserialize)]
    struct Push {
        r#type: String,
        product_id: String,
    }
    let Push { r#type: kind, product_id } = serde_json::from_str(frame).ok()?;
    let channel = match kind.as_str() {
        "snapshot" | "l2update" => Channel::Depth(WHOLE_BOOK),
        "match" | "last_match" => Channel::Fills,
        _ => Channel::Other(kind),
    };
    Some((product_id, channel))
}

fn error(reason: &str) -> String {
    format!(r#"{{"type":"error","message":"Failed to subscribe","reason":{}}}"#, json!(reason))
}

pub fn maker_side(trade: &Trade) -> &'static str {
    if trade.bought { "sell" } else { "buy" }
}

/// It counts all of a product's order events, so it jumps from one match to the next.
fn sequence(trade_id: u64) -> u64 {
    trade_id * 7
}

impl Session for Exchange {
    fn command(&mut self, text: &str, turn: &mut Turn) {
        let request: Request = serde_json::from_str(text).unwrap_or_default();
        turn.outcome.is_request = request.r#type == "subscribe" || request.r#type == "unsubscribe";
        match request.wishes() {
            _ if !turn.outcome.is_request => {
                return turn.rebuke(error("Type has to be either subscribe or unsubscribe"));
            }
            Err(reason) => return turn.rebuke(error(&reason)),
            Ok(wishes) if request.r#type == "unsubscribe" => withdraw(&wishes, turn),
            Ok(wishes) => {
                if let Err(product) = grant(&wishes, turn) {
                    return turn.reply(error(&format!("{product} is not a valid product")));
                }
            }
        }
        let channels =
            subscribed(turn).into_iter().map(|(name, products)| json!({"name": name, "product_ids": products}));
        turn.reply(format!(r#"{{"type":"subscriptions","channels":{}}}"#, json!(channels.collect::<Vec<_>>())));
    }

    fn beat(&mut self, _was_quiet: bool, turn: &mut Turn) {
        let heartbeat = |product| {
            let id = turn.last_fills[turn.catalog.find(turn.dialect, product)?]?;
            let (sequence, time) = (sequence(id) + 1, timestamp(turn.now));
            let head = format!(r#""type":"heartbeat","last_trade_id":{id},"product_id":"{product}""#);
            Some(format!(r#"{{{head},"sequence":{sequence},"time":"{time:.6}"}}"#))
        };
        turn.outcome.replies = turn.names_under("heartbeat ").filter_map(heartbeat).collect();
    }

    fn render(&self, _name: &str, News { symbol, event, .. }: News, out: &mut String) {
        let time = match event {
            Event::Book(book) => {
                let (asks, bids) = (levels(&book.asks), levels(&book.bids));
                put!(out, r#"{{"type":"snapshot","product_id":"{symbol}","asks":{asks},"bids":{bids}"#);
                book.time
            }
            Event::Delta(delta) => {
                let changes = delta.bids.iter().map(|level| ("buy", level));
                let changes = changes.chain(delta.asks.iter().map(|level| ("sell", level)));
                let changes =
                    array(changes, |(side, (price, size)), out| write!(out, r#"["{side}","{price}","{size}"]"#));
                put!(out, r#"{{"type":"l2update","product_id":"{symbol}","changes":{changes}"#);
                delta.time
            }
            Event::Fills(fills) | Event::PastFills(fills) => {
                let Some(fill @ Trade { id, price, size, .. }) = fills.last() else { return };
                let kind = if matches!(event, Event::Fills(_)) { "match" } else { "last_match" };
                let (maker, taker, side) = (uuid(*id), uuid(fill.update_id), maker_side(fill));
                put!(
                    out,
                    r#"{{"type":"{kind}","trade_id":{id},"maker_order_id":"{maker}","taker_order_id":"{taker}","#
                );
                put!(out, r#""side":"{side}","size":"{}","price":"{}","#, size.trimmed(), price.trimmed());
                put!(out, r#""product_id":"{symbol}","sequence":{}"#, sequence(*id));
                fill.time
            }
            _ => return,
        };
        put!(out, r#","time":"{:.6}"}}"#, timestamp(time));
    }
}

fn levels(levels: &[Level]) -> impl Display {
    array(levels.iter(), |(price, size), out| write!(out, r#"["{price}","{size}"]"#))
}
