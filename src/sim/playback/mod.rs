//! Serves a capture: its frames as they were, and snapshots of the books that they build.

mod recorded_book;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::ensure;

use super::catalog::{Catalog, Listing};
use super::decimal::Decimal;
use super::event::{Channel, Payload, Snapshot, Topic};
use super::hub::{Hub, Message};
use super::source::{Pacer, Player};
use super::venue::{self, Dialect, Query, Target};
use crate::capture::{Kind, Line, Reader};
use recorded_book::RecordedBook;

/// How long the first subscriber waits for the rest of the capture's streams to be taken.
const PATIENCE: Duration = Duration::from_secs(1);

/// The tick and lot of an instrument that the capture does not describe.
const FINEST_STEP: Decimal = Decimal::new(1, 8);

/// The lines of a capture that matter here.
enum Entry<'a> {
    Frame { symbol: String, channel: Channel, frame: &'a str },
    Response { query: Query, body: &'a str },
}

impl<'a> Entry<'a> {
    fn of(line: &Line<'a>) -> Result<Option<(&'static dyn Dialect, Self)>, String> {
        if !matches!(line.kind, Kind::Recv | Kind::Http) {
            return Ok(None);
        }
        let dialect = venue::dialect(line.venue)?;
        let entry = if line.kind == Kind::Recv {
            dialect.classify(line.payload).map(|(symbol, channel)| Entry::Frame {
                symbol,
                channel,
                frame: line.payload,
            })
        } else {
            line.payload.split_once('\t').and_then(|(url, body)| {
                Some(Entry::Response { query: dialect.query(&Target::of_url(url))?.ok()?, body })
            })
        };
        Ok(entry.map(|entry| (dialect, entry)))
    }
}

pub struct Playback {
    path: PathBuf,
    /// In the order of the catalog's listings.
    books: Vec<Mutex<RecordedBook>>,
}

impl Playback {
    /// Reads the whole file once, to list its streams and to find a bad line before any client does.
    pub fn open(path: PathBuf) -> anyhow::Result<(Self, Catalog)> {
        let mut reader = Reader::open(&path)?;
        let mut catalog = Catalog::default();
        while let Some(line) = reader.next_line()? {
            match Entry::of(&line) {
                Ok(Some((dialect, Entry::Frame { symbol, channel, .. }))) => {
                    let known = catalog.find(dialect, &symbol);
                    let listing = Listing { dialect, symbol, tick: FINEST_STEP, lot: FINEST_STEP };
                    let market = known.unwrap_or_else(|| catalog.add(listing));
                    catalog.topics.insert(Topic { market, channel });
                }
                Ok(Some((dialect, Entry::Response { query: Query::Listings, body }))) => {
                    catalog.recorded_listings.entry(dialect.venue()).or_insert_with(|| body.to_owned());
                }
                Ok(_) => {}
                Err(cause) => return Err(reader.error(cause).into()),
            }
        }
        ensure!(!catalog.topics.is_empty(), "{} holds no market data", path.display());
        let books = catalog.listings().iter().map(|_| Mutex::default()).collect();
        Ok((Self { path, books }, catalog))
    }

    fn book(&self, market: usize) -> MutexGuard<'_, RecordedBook> {
        self.books[market].lock().expect("the playback panicked")
    }

    fn play_entry(&self, dialect: &dyn Dialect, entry: Entry, hub: &Hub) -> Option<()> {
        match entry {
            Entry::Frame { symbol, channel, frame } => {
                let market = hub.catalog.find(dialect, &symbol)?;
                let mut best_ask = None;
                // The book goes first, so that no snapshot is older than a delta that a client holds.
                if channel == Channel::Depth
                    && let Some(delta) = dialect.read_delta(frame)
                {
                    let mut book = self.book(market);
                    book.apply(delta);
                    best_ask = book.best_ask();
                }
                hub.publish(&Message { topic: Topic { market, channel }, payload: Payload::Recorded(frame), best_ask });
            }
            Entry::Response { query: Query::Snapshot { symbol, .. }, body } => {
                let snapshot = dialect.read_snapshot(body)?;
                self.book(hub.catalog.find(dialect, &symbol)?).load(snapshot);
            }
            Entry::Response { query: Query::Listings, .. } => {}
        }
        Some(())
    }
}

impl Player for Playback {
    fn play(&self, hub: &Hub, speed: f64) -> anyhow::Result<()> {
        if !hub.wait_for_anyone() {
            return Ok(());
        }
        hub.wait_for_subscribers(&[Channel::Depth, Channel::Quotes], PATIENCE);
        let mut reader = Reader::open(&self.path)?;
        let mut start = None;
        while let Some(line) = reader.next_line()? {
            let (dialect, entry) = match Entry::of(&line) {
                Ok(None | Some((_, Entry::Response { query: Query::Listings, .. }))) => continue,
                Ok(Some(found)) => found,
                Err(cause) => return Err(reader.error(cause).into()),
            };
            let (first_time, pacer) = start.get_or_insert_with(|| (line.recv_time, Pacer::start(hub, speed)));
            if pacer.wait_until(line.recv_time - *first_time).is_none() {
                break;
            }
            self.play_entry(dialect, entry, hub);
        }
        Ok(())
    }

    fn snapshot(&self, market: usize, limit: usize) -> Option<Snapshot> {
        self.book(market).snapshot(limit)
    }

    fn first_snapshot(&self, market: usize, limit: usize) -> Option<Snapshot> {
        self.book(market).first_snapshot(limit)
    }
}
