//! Bybit v5: spot, and linear perpetuals.

mod encode;
mod rest;
mod session;

use std::time::Duration;

use serde_json::json;

use super::habits::{depth, limit};
use super::{Batching, DepthHabit, Dialect, Habits, Limit, Query, Refusal, Response, Session, Target, Terms};
use crate::sim::catalog::Listing;
use crate::sim::event::Channel;

const DEPTHS: [DepthHabit; 3] = [depth(50, 20), depth(200, 100), depth(1000, 200)];
const SPOT_TOPICS_PER_REQUEST: usize = 10;

const SPOT: Habits = Habits {
    max_id_step: 20,
    fills: Batching::PerOrder,
    idle_limit: Some(Duration::from_secs(600)),
    ..Habits::new("/v5/public/spot", &DEPTHS, limit(500, "connections", 300))
};
const LINEAR: Habits = Habits { socket_path: "/v5/public/linear", ..SPOT };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bybit {
    Spot,
    Linear,
}

impl Bybit {
    fn pick<T>(self, spot: T, linear: T) -> T {
        if self == Bybit::Spot { spot } else { linear }
    }
}

impl Dialect for Bybit {
    fn venue(&self) -> &'static str {
        self.pick("bybit-spot", "bybit-linear")
    }

    fn habits(&self) -> &'static Habits {
        self.pick(&SPOT, &LINEAR)
    }

    fn terms(&self, symbol: &str) -> Result<Terms, String> {
        Terms::joined(symbol, *self == Bybit::Linear)
    }

    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
        (target.path() == self.habits().socket_path).then(|| Ok(Box::new(*self) as _))
    }

    fn query(&self, target: &Target) -> Option<Result<Query, Response>> {
        rest::query(*self, target)
    }

    fn cost(&self, _query: &Query) -> Option<(Limit, u32)> {
        Some((limit(600, "REST requests", 5), 1))
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        rest::refuse(refusal)
    }

    fn listings_body(&self, listings: &[&Listing], part: &str, now: i64) -> String {
        rest::instruments(*self, listings, part, now)
    }

    fn listings_targets(&self, listings: &[&Listing]) -> Vec<Target> {
        rest::targets(*self, listings)
    }

    fn dial(&self, listings: &[&Listing]) -> Vec<(Target, Vec<String>)> {
        let of_listing = |listing: &&Listing| {
            ["orderbook.50", "orderbook.1", "publicTrade"].map(|channel| format!("{channel}.{}", listing.symbol))
        };
        let topics: Vec<_> = listings.iter().flat_map(of_listing).collect();
        let requests = topics.chunks(SPOT_TOPICS_PER_REQUEST).map(|args| json!({"op": "subscribe", "args": args}));
        vec![(Target(self.habits().socket_path.to_owned()), requests.map(|request| request.to_string()).collect())]
    }

    fn classify(&self, frame: &str) -> Option<(String, Channel)> {
        session::classify(*self, frame)
    }
}
