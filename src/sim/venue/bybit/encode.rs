//! Market data as JSON, with the venue's key order and number formats.

use std::fmt::{self, Display, Formatter};

use super::Bybit;
use crate::sim::event::{Event, Funding, Level, News, Trade};
use crate::sim::venue::text::{array, millis, put, uuid};

pub fn push(venue: Bybit, topic: &str, News { symbol, sent, event }: News, out: &mut String) {
    let ts = millis(sent);
    let head = |kind: &'static str| {
        let time_leads = venue == Bybit::Spot || matches!(event, Event::Quote(_) | Event::StandingQuote(_));
        fmt::from_fn(move |out| match time_leads {
            true => write!(out, r#""topic":"{topic}","ts":{ts},"type":"{kind}""#),
            false => write!(out, r#""topic":"{topic}","type":"{kind}","ts":{ts}"#),
        })
    };
    let mut book = |kind, bids: &[Level], asks: &[Level], number: u64, id: u64, time| {
        put!(out, r#"{{{},"data":{{"s":"{symbol}","b":{},"a":{},"#, head(kind), levels(bids), levels(asks));
        put!(out, r#""u":{number},"seq":{id}}},"cts":{}}}"#, millis(time));
    };
    match event {
        Event::Book(full) => book("snapshot", &full.bids, &full.asks, full.number, full.update_id, full.time),
        Event::Delta(delta) => book("delta", &delta.bids, &delta.asks, delta.number, delta.last_id, delta.time),
        Event::Quote(quote) | Event::StandingQuote(quote) => {
            book("snapshot", &[quote.bid], &[quote.ask], quote.number, quote.update_id, quote.time);
        }
        Event::Fills(fills) => {
            let trades = array(fills.iter(), |fill, out| trade(venue, symbol, fill, out));
            put!(out, r#"{{{},"data":{trades}}}"#, head("snapshot"));
        }
        Event::Funding { current, previous } => ticker(topic, symbol, current, previous.as_ref(), ts, out),
        Event::Liquidation { price, size, bought } => {
            // The side of the position, not of the order that closes it.
            let (head, side) = (head("snapshot"), side(!bought));
            put!(out, r#"{{{head},"data":[{{"T":{ts},"s":"{symbol}","S":"{side}","v":"{size}","p":"{price}"}}]}}"#);
        }
        Event::PastFills(_) | Event::Aggregate(_) => {}
    }
}

fn side(buys: bool) -> &'static str {
    if buys { "Buy" } else { "Sell" }
}

fn levels(levels: &[Level]) -> impl Display {
    array(levels.iter(), |&(price, size), out| {
        write!(out, r#"["{price}","{}"]"#, if size.units() == 0 { size.trimmed() } else { size })
    })
}

fn trade(venue: Bybit, symbol: &str, trade: &Trade, out: &mut Formatter) -> fmt::Result {
    let Trade { id, price, size, update_id, .. } = trade;
    let (time, side) = (millis(trade.time), side(trade.bought));
    if venue == Bybit::Spot {
        write!(out, r#"{{"i":"{id}","T":{time},"p":"{price}","v":"{size}","S":"{side}","seq":{update_id},"#)?;
        return write!(out, r#""s":"{symbol}","BT":false,"RPI":false}}"#);
    }
    let (zero, direction) = (if trade.moved { "" } else { "Zero" }, if trade.rose { "Plus" } else { "Minus" });
    write!(out, r#"{{"T":{time},"s":"{symbol}","S":"{side}","v":"{size}","p":"{price}","L":"{zero}{direction}Tick","#)?;
    write!(out, r#""i":"{}","BT":false,"RPI":false,"seq":{update_id}}}"#, uuid(*id))
}

/// A delta holds only the fields that changed.
fn ticker(topic: &str, symbol: &str, current: &Funding, previous: Option<&Funding>, ts: i64, out: &mut String) {
    let fields = |funding: &Funding| {
        [
            ("markPrice", funding.mark_price.to_string()),
            ("indexPrice", funding.index_price.to_string()),
            ("nextFundingTime", millis(funding.next_time).to_string()),
            ("fundingRate", funding.rate_text()),
        ]
    };
    let (kind, known) = (if previous.is_some() { "delta" } else { "snapshot" }, previous.map(fields));
    put!(out, r#"{{"topic":"{topic}","type":"{kind}","data":{{"symbol":"{symbol}""#);
    for (key, value) in fields(current).iter().filter(|field| !known.iter().any(|known| known.contains(field))) {
        put!(out, r#","{key}":"{value}""#);
    }
    put!(out, r#"}},"cs":{},"ts":{ts}}}"#, current.update_id);
}
