//! Market data as JSON, with the venue's key order. Prices and sizes are bare numbers at their full precision.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::CHECKSUM_LEVELS;
use crate::sim::catalog::Listing;
use crate::sim::event::{Event, Level, News, Quote, Snapshot, Trade};
use crate::sim::venue::text::{array, put, timestamp};

const PAST_TRADES: usize = 50;

pub fn push(News { symbol, event, .. }: News, out: &mut String) {
    let is_snapshot = matches!(event, Event::Book(_) | Event::PastFills(_) | Event::StandingQuote(_));
    let kind = if is_snapshot { "snapshot" } else { "update" };
    let mut book = |bids, asks, top: Option<&Snapshot>, time| {
        let (bids, asks, checksum, time) = (levels(bids), levels(asks), top.map_or(0, checksum), timestamp(time));
        put!(out, r#"{{"channel":"book","type":"{kind}","data":[{{"symbol":"{symbol}","bids":{bids},"asks":{asks},"#);
        put!(out, r#""checksum":{checksum},"timestamp":"{time:.6}"}}]}}"#);
    };
    match event {
        Event::Book(full) => book(&full.bids, &full.asks, Some(full), full.time),
        Event::Delta(delta) => book(&delta.bids, &delta.asks, delta.top.as_ref(), delta.time),
        Event::Fills(fills) | Event::PastFills(fills) => {
            let skipped = if is_snapshot { fills.len().saturating_sub(PAST_TRADES) } else { 0 };
            put!(out, r#"{{"channel":"trade","type":"{kind}","data":{}}}"#, trades(symbol, &fills[skipped..]));
        }
        Event::Quote(quote) | Event::StandingQuote(quote) => {
            let Quote { bid: (bid, bid_size), ask: (ask, ask_size), last_price, time, .. } = quote;
            put!(out, r#"{{"channel":"ticker","type":"{kind}","data":[{{"symbol":"{symbol}","bid":{bid},"#);
            put!(out, r#""bid_qty":{bid_size},"ask":{ask},"ask_qty":{ask_size},"last":{last_price},"#);
            put!(out, r#""timestamp":"{:.6}"}}]}}"#, timestamp(*time));
        }
        _ => {}
    }
}

fn levels(levels: &[Level]) -> impl Display {
    array(levels.iter(), |(price, size), out| write!(out, r#"{{"price":{price},"qty":{size}}}"#))
}

fn checksum(book: &Snapshot) -> u32 {
    let (mut crc, mut digits) = (flate2::Crc::new(), String::new());
    for (price, size) in [&book.asks, &book.bids].into_iter().flat_map(|side| side.iter().take(CHECKSUM_LEVELS)) {
        put!(&mut digits, "{}{}", price.units(), size.units());
    }
    crc.update(digits.as_bytes());
    crc.sum()
}

fn trades(symbol: &str, trades: &[Trade]) -> impl Display {
    array(trades.iter(), move |Trade { id, price, size, bought, time, .. }, out| {
        let (side, time) = (if *bought { "buy" } else { "sell" }, timestamp(*time));
        write!(out, r#"{{"symbol":"{symbol}","side":"{side}","price":{price},"qty":{size},"ord_type":"limit","#)?;
        write!(out, r#""trade_id":{id},"timestamp":"{time:.6}"}}"#)
    })
}

pub fn instruments(listings: &[&Listing]) -> String {
    let assets: BTreeSet<_> = listings.iter().flat_map(|listing| [&listing.terms.base, &listing.terms.quote]).collect();
    let assets = array(assets.iter(), |asset, out| write!(out, r#"{{"id":"{asset}","status":"enabled"}}"#));
    let pairs = array(listings.iter(), |Listing { symbol, terms, tick, lot, .. }, out| {
        write!(out, r#"{{"symbol":"{symbol}","base":"{}","quote":"{}","status":"online","#, terms.base, terms.quote)?;
        write!(out, r#""qty_precision":{},"qty_increment":{lot},"price_precision":{},"#, lot.places(), tick.places())?;
        write!(out, r#""price_increment":{tick},"qty_min":{lot}}}"#)
    });
    format!(r#"{{"channel":"instrument","type":"snapshot","data":{{"assets":{assets},"pairs":{pairs}}}}}"#)
}
