//! The REST side: `instruments-info`, which is paged for linear contracts.

use serde_json::{Value, json};

use super::Bybit;
use crate::sim::catalog::Listing;
use crate::sim::venue::text::millis;
use crate::sim::venue::{Query, Refusal, Response, Target, decode};

const INSTRUMENTS: &str = "/v5/market/instruments-info";

/// However few the instruments, so that a client has to follow the cursor.
const PAGES: usize = 3;

fn category(venue: Bybit) -> &'static str {
    venue.pick("spot", "linear")
}

/// The part of a listing is the symbol after which its page begins.
pub fn query(venue: Bybit, target: &Target) -> Option<Result<Query, Response>> {
    let asked = target.parameter("category");
    if target.path() != INSTRUMENTS || asked.as_ref().is_some_and(|asked| asked != category(venue)) {
        return None;
    }
    // The venue hands out cursors that are percent-encoded already, and clients differ on encoding them again.
    let cursor = decode(&target.parameter("cursor").unwrap_or_default());
    let part = if cursor.is_empty() { Some("") } else { cursor.split_once("&last=").map(|(_, last)| last) };
    let part = part.filter(|_| asked.is_some() && target.number("limit", 1..=1000).is_ok());
    Some(part.map(|part| Query::Listings { part: part.to_owned() }).ok_or_else(|| error(200, 10001, "params error")))
}

fn error(status: u16, code: u32, message: &str) -> Response {
    Response::new(status, json!({"retCode": code, "retMsg": message, "result": {}, "retExtInfo": {}}))
}

pub fn refuse(refusal: Refusal) -> Response {
    match refusal {
        Refusal::UnknownSymbol => error(200, 10001, "params error: symbol invalid"),
        Refusal::Throttled => error(200, 10006, "Too many visits!"),
        Refusal::Unavailable => error(503, 10016, "Server error."),
    }
}

fn page_size(venue: Bybit, listings: &[&Listing]) -> usize {
    listings.len().div_ceil(venue.pick(1, PAGES)).max(1)
}

fn cursor(page: &[&Listing]) -> String {
    format!("first%3D{}%26last%3D{}", page[0].symbol, page[page.len() - 1].symbol)
}

pub fn targets(venue: Bybit, listings: &[&Listing]) -> Vec<Target> {
    let pages = listings.chunks(page_size(venue, listings));
    let cursors = std::iter::once(String::new()).chain(pages.clone().map(|page| format!("&cursor={}", cursor(page))));
    let target = |cursor| Target(format!("{INSTRUMENTS}?category={}&limit=1000{cursor}", category(venue)));
    cursors.take(pages.len()).map(target).collect()
}

pub fn instruments(venue: Bybit, listings: &[&Listing], after: &str, now: i64) -> String {
    let known = listings.iter().position(|listing| listing.symbol == after).map(|index| index + 1);
    let rest = &listings[if after.is_empty() { 0 } else { known.unwrap_or(listings.len()) }..];
    let (page, later) = rest.split_at(page_size(venue, listings).min(rest.len()));
    let list: Value = page.iter().map(|listing| describe(venue, listing)).collect();
    let mut result = json!({"category": category(venue), "list": list});
    if venue == Bybit::Linear {
        result["nextPageCursor"] = if later.is_empty() { String::new() } else { cursor(page) }.into();
    }
    format!(r#"{{"retCode":0,"retMsg":"OK","result":{result},"retExtInfo":{{}},"time":{}}}"#, millis(now))
}

fn describe(venue: Bybit, Listing { symbol, terms, tick, lot, .. }: &Listing) -> Value {
    let (scale, tick, lot) = (tick.places().to_string(), tick.to_string(), lot.to_string());
    match venue {
        Bybit::Spot => json!({
            "symbol": symbol, "baseCoin": terms.base, "quoteCoin": terms.quote, "status": "Trading",
            "lotSizeFilter": {"basePrecision": lot, "minOrderQty": lot, "minOrderAmt": "5"},
            "priceFilter": {"tickSize": tick},
        }),
        Bybit::Linear => json!({
            "symbol": symbol, "contractType": "LinearPerpetual", "status": "Trading", "baseCoin": terms.base,
            "quoteCoin": terms.quote, "settleCoin": terms.quote, "deliveryTime": "0", "priceScale": scale,
            "priceFilter": {"minPrice": tick, "tickSize": tick}, "fundingInterval": 480, "isPreListing": false,
            "lotSizeFilter": {"minOrderQty": lot, "qtyStep": lot, "minNotionalValue": "5"},
        }),
    }
}
