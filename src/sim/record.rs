//! The synthetic market as a capture, with the truth to hold a client against.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use anyhow::{Context, ensure};
use fastrand::Rng;

use super::Synthetic;
use super::book::Top;
use super::catalog::{Catalog, Listing};
use super::event::{Event, Payload, Topic};
use super::market::Market;
use super::venue::{Dialect, Query, Session};
use crate::capture::{FIRST_LINE, Kind, Line};

/// 2027-01-01T00:00:00Z.
const START: i64 = 1_798_761_600_000_000_000;
const HOST: &str = "sim.invalid";
const LEAST_DELAY_NS: i64 = 2_000_000;
const MEAN_JITTER_NS: f64 = 300_000.0;
const LEAST_LINE_GAP_NS: i64 = 1000;
const REST_CONNECTION: u32 = 0;
const SYMBOLS_PER_CONNECTION: usize = 64;

/// What really happened to one instrument. A live server sends the same ids, prices and sizes at any speed.
#[derive(Clone, Debug, PartialEq)]
pub struct Truth {
    pub venue: String,
    pub symbol: String,
    pub trades: Vec<TrueTrade>,
    /// Stored at each update id that changed it: the top at any id is `range(..=id).next_back()`.
    pub tops: BTreeMap<u64, Top>,
}

/// One fill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrueTrade {
    pub id: u64,
    pub price: f64,
    pub size: f64,
    /// Whether the aggressor bought.
    pub bought: bool,
}

/// Writes what a client of depth, quotes and fills would have recorded, and returns the truth for each instrument
/// in the order given. The bytes depend on `market` alone.
pub fn write_capture(market: &Synthetic, out: &mut impl Write) -> anyhow::Result<Vec<Truth>> {
    ensure!(market.duration.is_some(), "an endless market cannot be written as a capture: give it a duration");
    let mut recorder = Recorder::new(market.seed, out);
    let (mut market, catalog) = Market::open(market)?;
    recorder.connect(&catalog)?;

    let listings = catalog.listings();
    (0..listings.len()).for_each(|index| market.engine(index).keep_history());
    let mut trades = vec![Vec::new(); listings.len()];
    let mut has_snapshot = vec![false; listings.len()];
    let mut events = Vec::new();
    while let Some(sent) = market.next_step().map(|due| START + due)
        && let Some(index) = market.step(sent, &mut events)
    {
        let Listing { dialect, ref symbol, .. } = listings[index];
        for event in &events {
            let topic = Topic { market: index, channel: event.channel() };
            recorder.frame(dialect, &topic, sent, Payload::Event { symbol, sent, event })?;
            match event {
                Event::Fill(fill) => {
                    let (price, size) = (fill.price.to_f64(), fill.size.to_f64());
                    trades[index].push(TrueTrade { id: fill.id, price, size, bought: fill.bought });
                }
                Event::Delta { .. } if !has_snapshot[index] => {
                    has_snapshot[index] = true;
                    let limit = dialect.habits().snapshot_limit;
                    let body = dialect.snapshot_body(&market.engine(index).snapshot(limit), sent);
                    recorder.response(dialect, &Query::Snapshot { symbol: symbol.clone(), limit }, sent, &body)?;
                }
                _ => {}
            }
        }
    }
    recorder.tape.out.flush()?;

    let truth = |(index, trades)| {
        let listing: &Listing = &listings[index];
        let tops = market.engine(index).history.take().unwrap_or_default();
        Truth { venue: listing.dialect.venue().to_owned(), symbol: listing.symbol.clone(), trades, tops }
    };
    Ok(trades.into_iter().enumerate().map(truth).collect())
}

/// The imagined client.
struct Recorder<W> {
    tape: Tape<W>,
    /// A connection's number is its index plus one.
    sessions: Vec<Box<dyn Session>>,
    subscriptions: HashMap<Topic, (usize, String)>,
}

impl<W: Write> Recorder<W> {
    fn new(seed: u64, out: W) -> Self {
        let tape = Tape { out, rng: Rng::with_seed(seed), last_time: 0 };
        Self { tape, sessions: Vec::new(), subscriptions: HashMap::new() }
    }

    fn connect(&mut self, catalog: &Catalog) -> anyhow::Result<()> {
        writeln!(self.tape.out, "{FIRST_LINE}")?;
        let before_start = START - 100 * LEAST_DELAY_NS;
        for dialect in catalog.dialects() {
            self.response(dialect, &Query::Listings, before_start, &catalog.describe(dialect, before_start))?;
            for listings in catalog.listed_on(dialect).chunks(SYMBOLS_PER_CONNECTION) {
                let index = self.sessions.len();
                let target = dialect.socket_target(listings);
                let session = dialect.open(&target).and_then(Result::ok);
                let session = session.with_context(|| format!("{} refuses its own stream URL", dialect.venue()))?;
                let url = format!("wss://{HOST}{}", target.0);
                self.tape.write(before_start, dialect, index as u32 + 1, Kind::Open, &url)?;
                let subscriptions = session.subscriptions(catalog).into_iter();
                self.subscriptions.extend(subscriptions.map(|(topic, name)| (topic, (index, name))));
                self.sessions.push(session);
            }
        }
        Ok(())
    }

    fn frame(&mut self, dialect: &dyn Dialect, topic: &Topic, sent: i64, payload: Payload) -> io::Result<()> {
        let Some((index, name)) = self.subscriptions.get(topic) else { return Ok(()) };
        let mut text = String::new();
        self.sessions[*index].render(name, payload, &mut text);
        self.tape.write(sent, dialect, *index as u32 + 1, Kind::Recv, &text)
    }

    fn response(&mut self, dialect: &dyn Dialect, query: &Query, sent: i64, body: &str) -> io::Result<()> {
        let payload = format!("https://{HOST}{}\t{body}", dialect.query_target(query).0);
        self.tape.write(sent, dialect, REST_CONNECTION, Kind::Http, &payload)
    }
}

/// Dates each line with a network delay that never reorders them.
struct Tape<W> {
    out: W,
    rng: Rng,
    last_time: i64,
}

impl<W: Write> Tape<W> {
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
