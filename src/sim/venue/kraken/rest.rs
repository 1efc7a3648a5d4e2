//! The REST side: `AssetPairs` and `Trades`. Failures come with status 200.

use serde_json::{Map, json};

use crate::sim::catalog::Listing;
use crate::sim::decimal::Decimal;
use crate::sim::event::Trade;
use crate::sim::tape::TapeQuery;
use crate::sim::venue::text::array;
use crate::sim::venue::{Query, Refusal, Response, Target};

pub const ASSET_PAIRS: &str = "/0/public/AssetPairs";
const MAX_TRADES: usize = 1000;

pub fn query(target: &Target) -> Option<Result<Query, Response>> {
    match target.path().as_str() {
        ASSET_PAIRS => Some(Ok(Query::Listings { part: String::new() })),
        "/0/public/Trades" => Some(trades_query(target).map_err(|_| error(200, "EGeneral:Invalid arguments"))),
        _ => None,
    }
}

fn trades_query(target: &Target) -> Result<Query, &'static str> {
    // It may be in seconds or in nanoseconds.
    let in_nanoseconds = |since: i64| if since <= u32::MAX.into() { since * 1_000_000_000 } else { since };
    let since = target.number("since", 0..i64::MAX)?.map(in_nanoseconds);
    let latest = TapeQuery::latest(target.number("count", 1..=MAX_TRADES)?.unwrap_or(MAX_TRADES));
    let tape =
        TapeQuery { times: since.map_or(0, |since| since + 1)..i64::MAX, keeps_oldest: since.is_some(), ..latest };
    Ok(Query::Trades { symbol: target.parameter("pair").ok_or("pair")?, tape, write: trades })
}

fn trades(symbol: &str, trades: &[Trade]) -> String {
    let rows = array(trades.iter(), |Trade { id, price, size, time, bought, .. }, out| {
        let (seconds, side) = (Decimal::new(*time as u128 / 100, 7), if *bought { 'b' } else { 's' });
        write!(out, r#"["{}","{size}",{seconds},"{side}","l","",{id}]"#, price.padded(5))
    });
    let last = trades.last().map_or(0, |trade| trade.time);
    format!(r#"{{"error":[],"result":{{"{symbol}":{rows},"last":"{last}"}}}}"#)
}

fn error(status: u16, message: &str) -> Response {
    Response::new(status, json!({"error": [message]}))
}

pub fn refuse(refusal: Refusal) -> Response {
    match refusal {
        Refusal::UnknownSymbol => error(200, "EQuery:Unknown asset pair"),
        Refusal::Throttled => error(200, "EGeneral:Too many requests"),
        Refusal::Unavailable => error(503, "EService:Unavailable"),
    }
}

/// REST still has the old names of two assets.
fn old_name(asset: &str) -> &str {
    match asset {
        "BTC" => "XBT",
        "DOGE" => "XDG",
        _ => asset,
    }
}

pub fn asset_pairs(listings: &[&Listing]) -> String {
    let describe = |Listing { terms, tick, lot, .. }: &Listing| {
        let (base, quote) = (old_name(&terms.base), old_name(&terms.quote));
        let name = format!("{base}{quote}");
        let pair = json!({
            "altname": name, "wsname": format!("{base}/{quote}"), "base": base, "quote": quote, "status": "online",
            "pair_decimals": tick.places(), "lot_decimals": lot.places(), "tick_size": tick.to_string(),
            "ordermin": lot.trimmed().to_string(), "costmin": "0.5",
        });
        (name, pair)
    };
    json!({"error": [], "result": listings.iter().copied().map(describe).collect::<Map<_, _>>()}).to_string()
}
