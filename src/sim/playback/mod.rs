//! Serves a capture: its frames as they were, and snapshots of the books that they build.

mod recorded_book;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::ensure;

use super::catalog::{Catalog, Listing};
use super::decimal::Decimal;
use super::event::{Channel, Event, Snapshot};
use super::hub::{Hub, Message};
use super::source::{Pacer, Player};
use super::venue::{self, Dialect, Note, Query, Target, Terms};
use crate::capture::{Kind, Line, Reader};
use recorded_book::RecordedBook;

/// How long the first subscriber waits for the rest of the capture's streams to be taken.
const PATIENCE: Duration = Duration::from_secs(1);

/// The tick and lot of an instrument that the capture does not describe.
const FINEST_STEP: Decimal = Decimal::new(1, 8);

/// The lines of a capture that matter here.
enum Entry<'a> {
    Frame {
        symbol: String,
        channel: Channel,
        frame: &'a str,
    },
    Response {
        query: Query,
        body: &'a str,
    },
    /// A frame that is not market data.
    Aside(&'a str),
}

impl<'a> Entry<'a> {
    fn of(line: &Line<'a>) -> Result<Option<(&'static dyn Dialect, Self)>, String> {
        if !matches!(line.kind, Kind::Recv | Kind::Http) {
            return Ok(None);
        }
        let dialect = venue::dialect(line.venue)?;
        let entry = if line.kind == Kind::Recv {
            let frame = line.payload;
            let data = dialect.classify(frame).map(|(symbol, channel)| Entry::Frame { symbol, channel, frame });
            data.or(Some(Entry::Aside(frame)))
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
        let mut steps = HashMap::new();
        while let Some(line) = reader.next_line()? {
            match Entry::of(&line) {
                Ok(Some((dialect, entry))) => survey(dialect, entry, &mut catalog, &mut steps),
                Ok(None) => {}
                Err(cause) => return Err(reader.error(cause).into()),
            }
        }
        ensure!(!catalog.listings.is_empty(), "{} holds no market data", path.display());
        for listing in &mut catalog.listings {
            if let Some(&known) = steps.get(&(listing.dialect.venue(), listing.symbol.clone())) {
                (listing.tick, listing.lot) = known;
            }
        }
        let books = catalog.listings.iter().map(|_| Mutex::default()).collect();
        Ok((Self { path, books }, catalog))
    }

    fn book(&self, market: usize) -> MutexGuard<'_, RecordedBook> {
        self.books[market].lock().expect("the playback panicked")
    }

    fn play_entry(&self, dialect: &dyn Dialect, entry: Entry, sent: i64, hub: &Hub) -> Option<()> {
        match entry {
            Entry::Frame { symbol, channel, frame } => {
                let topic = hub.catalog.topic(dialect, &symbol, channel)?;
                let books = dialect.rest_books().filter(|_| topic.channel.is_depth());
                let delta = books.and_then(|books| books.read_delta(frame));
                // The book goes first, so that no snapshot is older than a delta that a client holds.
                let best_ask = delta.clone().and_then(|delta| {
                    let mut book = self.book(topic.market);
                    book.apply(delta);
                    book.best_ask()
                });
                let event = delta.map(Event::Delta);
                hub.publish(&Message { topic, step: 1, sent, event: event.as_ref(), recorded: Some(frame), best_ask });
            }
            Entry::Response { query: Query::Snapshot { symbol, .. }, body } => {
                let snapshot = dialect.rest_books()?.read_snapshot(body)?;
                self.book(hub.catalog.find(dialect, &symbol)?).load(snapshot);
            }
            _ => {}
        }
        Some(())
    }
}

/// Ticks and lots, by venue and symbol.
type Steps = HashMap<(&'static str, String), (Decimal, Decimal)>;

fn survey(dialect: &'static dyn Dialect, entry: Entry, catalog: &mut Catalog, steps: &mut Steps) {
    let recording = catalog.recordings.entry(dialect.venue()).or_default();
    match entry {
        Entry::Frame { symbol, channel, .. } => {
            if catalog.find(dialect, &symbol).is_none() {
                let terms = dialect.terms(&symbol).unwrap_or_else(|_| Terms::spot(&symbol, ""));
                catalog.add(Listing::new(dialect, &symbol, terms, (FINEST_STEP, FINEST_STEP)));
            }
            if let Some(topic) = catalog.topic(dialect, &symbol, channel) {
                catalog.listings[topic.market].channels.insert(topic.channel);
            }
        }
        Entry::Response { query: Query::Listings { part }, body } => {
            recording.listings.entry(part).or_insert_with(|| body.to_owned());
        }
        Entry::Response { .. } => {}
        Entry::Aside(frame) => match dialect.note(frame) {
            Some(Note::Depth(levels)) => recording.depth = Some(levels),
            Some(Note::Listings { part, steps: listed }) => {
                recording.listings.entry(part.to_owned()).or_insert_with(|| frame.to_owned());
                steps.extend(listed.into_iter().map(|(symbol, known)| ((dialect.venue(), symbol), known)));
            }
            None => {}
        },
    }
}

impl Player for Playback {
    fn play(&self, hub: &Hub, speed: f64) -> anyhow::Result<()> {
        if !hub.wait_for_anyone() {
            return Ok(());
        }
        hub.wait_for_subscribers(
            &[Channel::is_depth, Channel::is_trades, |channel| *channel == Channel::Quotes],
            PATIENCE,
        );
        let mut reader = Reader::open(&self.path)?;
        let mut start = None;
        while let Some(line) = reader.next_line()? {
            let (dialect, entry) = match Entry::of(&line) {
                Ok(None | Some((_, Entry::Aside(_) | Entry::Response { query: Query::Listings { .. }, .. }))) => {
                    continue;
                }
                Ok(Some(found)) => found,
                Err(cause) => return Err(reader.error(cause).into()),
            };
            let (first_time, pacer) = start.get_or_insert_with(|| (line.recv_time, Pacer::start(hub, speed)));
            if pacer.wait_until(line.recv_time - *first_time).is_none() {
                break;
            }
            self.play_entry(dialect, entry, line.recv_time, hub);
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
