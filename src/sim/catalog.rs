//! What is on offer: instruments and their channels.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use super::decimal::Decimal;
use super::event::{Channel, Topic, WHOLE_BOOK};
use super::venue::{DIALECTS, Dialect, Terms};

pub struct Listing {
    pub dialect: &'static dyn Dialect,
    pub symbol: String,
    pub terms: Terms,
    pub tick: Decimal,
    pub lot: Decimal,
    pub channels: HashSet<Channel>,
    delisted: AtomicBool,
}

impl Listing {
    pub fn new(dialect: &'static dyn Dialect, symbol: &str, terms: Terms, (tick, lot): (Decimal, Decimal)) -> Self {
        Self { dialect, symbol: symbol.to_owned(), terms, tick, lot, channels: HashSet::new(), delisted: false.into() }
    }

    pub fn is_listed(&self) -> bool {
        !self.delisted.load(Ordering::Relaxed)
    }

    pub fn delist(&self) {
        self.delisted.store(true, Ordering::Relaxed);
    }
}

/// What to configure a feed with in order to get all of one venue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedFeed {
    pub venue: String,
    pub symbols: Vec<String>,
    /// `fills` or `aggregated`.
    pub trades: &'static str,
    /// The whole endpoint, except on Binance, where the client appends a route.
    pub ws_url: String,
    /// The venue's own paths follow this.
    pub rest_url: String,
}

/// What a capture says about a venue.
#[derive(Default)]
pub struct Recording {
    /// Its own answers to requests for instruments, by the part that was asked for.
    pub listings: HashMap<String, String>,
    /// The depth that was acknowledged, where book messages do not name it.
    pub depth: Option<usize>,
}

#[derive(Default)]
pub struct Catalog {
    pub listings: Vec<Listing>,
    markets: HashMap<&'static str, HashMap<String, usize>>,
    /// By venue. Empty for a synthetic market.
    pub recordings: HashMap<&'static str, Recording>,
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
        let market = *self.markets.get(dialect.venue())?.get(symbol)?;
        self.listings[market].is_listed().then_some(market)
    }

    /// A capture has one depth channel, which stands for any that is asked for.
    pub fn topic(&self, dialect: &dyn Dialect, symbol: &str, channel: Channel) -> Option<Topic> {
        let is_recorded_depth = channel.is_depth() && !self.recordings.is_empty();
        let channel = if is_recorded_depth { Channel::Depth(WHOLE_BOOK) } else { channel };
        Some(Topic { market: self.find(dialect, symbol)?, channel })
    }

    pub fn dialects(&self) -> impl Iterator<Item = &'static dyn Dialect> {
        DIALECTS.iter().copied().filter(|dialect| self.markets.contains_key(dialect.venue()))
    }

    pub fn listed_on(&self, dialect: &dyn Dialect) -> Vec<&Listing> {
        let on_venue = self.listings.iter().filter(|listing| listing.dialect.venue() == dialect.venue());
        on_venue.filter(|listing| listing.is_listed()).collect()
    }

    /// The venue's answer to a request for instruments.
    pub fn describe(&self, dialect: &dyn Dialect, part: &str, now: i64) -> String {
        let recorded = self.recordings.get(dialect.venue()).and_then(|recording| recording.listings.get(part));
        recorded.cloned().unwrap_or_else(|| dialect.listings_body(&self.listed_on(dialect), part, now))
    }

    pub fn feeds(&self, ws_url: &str, rest_url: &str) -> Vec<ServedFeed> {
        let feed = |dialect: &dyn Dialect| {
            let listings = self.listed_on(dialect);
            let offers = |channel| listings.iter().any(|listing| listing.channels.contains(channel));
            ServedFeed {
                venue: dialect.venue().to_owned(),
                symbols: listings.iter().map(|listing| listing.symbol.clone()).collect(),
                trades: if offers(&Channel::Aggregates) && !offers(&Channel::Fills) { "aggregated" } else { "fills" },
                ws_url: format!("{ws_url}{}", dialect.habits().socket_path),
                rest_url: rest_url.to_owned(),
            }
        };
        self.dialects().map(feed).collect()
    }

    /// Whether every instrument has a subscriber to some channel of each of these kinds that it offers.
    pub fn is_covered(&self, kinds: &[fn(&Channel) -> bool], subscribed: impl Fn(&Topic) -> bool) -> bool {
        self.listings.iter().enumerate().filter(|(_, listing)| listing.is_listed()).all(|(market, listing)| {
            kinds.iter().all(|is_kind| {
                let mut offered = listing.channels.iter().filter(|channel| is_kind(channel)).peekable();
                offered.peek().is_none()
                    || offered.any(|channel| subscribed(&Topic { market, channel: channel.clone() }))
            })
        })
    }
}
