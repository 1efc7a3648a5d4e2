//! OKX v5: spot, swaps and dated futures.

mod encode;
mod rest;
mod session;

use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::json;

use super::habits::{depth, limit};
use super::{
    Batching, Contract, DepthHabit, Dialect, Habits, Kind, Limit, Query, Refusal, Response, Session, Target, Terms,
};
use crate::sim::catalog::Listing;
use crate::sim::decimal::Decimal;
use crate::sim::event::Channel;

const PUBLIC: &str = "/ws/v5/public";
const BUSINESS: &str = "/ws/v5/business";
const BOOK_LEVELS: usize = 400;
const DEPTHS: [DepthHabit; 1] = [depth(BOOK_LEVELS, 100)];

const HABITS: Habits = Habits {
    snapshot_limit: BOOK_LEVELS,
    max_id_step: 20,
    aggregates: Some(Batching::PerOrder),
    idle_limit: Some(Duration::from_secs(30)),
    request_limit: Some(limit(480, "subscription requests", 3600)),
    symbols_per_connection: 25,
    ..Habits::new(PUBLIC, &DEPTHS, limit(3, "connections", 1))
};

pub struct Okx;

fn instrument_type(kind: Kind) -> &'static str {
    match kind {
        Kind::Spot => "SPOT",
        Kind::Perpetual => "SWAP",
        Kind::Future { .. } => "FUTURES",
    }
}

/// Futures are delivered at 08:00 UTC on the day in their name.
fn expiry(yymmdd: &str) -> Option<i64> {
    let day = Date::strptime("%Y%m%d", format!("20{yymmdd}")).ok().filter(|_| yymmdd.len() == 6)?;
    TimeZone::UTC.to_timestamp(day.at(8, 0, 0, 0)).ok()?.as_nanosecond().try_into().ok()
}

impl Dialect for Okx {
    fn venue(&self) -> &'static str {
        "okx"
    }

    fn habits(&self) -> &'static Habits {
        &HABITS
    }

    fn terms(&self, symbol: &str) -> Result<Terms, String> {
        let Some((pair, suffix)) = symbol.rsplit_once('-').filter(|(pair, _)| pair.contains('-')) else {
            return Terms::separated(symbol, '-');
        };
        let kind =
            if suffix == "SWAP" { Some(Kind::Perpetual) } else { expiry(suffix).map(|expiry| Kind::Future { expiry }) };
        let kind = kind.ok_or_else(|| format!("`{symbol}` ends in neither SWAP nor a date like 270326"))?;
        let terms = Terms::separated(pair, '-')?;
        let is_inverse = terms.quote == "USD";
        let value = match (terms.base.as_str(), is_inverse) {
            ("BTC", true) => Decimal::new(100, 0),
            ("BTC", false) => Decimal::new(1, 2),
            ("ETH", false) => Decimal::new(1, 1),
            _ => Decimal::new(10, 0),
        };
        let lot = Decimal::new(1, if is_inverse { 1 } else { 2 });
        Ok(Terms { kind, contract: Some(Contract { value, is_inverse, lot }), ..terms })
    }

    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
        let path = target.path();
        [PUBLIC, BUSINESS].contains(&path.as_str()).then(|| Ok(session::open(path == BUSINESS)))
    }

    fn query(&self, target: &Target) -> Option<Result<Query, Response>> {
        rest::query(target)
    }

    fn cost(&self, query: &Query) -> Option<(Limit, u32)> {
        let name =
            if matches!(query, Query::Listings { .. }) { "requests for instruments" } else { "requests for trades" };
        Some((limit(20, name, 2), 1))
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        rest::refuse(refusal)
    }

    fn listings_body(&self, listings: &[&Listing], part: &str, _now: i64) -> String {
        rest::instruments(listings, part)
    }

    fn listings_targets(&self, _listings: &[&Listing]) -> Vec<Target> {
        ["SPOT", "SWAP", "FUTURES"].map(|kind| Target(format!("{}?instType={kind}", rest::INSTRUMENTS))).into()
    }

    fn dial(&self, listings: &[&Listing]) -> Vec<(Target, Vec<String>)> {
        let connection = |path: &str, channels: &[&str]| {
            let of_listing = |listing: &&Listing| {
                channels.iter().map(|channel| json!({"channel": channel, "instId": listing.symbol})).collect::<Vec<_>>()
            };
            let args: Vec<_> = listings.iter().flat_map(of_listing).collect();
            (Target(path.to_owned()), vec![json!({"op": "subscribe", "args": args}).to_string()])
        };
        vec![connection(PUBLIC, &["books", "bbo-tbt"]), connection(BUSINESS, &["trades-all"])]
    }

    fn classify(&self, frame: &str) -> Option<(String, Channel)> {
        session::classify(frame)
    }
}
