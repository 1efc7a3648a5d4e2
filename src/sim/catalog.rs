//! What is on offer: instruments and their channels.

use std::collections::{HashMap, HashSet};

use super::decimal::Decimal;
use super::event::{Channel, Topic};
use super::venue::{DIALECTS, Dialect};

pub struct Listing {
    pub dialect: &'static dyn Dialect,
    pub symbol: String,
    pub tick: Decimal,
    pub lot: Decimal,
}

/// What to configure a feed with in order to get all of one venue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedFeed {
    pub venue: String,
    pub symbols: Vec<String>,
    /// `fills` or `aggregated`.
    pub trades: &'static str,
}

#[derive(Default)]
pub struct Catalog {
    listings: Vec<Listing>,
    markets: HashMap<&'static str, HashMap<String, usize>>,
    pub topics: HashSet<Topic>,
    /// By venue: a capture's own answer to the request for instruments.
    pub recorded_listings: HashMap<&'static str, String>,
}

impl Catalog {
    /// Returns the new market's index.
    pub fn add(&mut self, listing: Listing) -> usize {
        let market = self.listings.len();
        self.markets.entry(listing.dialect.venue()).or_default().insert(listing.symbol.clone(), market);
        self.listings.push(listing);
        market
    }

    pub fn find(&self, dialect: &dyn Dialect, symbol: &str) -> Option<usize> {
        self.markets.get(dialect.venue())?.get(symbol).copied()
    }

    pub fn listings(&self) -> &[Listing] {
        &self.listings
    }

    pub fn dialects(&self) -> impl Iterator<Item = &'static dyn Dialect> {
        DIALECTS.iter().copied().filter(|dialect| self.markets.contains_key(dialect.venue()))
    }

    pub fn listed_on(&self, dialect: &dyn Dialect) -> Vec<&Listing> {
        self.listings.iter().filter(|listing| listing.dialect.venue() == dialect.venue()).collect()
    }

    /// The venue's answer to the request for instruments.
    pub fn describe(&self, dialect: &dyn Dialect, now: i64) -> String {
        let recorded = self.recorded_listings.get(dialect.venue()).cloned();
        recorded.unwrap_or_else(|| dialect.listings_body(&self.listed_on(dialect), now))
    }

    pub fn feeds(&self) -> Vec<ServedFeed> {
        let feed = |dialect: &dyn Dialect| {
            let on_venue = |topic: &&Topic| self.listings[topic.market].dialect.venue() == dialect.venue();
            let has_fills = self.topics.iter().filter(on_venue).any(|topic| topic.channel == Channel::Fills);
            ServedFeed {
                venue: dialect.venue().to_owned(),
                symbols: self.listed_on(dialect).iter().map(|listing| listing.symbol.clone()).collect(),
                trades: if has_fills { "fills" } else { "aggregated" },
            }
        };
        self.dialects().map(feed).collect()
    }

    /// Whether every instrument has a subscriber to each of `channels` that it offers, and to either form of trades.
    pub fn is_covered(&self, channels: &[Channel], subscribed: impl Fn(&Topic) -> bool) -> bool {
        self.topics.iter().all(|topic| match topic.channel {
            Channel::Fills | Channel::Aggregates => [Channel::Fills, Channel::Aggregates]
                .map(|channel| Topic { market: topic.market, channel })
                .iter()
                .any(|trades| self.topics.contains(trades) && subscribed(trades)),
            _ => !channels.contains(&topic.channel) || subscribed(topic),
        })
    }
}
