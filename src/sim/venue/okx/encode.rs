//! Market data as JSON, with the venue's key order. Numbers have no trailing zeros.

use std::fmt::{self, Display};

use crate::sim::event::{Event, Funding, Level, News, Trade};
use crate::sim::venue::text::{array, millis, put};

pub fn push(arg: &str, News { symbol, sent, event }: News, out: &mut String) {
    let ts = millis(sent);
    put!(out, r#"{{"arg":{arg},"#);
    match event {
        Event::Book(book) => books("snapshot", sides(&book.bids, &book.asks, sent), -1, book.update_id, out),
        Event::Delta(delta) => {
            books("update", sides(&delta.bids, &delta.asks, sent), delta.previous_id as i64, delta.last_id, out);
        }
        Event::Quote(quote) | Event::StandingQuote(quote) => {
            put!(out, r#""data":[{{{},"seqId":{}"#, sides(&[quote.bid], &[quote.ask], quote.time), quote.update_id);
        }
        Event::Fills(fills) | Event::PastFills(fills) => {
            put!(out, r#""data":[{{{},"source":"0""#, trade(symbol, &fills[0]));
        }
        Event::Aggregate(merged) => {
            let (fields, count) = (trade(symbol, merged), merged.last_fill - merged.first_fill + 1);
            put!(out, r#""data":[{{{fields},"count":"{count}","source":"0","seqId":{}"#, merged.update_id);
        }
        Event::Funding { current, .. } => funding(arg, symbol, current, ts, out),
        Event::Liquidation { price, size, bought } => {
            let (price, size, family) = (price.trimmed(), size.trimmed(), symbol.trim_end_matches("-SWAP"));
            let (position, side) = if *bought { ("short", "buy") } else { ("long", "sell") };
            put!(out, r#""data":[{{"details":[{{"bkLoss":"0","bkPx":"{price}","ccy":"","posSide":"{position}","#);
            put!(out, r#""side":"{side}","sz":"{size}","ts":"{ts}"}}],"instFamily":"{family}","instId":"{symbol}","#);
            put!(out, r#""instType":"SWAP","uly":"{family}""#);
        }
    }
    out.push_str("}]}");
}

fn books(action: &str, sides: impl Display, previous_id: i64, id: u64, out: &mut String) {
    put!(out, r#""action":"{action}","data":[{{{sides},"checksum":0,"prevSeqId":{previous_id},"seqId":{id}"#);
}

fn sides(bids: &[Level], asks: &[Level], time: i64) -> impl Display {
    fmt::from_fn(move |out| write!(out, r#""asks":{},"bids":{},"ts":"{}""#, levels(asks), levels(bids), millis(time)))
}

fn levels(levels: &[Level]) -> impl Display {
    array(levels.iter(), |(price, size), out| {
        let orders = if size.units() == 0 { 0 } else { 1 + size.units() % 3 };
        write!(out, r#"["{}","{}","0","{orders}"]"#, price.trimmed(), size.trimmed())
    })
}

pub fn trade(symbol: &str, trade: &Trade) -> impl Display {
    let (id, price, size, ts) = (trade.id, trade.price.trimmed(), trade.size.trimmed(), millis(trade.time));
    let side = if trade.bought { "buy" } else { "sell" };
    fmt::from_fn(move |out| {
        write!(out, r#""instId":"{symbol}","tradeId":"{id}","px":"{price}","sz":"{size}","side":"{side}","ts":"{ts}""#)
    })
}

/// The venue spreads these values over three channels.
fn funding(arg: &str, symbol: &str, funding: &Funding, ts: i64, out: &mut String) {
    out.push_str(r#""data":[{"#);
    if arg.contains("mark-price") {
        put!(out, r#""instType":"SWAP","instId":"{symbol}","markPx":"{}""#, funding.mark_price.trimmed());
    } else if arg.contains("index-tickers") {
        put!(out, r#""instId":"{}","idxPx":"{}""#, symbol.trim_end_matches("-SWAP"), funding.index_price.trimmed());
    } else {
        // `fundingTime` is the coming settlement, and `nextFundingTime` the one after it.
        let (coming, after) = (millis(funding.next_time), millis(funding.next_time + Funding::INTERVAL));
        put!(out, r#""fundingRate":"{}","fundingTime":"{coming}","instId":"{symbol}","#, funding.rate_text());
        put!(out, r#""instType":"SWAP","method":"current_period","nextFundingRate":"","nextFundingTime":"{after}""#);
    }
    put!(out, r#","ts":"{ts}""#);
}
