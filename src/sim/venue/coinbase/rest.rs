//! The REST side of both feeds: products and past trades.

use serde_json::{Value, json};

use super::{Coinbase, advanced, exchange};
use crate::sim::catalog::Listing;
use crate::sim::event::Trade;
use crate::sim::tape::TapeQuery;
use crate::sim::venue::text::{array, timestamp};
use crate::sim::venue::{Query, Refusal, Response, Target};

const MAX_TRADES: usize = 1000;

pub fn products_path(venue: Coinbase) -> &'static str {
    venue.pick("/api/v3/brokerage/market/products", "/products")
}

pub fn query(venue: Coinbase, target: &Target) -> Option<Result<Query, Response>> {
    let path = target.path();
    let rest = path.strip_prefix(products_path(venue))?;
    if rest.is_empty() {
        return Some(Ok(Query::Listings { part: String::new() }));
    }
    let symbol = rest.strip_prefix('/')?.strip_suffix(venue.pick("/ticker", "/trades"))?.to_owned();
    let query = match venue {
        Coinbase::Advanced => by_time(target).map(|tape| Query::Trades { symbol, tape, write: advanced_trades }),
        Coinbase::Exchange => by_id(target).map(|tape| Query::Trades { symbol, tape, write: exchange_trades }),
    };
    Some(query.map_err(|name| error(venue, 400, "INVALID_ARGUMENT", &format!("Invalid {name}"))))
}

fn by_time(target: &Target) -> Result<TapeQuery, &'static str> {
    let time = |name| Ok::<_, &str>(target.number::<u32>(name, ..)?.map(|seconds| i64::from(seconds) * 1_000_000_000));
    let times = time("start")?.unwrap_or(0)..time("end")?.unwrap_or(i64::MAX);
    Ok(TapeQuery { times, ..TapeQuery::latest(target.number("limit", 1..=MAX_TRADES)?.ok_or("limit")?) })
}

fn by_id(target: &Target) -> Result<TapeQuery, &'static str> {
    let ids = 0..target.number("after", ..)?.unwrap_or(u64::MAX);
    Ok(TapeQuery { ids, ..TapeQuery::latest(target.number("limit", 1..=MAX_TRADES)?.unwrap_or(MAX_TRADES)) })
}

fn advanced_trades(symbol: &str, trades: &[Trade]) -> String {
    format!(r#"{{"trades":{},"best_bid":"","best_ask":""}}"#, advanced::trades(symbol, trades))
}

fn exchange_trades(_symbol: &str, trades: &[Trade]) -> String {
    let trades = array(trades.iter().rev(), |trade, out| {
        let (id, side, time) = (trade.id, exchange::maker_side(trade), timestamp(trade.time));
        let (size, price) = (trade.size.padded(8), trade.price.padded(8));
        write!(out, r#"{{"trade_id":{id},"side":"{side}","size":"{size}","price":"{price}","time":"{time:.6}"}}"#)
    });
    trades.to_string()
}

fn error(venue: Coinbase, status: u16, code: &str, message: &str) -> Response {
    Response::new(status, venue.pick(json!({"error": code, "message": message}), json!({"message": message})))
}

pub fn refuse(venue: Coinbase, refusal: Refusal) -> Response {
    match refusal {
        Refusal::UnknownSymbol => error(venue, 404, "NOT_FOUND", "NotFound"),
        Refusal::Throttled => error(venue, 429, "RESOURCE_EXHAUSTED", "Public rate limit exceeded"),
        Refusal::Unavailable => error(venue, 503, "UNAVAILABLE", "Service unavailable"),
    }
}

pub fn products(venue: Coinbase, listings: &[&Listing]) -> String {
    let products: Value = listings.iter().map(|listing| describe(venue, listing)).collect();
    if venue == Coinbase::Exchange {
        return products.to_string();
    }
    let pagination = json!({"prev_cursor": "", "next_cursor": "", "has_next": false, "has_prev": false});
    format!(r#"{{"products":{products},"num_products":{},"pagination":{pagination}}}"#, listings.len())
}

fn describe(venue: Coinbase, Listing { symbol, terms, tick, lot, .. }: &Listing) -> Value {
    let (tick, lot) = (tick.to_string(), lot.to_string());
    let mut fields = venue.pick(
        json!({
            "product_id": symbol, "base_currency_id": terms.base, "quote_currency_id": terms.quote, "alias": "",
            "product_type": "SPOT", "price_increment": tick, "base_min_size": lot, "quote_min_size": "1",
            "is_disabled": false,
        }),
        json!({"id": symbol, "base_currency": terms.base, "quote_currency": terms.quote, "min_market_funds": "1"}),
    );
    for (key, text) in [("quote_increment", tick), ("base_increment", lot), ("status", "online".to_owned())] {
        fields[key] = text.into();
    }
    for key in ["cancel_only", "limit_only", "post_only", "trading_disabled", "auction_mode"] {
        fields[key] = false.into();
    }
    fields
}
