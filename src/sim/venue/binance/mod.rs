//! Binance spot and USD-M futures.

mod decode;
mod encode;
mod rest;
mod streams;

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Dialect, Habits, Query, Refusal, Response, Session, Target};
use crate::sim::catalog::Listing;
use crate::sim::event::{Channel, Delta, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binance {
    Spot,
    Usdm,
}

impl Binance {
    fn pick<T>(self, spot: T, usdm: T) -> T {
        if self == Binance::Spot { spot } else { usdm }
    }
}

fn in_url(symbol: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
    utf8_percent_encode(symbol, ESCAPED).to_string()
}

impl Dialect for Binance {
    fn venue(&self) -> &'static str {
        self.pick("binance-spot", "binance-usdm")
    }

    fn habits(&self) -> Habits {
        Habits {
            is_derivative: *self == Binance::Usdm,
            snapshot_limit: self.pick(5000, 1000),
            delta_interval: Duration::from_millis(100),
            max_id_step: self.pick(1, 60),
            aggregates_across_orders: *self == Binance::Usdm,
        }
    }

    fn check_symbol(&self, symbol: &str) -> Result<(), String> {
        // A symbol has to survive the trip through a stream name, which is in lower case.
        let is_plain = symbol.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.'));
        if symbol.is_empty() || !is_plain || symbol.to_lowercase().to_uppercase() != symbol {
            return Err(format!("`{symbol}` is not a Binance symbol: use upper-case letters and digits"));
        }
        Ok(())
    }

    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
        streams::open(*self, target)
    }

    fn query(&self, target: &Target) -> Option<Result<Query, Response>> {
        rest::query(*self, target)
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        rest::refuse(refusal)
    }

    fn listings_body(&self, listings: &[&Listing], now: i64) -> String {
        rest::exchange_info(*self, listings, now)
    }

    fn snapshot_body(&self, snapshot: &Snapshot, now: i64) -> String {
        let mut body = String::new();
        encode::Encoder::new(*self, &mut body).snapshot(snapshot, now);
        body
    }

    fn query_target(&self, query: &Query) -> Target {
        rest::target(*self, query)
    }

    fn socket_target(&self, listings: &[&Listing]) -> Target {
        let symbols = listings.iter().map(|listing| in_url(&listing.symbol.to_lowercase()));
        let streams: Vec<_> =
            symbols.map(|name| format!("{name}@depth@100ms/{name}@bookTicker/{name}@trade")).collect();
        Target(format!("{}/stream?streams={}", self.pick("", "/public"), streams.join("/")))
    }

    fn classify(&self, frame: &str) -> Option<(String, Channel)> {
        decode::classify(frame)
    }

    fn read_delta(&self, frame: &str) -> Option<Delta> {
        decode::delta(frame)
    }

    fn read_snapshot(&self, body: &str) -> Option<Snapshot> {
        decode::snapshot(body)
    }
}
