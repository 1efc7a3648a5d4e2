//! Kraken spot v2.

mod encode;
mod recorded;
mod rest;
mod session;

use std::time::Duration;

use serde_json::json;

use super::habits::{depth, limit};
use super::{Batching, DepthHabit, Dialect, Habits, Limit, Note, Query, Refusal, Response, Session, Target, Terms};
use crate::sim::catalog::Listing;
use crate::sim::event::Channel;

/// The channel that lists the pairs, and the part of the listings that is its snapshot.
const INSTRUMENT: &str = "instrument";
const CHECKSUM_LEVELS: usize = 10;
const DEPTHS: [DepthHabit; 5] = [depth(25, 10), depth(10, 10), depth(100, 10), depth(500, 10), depth(1000, 10)];

const HABITS: Habits = Habits {
    deletes_pushed_out: false,
    checksum_levels: Some(CHECKSUM_LEVELS),
    fills: Batching::PerOrder,
    size_places: 8,
    idle_limit: Some(Duration::from_secs(60)),
    ..Habits::new("/v2", &DEPTHS, limit(150, "connections", 600))
};

pub struct Kraken;

impl Dialect for Kraken {
    fn venue(&self) -> &'static str {
        "kraken"
    }

    fn habits(&self) -> &'static Habits {
        &HABITS
    }

    fn terms(&self, symbol: &str) -> Result<Terms, String> {
        Terms::separated(symbol, '/')
    }

    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
        (target.path() == HABITS.socket_path).then(|| Ok(Box::new(Kraken) as _))
    }

    fn query(&self, target: &Target) -> Option<Result<Query, Response>> {
        rest::query(target)
    }

    /// The venue publishes no budget.
    fn cost(&self, _query: &Query) -> Option<(Limit, u32)> {
        None
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        rest::refuse(refusal)
    }

    fn listings_body(&self, listings: &[&Listing], part: &str, _now: i64) -> String {
        if part == INSTRUMENT { encode::instruments(listings) } else { rest::asset_pairs(listings) }
    }

    fn listings_targets(&self, _listings: &[&Listing]) -> Vec<Target> {
        vec![Target(rest::ASSET_PAIRS.to_owned())]
    }

    fn dial(&self, listings: &[&Listing]) -> Vec<(Target, Vec<String>)> {
        let symbols: Vec<_> = listings.iter().map(|listing| &listing.symbol).collect();
        let requests = [
            json!({"channel": INSTRUMENT}),
            json!({"channel": "book", "symbol": symbols, "depth": DEPTHS[0].levels}),
            json!({"channel": "ticker", "symbol": symbols, "event_trigger": "bbo"}),
            json!({"channel": "trade", "symbol": symbols, "snapshot": true}),
        ];
        let requests = requests.map(|params| json!({"method": "subscribe", "params": params}).to_string());
        vec![(Target(HABITS.socket_path.to_owned()), requests.into())]
    }

    fn classify(&self, frame: &str) -> Option<(String, Channel)> {
        recorded::classify(frame)
    }

    fn note(&self, frame: &str) -> Option<Note> {
        recorded::note(frame)
    }
}
