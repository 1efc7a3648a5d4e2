//! The synthetic market as a capture: what an imagined client of the exchange would have recorded.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, ensure};
use fastrand::Rng;

use super::exchange::{Exchange, HOST};
use super::hub::ClientId;
use super::net::frame;
use super::truth::Truth;
use super::venue::{Dialect, Query, Target};
use super::{Scale, Synthetic};
use crate::capture::{FIRST_LINE, Kind, Line};

const BEFORE_START: i64 = Exchange::BEFORE_START;
const LEAST_DELAY_NS: i64 = 2_000_000;
const MEAN_JITTER_NS: f64 = 300_000.0;
const LEAST_LINE_GAP_NS: i64 = 1000;
const REST_CONNECTION: u32 = 0;

/// Writes what a client of depth, quotes and fills would have recorded, and returns the truth for each instrument
/// in the order given. The bytes depend on `market` alone.
pub fn write_capture(market: &Synthetic, out: &mut impl Write) -> anyhow::Result<Vec<Truth>> {
    ensure!(market.duration.is_some(), "an endless market cannot be written as a capture: give it a duration");
    let log = Log { out, rng: Rng::with_seed(market.seed), last_time: 0 };
    let mut recorder = Recorder { log, exchange: Exchange::open(market, Scale::Real)?, clients: Vec::new() };
    recorder.connect()?;
    let mut with_deltas = HashSet::new();
    while let Some(sent) = recorder.exchange.next_step() {
        let reported = recorder.exchange.step();
        recorder.receive(sent)?;
        if let Some(index) = reported.filter(|&it| recorder.exchange.has_sent_deltas(it) && with_deltas.insert(it)) {
            recorder.fetch_book(index, sent)?;
        }
    }
    recorder.log.out.flush()?;
    Ok(recorder.exchange.take_truths())
}

struct Recorder<W> {
    log: Log<W>,
    exchange: Exchange,
    clients: Vec<(ClientId, &'static dyn Dialect)>,
}

impl<W: Write> Recorder<W> {
    fn connect(&mut self) -> anyhow::Result<()> {
        writeln!(self.log.out, "{FIRST_LINE}")?;
        let catalog = Arc::clone(&self.exchange.catalog);
        for dialect in catalog.dialects() {
            let listings = catalog.listed_on(dialect);
            for target in dialect.listings_targets(&listings) {
                if let Some(Ok(Query::Listings { part })) = dialect.query(&target) {
                    self.response(dialect, &target, BEFORE_START, &catalog.describe(dialect, &part, BEFORE_START))?;
                }
            }
            let groups = listings.chunks(dialect.habits().symbols_per_connection);
            for (target, commands) in groups.flat_map(|group| dialect.dial(group)) {
                let url = format!("wss://{HOST}{}", target.0);
                let id = self.exchange.connect(&url).ok();
                let id = id.with_context(|| format!("{} refuses its own stream URL", dialect.venue()))?;
                self.clients.push((id, dialect));
                self.log.write(BEFORE_START, dialect, id as u32, Kind::Open, &url)?;
                for command in commands {
                    self.log.write(BEFORE_START, dialect, id as u32, Kind::Sent, &command)?;
                    self.exchange.command(id, &command);
                    self.receive(BEFORE_START)?;
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self, sent: i64) -> io::Result<()> {
        let mut frames = Vec::new();
        for &(id, dialect) in &self.clients {
            self.exchange.serve(id, &mut frames);
            for text in frame::read_texts(&frames) {
                self.log.write(sent, dialect, id as u32, Kind::Recv, text)?;
            }
        }
        Ok(())
    }

    /// Where snapshots do not come in the stream.
    fn fetch_book(&mut self, market: usize, sent: i64) -> io::Result<()> {
        let listing = &self.exchange.catalog.listings[market];
        let (dialect, limit) = (listing.dialect, listing.dialect.habits().snapshot_limit);
        let Some(books) = dialect.rest_books() else { return Ok(()) };
        let body = books.snapshot_body(&self.exchange.live.market().engine(market).snapshot(limit), sent);
        let target = books.snapshot_target(&listing.symbol, limit);
        self.response(dialect, &target, sent, &body)
    }

    fn response(&mut self, dialect: &dyn Dialect, target: &Target, sent: i64, body: &str) -> io::Result<()> {
        self.log.write(sent, dialect, REST_CONNECTION, Kind::Http, &format!("https://{HOST}{}\t{body}", target.0))
    }
}

/// Dates each line with a network delay that never reorders them.
struct Log<W> {
    out: W,
    rng: Rng,
    last_time: i64,
}

impl<W: Write> Log<W> {
    fn write(
        &mut self,
        sent: i64,
        dialect: &dyn Dialect,
        connection: u32,
        kind: Kind,
        payload: &str,
    ) -> io::Result<()> {
        let jitter = (-(1.0 - self.rng.f64()).ln() * MEAN_JITTER_NS) as i64;
        self.last_time = (sent + LEAST_DELAY_NS + jitter).max(self.last_time + LEAST_LINE_GAP_NS);
        Line { recv_time: self.last_time, venue: dialect.venue(), connection, kind, payload }.write(&mut self.out)
    }
}
