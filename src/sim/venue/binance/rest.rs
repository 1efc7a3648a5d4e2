//! The REST side: requests, errors and `exchangeInfo`.

use serde_json::json;

use super::encode::Encoder;
use super::{Binance, in_url};
use crate::sim::catalog::Listing;
use crate::sim::decimal::Decimal;
use crate::sim::venue::{Query, Refusal, Response, Target};

const USDM_LIMITS: [usize; 7] = [5, 10, 20, 50, 100, 500, 1000];
const QUOTE_ASSETS: [&str; 8] = ["USDT", "USDC", "FDUSD", "BTC", "ETH", "BNB", "EUR", "TRY"];

fn prefix(venue: Binance) -> &'static str {
    venue.pick("/api/v3", "/fapi/v1")
}

pub fn query(venue: Binance, target: &Target) -> Option<Result<Query, Response>> {
    match target.path().strip_prefix(prefix(venue))? {
        "/exchangeInfo" => Some(Ok(Query::Listings)),
        "/depth" => Some(depth_query(venue, target)),
        _ => None,
    }
}

fn depth_query(venue: Binance, target: &Target) -> Result<Query, Response> {
    let symbol = target.parameter("symbol").ok_or_else(|| error(400, -1102, "The parameter 'symbol' is missing."))?;
    let limit = target.parameter("limit").map_or(Some(venue.pick(100, 500)), |limit| limit.parse().ok());
    match limit.filter(|limit| venue.pick((1..=5000).contains(limit), USDM_LIMITS.contains(limit))) {
        Some(limit) => Ok(Query::Snapshot { symbol, limit }),
        None => Err(error(400, venue.pick(-1100, -4021), "The parameter 'limit' is not valid.")),
    }
}

pub fn target(venue: Binance, query: &Query) -> Target {
    let prefix = prefix(venue);
    Target(match query {
        Query::Listings => format!("{prefix}/exchangeInfo"),
        Query::Snapshot { symbol, limit } => format!("{prefix}/depth?symbol={}&limit={limit}", in_url(symbol)),
    })
}

pub fn refuse(refusal: Refusal) -> Response {
    match refusal {
        Refusal::UnknownSymbol => error(400, -1121, "Invalid symbol."),
        Refusal::Throttled => error(429, -1003, "Too many requests."),
        Refusal::Unavailable => error(503, -1001, "Service unavailable."),
    }
}

pub fn error(status: u16, code: i32, message: &str) -> Response {
    Response { status, body: json!({"code": code, "msg": message}).to_string() }
}

pub fn exchange_info(venue: Binance, listings: &[&Listing], now: i64) -> String {
    let symbols: Vec<_> = listings.iter().map(|listing| describe(venue, listing)).collect();
    let weight = venue.pick(6000, 2400);
    let limit = format!(r#"{{"rateLimitType":"REQUEST_WEIGHT","interval":"MINUTE","intervalNum":1,"limit":{weight}}}"#);
    format!(
        r#"{{"timezone":"UTC","serverTime":{},"rateLimits":[{limit}],"exchangeFilters":[],"symbols":[{}]}}"#,
        now / 1_000_000,
        symbols.join(",")
    )
}

fn describe(venue: Binance, listing: &Listing) -> String {
    let number = |number: Decimal| {
        let mut text = String::new();
        Encoder::new(venue, &mut text).number(number);
        text
    };
    let (base, quote) = split_assets(&listing.symbol);
    let [symbol, base, quote] = [&listing.symbol, base, quote].map(|text| json!(text));
    let (tick, lot) = (number(listing.tick), number(listing.lot));
    let assets = format!(r#""status":"TRADING","baseAsset":{base},"quoteAsset":{quote}"#);
    let (terms, notional) = match venue {
        Binance::Spot => (
            format!(r#"{assets},"baseAssetPrecision":8,"quoteAssetPrecision":8"#),
            r#"{"filterType":"NOTIONAL","minNotional":"5.00000000"}"#,
        ),
        Binance::Usdm => (
            format!(
                r#""pair":{symbol},"contractType":"PERPETUAL","deliveryDate":4133404800000,{assets},"marginAsset":{quote},"pricePrecision":{},"quantityPrecision":{}"#,
                listing.tick.places(),
                listing.lot.places()
            ),
            r#"{"filterType":"MIN_NOTIONAL","notional":"5"}"#,
        ),
    };
    let price_filter = format!(r#"{{"filterType":"PRICE_FILTER","minPrice":{tick},"tickSize":{tick}}}"#);
    let lot_filter = format!(r#"{{"filterType":"LOT_SIZE","minQty":{lot},"stepSize":{lot}}}"#);
    format!(r#"{{"symbol":{symbol},{terms},"filters":[{price_filter},{lot_filter},{notional}]}}"#)
}

fn split_assets(symbol: &str) -> (&str, &str) {
    let split = |quote| Some((symbol.strip_suffix(quote).filter(|base| !base.is_empty())?, quote));
    QUOTE_ASSETS.into_iter().find_map(split).unwrap_or((symbol, QUOTE_ASSETS[0]))
}
