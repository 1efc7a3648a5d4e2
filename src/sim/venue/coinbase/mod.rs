//! Coinbase's two feeds of the same market: Advanced Trade and Exchange.

mod advanced;
mod exchange;
mod rest;

use std::time::Duration;

use serde_json::json;

use super::habits::{depth, limit};
use super::{Batching, DepthHabit, Dialect, Habits, Limit, Query, Refusal, Response, Session, Target, Terms, Turn};
use crate::sim::catalog::Listing;
use crate::sim::event::{Channel, Topic, WHOLE_BOOK};

const DEPTHS: [DepthHabit; 1] = [depth(WHOLE_BOOK, 50)];
const BOOKS_PER_CONNECTION: usize = 30;

const EXCHANGE: Habits = Habits {
    chains_books: false,
    quotes: None,
    subscribe_within: Some(Duration::from_secs(5)),
    request_limit: Some(limit(100, "messages", 1)),
    limits_requests_by_address: true,
    symbols_per_connection: BOOKS_PER_CONNECTION,
    ..Habits::new("/coinbase-exchange", &DEPTHS, limit(20, "connections", 1))
};

const ADVANCED: Habits = Habits {
    socket_path: "/coinbase",
    fills: Batching::every(250),
    acknowledges_last: true,
    idle_limit: Some(Duration::from_secs(60)),
    connection_limit: limit(8, "connections", 1),
    request_limit: Some(limit(8, "messages", 1)),
    ..EXCHANGE
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coinbase {
    Advanced,
    Exchange,
}

impl Coinbase {
    fn pick<T>(self, advanced: T, exchange: T) -> T {
        if self == Coinbase::Advanced { advanced } else { exchange }
    }
}

/// One product's channel in a request.
struct Wish {
    /// The channel as acknowledged, a space, and the product.
    name: String,
    product: String,
    channel: Channel,
}

impl Wish {
    fn new(channel_name: &str, product: &str, channel: Channel) -> Self {
        Self { name: format!("{channel_name} {product}"), product: product.to_owned(), channel }
    }
}

/// Subscribes to all that are new, or to none and names the unknown product.
fn grant<'w>(wishes: &'w [Wish], turn: &mut Turn) -> Result<(), &'w str> {
    let find = |wish: &'w Wish| turn.topic(&wish.product, wish.channel.clone()).ok_or(wish.product.as_str());
    let topics: Vec<Topic> = wishes.iter().map(find).collect::<Result<_, _>>()?;
    for (wish, topic) in wishes.iter().zip(topics) {
        if !turn.has(&wish.name) {
            // A channel that only captures hold must not draw the faults that are meant for market data.
            let is_offered = turn.catalog.listings[topic.market].channels.contains(&topic.channel);
            turn.subscribe(&wish.name, is_offered.then_some(topic), true);
        }
    }
    Ok(())
}

fn withdraw(wishes: &[Wish], turn: &mut Turn) {
    for wish in wishes {
        turn.unsubscribe(&wish.name);
    }
}

/// The products of each channel that has any.
fn subscribed<'t>(turn: &'t Turn) -> Vec<(&'t str, Vec<&'t str>)> {
    let pairs: Vec<_> = turn.subscriptions.keys().filter_map(|name| name.split_once(' ')).collect();
    let channels = pairs.chunk_by(|one, other| one.0 == other.0);
    channels.map(|pairs| (pairs[0].0, pairs.iter().map(|pair| pair.1).collect())).collect()
}

impl Dialect for Coinbase {
    fn venue(&self) -> &'static str {
        self.pick("coinbase", "coinbase-exchange")
    }

    fn habits(&self) -> &'static Habits {
        self.pick(&ADVANCED, &EXCHANGE)
    }

    fn terms(&self, symbol: &str) -> Result<Terms, String> {
        Terms::separated(symbol, '-')
    }

    fn open(&self, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
        (target.path() == self.habits().socket_path).then(|| {
            Ok(self.pick::<Box<dyn Session>>(Box::<advanced::Advanced>::default(), Box::new(exchange::Exchange)))
        })
    }

    fn query(&self, target: &Target) -> Option<Result<Query, Response>> {
        rest::query(*self, target)
    }

    fn cost(&self, _query: &Query) -> Option<(Limit, u32)> {
        Some((limit(self.pick(10, 15), "REST requests", 1), 1))
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        rest::refuse(*self, refusal)
    }

    fn listings_body(&self, listings: &[&Listing], _part: &str, _now: i64) -> String {
        rest::products(*self, listings)
    }

    fn listings_targets(&self, _listings: &[&Listing]) -> Vec<Target> {
        vec![Target(rest::products_path(*self).to_owned())]
    }

    fn dial(&self, listings: &[&Listing]) -> Vec<(Target, Vec<String>)> {
        let products: Vec<_> = listings.iter().map(|listing| &listing.symbol).collect();
        let request = |key: &str, value| json!({"type": "subscribe", "product_ids": products, key: value}).to_string();
        let requests = self.pick(
            ["heartbeats", "level2", "market_trades"].map(|channel| request("channel", json!(channel))).into(),
            vec![request("channels", json!(["level2_batch", "matches", "heartbeat"]))],
        );
        vec![(Target(self.habits().socket_path.to_owned()), requests)]
    }

    fn classify(&self, frame: &str) -> Option<(String, Channel)> {
        if *self == Coinbase::Advanced { advanced::classify(frame) } else { exchange::classify(frame) }
    }
}
