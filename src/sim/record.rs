//! The synthetic market as a capture: what an imagined client of the switchboard would have recorded.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, ensure};
use fastrand::Rng;

use super::Synthetic;
use super::catalog::Catalog;
use super::event::{Channel, Event};
use super::hub::{Client, ClientId, Switchboard};
use super::market::LiveMarket;
use super::net::frame;
use super::truth::Truth;
use super::venue::{Dialect, Query, Target};
use crate::capture::{FIRST_LINE, Kind, Line};

/// 2027-01-01T00:00:00Z.
const START: i64 = 1_798_761_600_000_000_000;
const BEFORE_START: i64 = START - 100 * LEAST_DELAY_NS;
const HOST: &str = "sim.invalid";
const LEAST_DELAY_NS: i64 = 2_000_000;
const MEAN_JITTER_NS: f64 = 300_000.0;
const LEAST_LINE_GAP_NS: i64 = 1000;
const REST_CONNECTION: u32 = 0;

/// Writes what a client of depth, quotes and fills would have recorded, and returns the truth for each instrument
/// in the order given. The bytes depend on `market` alone.
pub fn write_capture(market: &Synthetic, out: &mut impl Write) -> anyhow::Result<Vec<Truth>> {
    ensure!(market.duration.is_some(), "an endless market cannot be written as a capture: give it a duration");
    let log = Log { out, rng: Rng::with_seed(market.seed), last_time: 0 };
    let (live, catalog) = LiveMarket::open(market, false, BEFORE_START)?;
    let (live, catalog) = (Arc::new(live), Arc::new(catalog));
    let board = Switchboard::new(Arc::clone(&catalog), live.clone());
    let mut recorder = Recorder { log, board, clients: Vec::new() };
    recorder.connect(&catalog)?;

    let (mut truths, mut profiles) = (Vec::new(), Vec::new());
    for (index, listing) in catalog.listings.iter().enumerate() {
        let mut market = live.market();
        let engine = market.engine(index);
        engine.keep_history();
        let (venue, symbol) = (listing.dialect.venue().to_owned(), listing.symbol.clone());
        let mut truth = Truth { venue, symbol, ..Truth::default() };
        if let Some(funding) = engine.summary(&Channel::Funding) {
            truth.note(&engine.profile, &Channel::Funding, &funding);
        }
        truths.push(truth);
        profiles.push(engine.profile);
    }

    let mut next_step = live.market().next_step();
    while let Some(sent) = next_step.map(|due| START + due) {
        let mut first_delta = None;
        next_step = live.step(sent, |message| {
            let (index, Some(event)) = (message.topic.market, message.event) else { return };
            if matches!(event, Event::Delta(_)) && truths[index].published.is_empty() {
                first_delta = Some(index);
            }
            truths[index].note(&profiles[index], &message.topic.channel, event);
            recorder.board.deliver(message);
        });
        recorder.receive(sent)?;
        if let Some((index, listing)) = first_delta.map(|index| (index, &catalog.listings[index]))
            && let Some(books) = listing.dialect.rest_books()
        {
            let limit = listing.dialect.habits().snapshot_limit;
            let body = books.snapshot_body(&live.market().engine(index).snapshot(limit), sent);
            recorder.response(listing.dialect, &books.snapshot_target(&listing.symbol, limit), sent, &body)?;
        }
    }
    recorder.log.out.flush()?;
    for (index, truth) in truths.iter_mut().enumerate() {
        truth.tops = live.market().engine(index).history.take().unwrap_or_default();
    }
    Ok(truths)
}

struct Recorder<W> {
    log: Log<W>,
    board: Switchboard,
    clients: Vec<(ClientId, &'static dyn Dialect)>,
}

impl<W: Write> Recorder<W> {
    fn connect(&mut self, catalog: &Catalog) -> anyhow::Result<()> {
        writeln!(self.log.out, "{FIRST_LINE}")?;
        for dialect in catalog.dialects() {
            let listings = catalog.listed_on(dialect);
            for target in dialect.listings_targets(&listings) {
                if let Some(Ok(Query::Listings { part })) = dialect.query(&target) {
                    self.response(dialect, &target, BEFORE_START, &catalog.describe(dialect, &part, BEFORE_START))?;
                }
            }
            let groups = listings.chunks(dialect.habits().symbols_per_connection);
            for (target, commands) in groups.flat_map(|group| dialect.dial(group)) {
                let session = dialect.open(&target).and_then(Result::ok);
                let session = session.with_context(|| format!("{} refuses its own stream URL", dialect.venue()))?;
                let id = self.board.join(Client::new(dialect, session, None, Vec::new(), None), BEFORE_START);
                self.clients.push((id, dialect));
                self.log.write(BEFORE_START, dialect, id as u32, Kind::Open, &format!("wss://{HOST}{}", target.0))?;
                for command in commands {
                    self.log.write(BEFORE_START, dialect, id as u32, Kind::Sent, &command)?;
                    self.board.command(id, &command, BEFORE_START);
                    self.receive(BEFORE_START)?;
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self, sent: i64) -> io::Result<()> {
        let mut frames = Vec::new();
        for &(id, dialect) in &self.clients {
            self.board.tick(id, sent);
            self.board.collect(id, &mut frames);
            for text in frame::read_texts(&frames) {
                self.log.write(sent, dialect, id as u32, Kind::Recv, text)?;
            }
        }
        Ok(())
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
