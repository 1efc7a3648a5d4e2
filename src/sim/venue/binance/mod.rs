//! Binance spot and USD-M futures.

mod decode;
mod encode;
mod rest;
mod streams;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::habits::{depth, limit};
use super::{
    Batching, DepthHabit, Dialect, Habits, Limit, Query, Refusal, Response, RestBooks, Session, Target, Terms,
};
use crate::sim::catalog::Listing;
use crate::sim::event::{Channel, Delta, Snapshot, WHOLE_BOOK};

const DEPTHS: [DepthHabit; 1] = [depth(WHOLE_BOOK, 100)];

const SPOT: Habits = Habits {
    snapshot_limit: 5000,
    quotes: Some(Batching::Single),
    aggregates: Some(Batching::PerOrder),
    numbers_aggregates: true,
    sends_pings: true,
    request_limit: Some(limit(5, "messages", 1)),
    ..Habits::new("", &DEPTHS, limit(300, "connections", 300))
};

const USDM: Habits = Habits {
    snapshot_limit: 1000,
    max_id_step: 60,
    aggregates: Some(Batching::every(100)),
    request_limit: Some(limit(10, "messages", 1)),
    ..SPOT
};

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

    fn habits(&self) -> &'static Habits {
        self.pick(&SPOT, &USDM)
    }

    fn terms(&self, symbol: &str) -> Result<Terms, String> {
        Terms::joined(symbol, *self == Binance::Usdm)
    }

    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
        streams::open(*self, target)
    }

    fn query(&self, target: &Target) -> Option<Result<Query, Response>> {
        rest::query(*self, target)
    }

    fn cost(&self, query: &Query) -> Option<(Limit, u32)> {
        Some((rest::budget(*self), rest::weight(*self, query)))
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        rest::refuse(refusal)
    }

    fn listings_body(&self, listings: &[&Listing], _part: &str, now: i64) -> String {
        rest::exchange_info(*self, listings, now)
    }

    fn listings_targets(&self, _listings: &[&Listing]) -> Vec<Target> {
        vec![Target(format!("{}/exchangeInfo", rest::prefix(*self)))]
    }

    fn dial(&self, listings: &[&Listing]) -> Vec<(Target, Vec<String>)> {
        let symbols = listings.iter().map(|listing| in_url(&listing.symbol.to_lowercase()));
        let streams: Vec<_> =
            symbols.map(|name| format!("{name}@depth@100ms/{name}@bookTicker/{name}@trade")).collect();
        vec![(Target(format!("{}/stream?streams={}", self.pick("", "/public"), streams.join("/"))), Vec::new())]
    }

    fn classify(&self, frame: &str) -> Option<(String, Channel)> {
        decode::classify(frame)
    }

    fn rest_books(&self) -> Option<&dyn RestBooks> {
        Some(self)
    }
}

impl RestBooks for Binance {
    fn snapshot_target(&self, symbol: &str, limit: usize) -> Target {
        Target(format!("{}/depth?symbol={}&limit={limit}", rest::prefix(*self), in_url(symbol)))
    }

    fn snapshot_body(&self, snapshot: &Snapshot, now: i64) -> String {
        let mut body = String::new();
        encode::Encoder::new(*self, &mut body).snapshot(snapshot, now);
        body
    }

    fn read_delta(&self, frame: &str) -> Option<Delta> {
        decode::delta(frame)
    }

    fn read_snapshot(&self, body: &str) -> Option<Snapshot> {
        decode::snapshot(body)
    }
}
