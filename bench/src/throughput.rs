//! Time per frame on one core, over a whole capture.

use std::collections::HashMap;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use tickwell::capture::{Kind, Line};
use tickwell::config::{Config, DEFAULTS, Shard};
use tickwell::market::{Message, MessageKind};
use tickwell::pipeline::{Core, Decoder};
use tickwell::runtime::{self, FeedStage, Outlets};
use tickwell::state::{BOOKS, Rows, State};
use tickwell_tables::rows::{Book, instrument_id};
use tickwell_tables::write::Folder;

use crate::barter::{self, Barter, Frame};
use crate::hundred;
use crate::input::Input;
use crate::results::{Comparison, alternate};

const ROUNDS: usize = 7;

/// Books, quotes and enriched trades, and nothing else.
pub fn bare_config() -> anyhow::Result<Config> {
    Ok(Config::parse("", Path::new("bench"))?)
}

/// The nine default bars, as configuration.
pub fn default_bars() -> &'static str {
    DEFAULTS.split("[[feature]]").next().unwrap_or_default()
}

/// The nine default bars, and twenty rolling statistics on trades.
pub fn full_config() -> anyhow::Result<Config> {
    let mut text = default_bars().to_owned();
    for function in ["rolling_mean", "rolling_std", "rolling_min", "rolling_max", "ema"] {
        for rows in [20, 100, 1_000, 10_000] {
            text += &format!("[[feature]]\nname = '{function}_{rows}'\ninput = 'cdm_trade_enriched'\n");
            text += &format!("formula = '{function}(price, {rows})'\n");
        }
    }
    Ok(Config::parse(&text, Path::new("bench"))?)
}

/// The stages as they run live, fused, with their tables in shared memory.
pub struct LiveStages {
    pub stage: FeedStage,
    pub outlets: Outlets,
    pub folder: Folder,
    pub dir: tempfile::TempDir,
}

impl LiveStages {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let dir = tempfile::tempdir_in("/dev/shm")?;
        let folder = Folder::claim(dir.path())?;
        let (stage, outlets) = FeedStage::new(&config.plan, 1024, config.wanted(None), &folder, 0, &Shard::UNPINNED)?;
        Ok(Self { stage, outlets, folder, dir })
    }

    /// Takes what comes before the first frame, as at start-up.
    pub fn set_up(config: &Config, input: &Input) -> anyhow::Result<Self> {
        let mut live = Self::new(config)?;
        live.time(input.lines().take_while(|line| line.kind != Kind::Recv))?;
        Ok(live)
    }

    /// Nanoseconds to take the rest.
    pub fn time_frames(&mut self, input: &Input) -> anyhow::Result<f64> {
        self.time(input.lines().skip_while(|line| line.kind != Kind::Recv))
    }

    fn time<'a>(&mut self, lines: impl Iterator<Item = Line<'a>>) -> anyhow::Result<f64> {
        let (counter, started) = (quanta::Clock::new(), Instant::now());
        for (number, line) in lines.enumerate() {
            self.stage.input(&line, counter.raw())?;
            if number % 4096 == 0 {
                self.discard_samples();
            }
        }
        Ok(started.elapsed().as_nanos() as f64)
    }

    /// Empties the ring of latency samples as the cold thread would, so that the hot path keeps paying to fill it.
    pub fn discard_samples(&mut self) {
        let samples = &mut self.outlets.samples;
        samples.read_chunk(samples.slots()).into_iter().for_each(|chunk| chunk.commit_all());
    }
}

pub fn pin_to_last_core() -> anyhow::Result<()> {
    runtime::pin(*runtime::allowed_cores().last().context("no core to run on")?)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// What the peers do: quotes and trades are decoded and go no further.
    BooksOnly,
    /// The whole state stage, with its rows of quotes and enriched trades.
    AllRows,
}

/// Nanoseconds to decode all of `input` and keep its books.
/// The instrument list before the first frame is not timed: no peer reads it.
pub fn time_decode_book(input: &Input, config: &Config, work: Work) -> anyhow::Result<f64> {
    let (mut decoder, mut state) = (Decoder::new(config.wanted(None), 1), State::default());
    let (mut message, mut rows, mut requests) = (Message::default(), Rows::default(), Vec::new());
    let mut started = None;
    for line in input.lines() {
        if started.is_none() && line.kind == Kind::Recv {
            started = Some(Instant::now());
        }
        decoder.decode(&line, &mut message)?;
        if work == Work::AllRows || !matches!(message.envelope.kind, MessageKind::Quote | MessageKind::Trade) {
            state.apply(&config.plan.rules, &message, &mut rows, &mut requests);
        }
        black_box((&message, &rows));
    }
    Ok(started.context("the capture has no frames")?.elapsed().as_nanos() as f64)
}

pub fn decode_book(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    Ok(vec![decode_book_on(&Input::binance(capture)?, "")?])
}

pub fn pipeline(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let (input, config) = (Input::binance(capture)?, full_config()?);
    Ok(vec![against_barter("pipeline", 3.0, &input, || LiveStages::set_up(&config, &input)?.time_frames(&input))?])
}

pub fn pipeline_100(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    Ok(vec![pipeline_100_on(&Input::binance(capture)?, "")?])
}

/// `suffix` ends the result's name.
pub fn decode_book_on(input: &Input, suffix: &str) -> anyhow::Result<Comparison> {
    let config = bare_config()?;
    against_barter(&format!("decode_book{suffix}"), 10.0, input, || time_decode_book(input, &config, Work::AllRows))
}

pub fn pipeline_100_on(input: &Input, suffix: &str) -> anyhow::Result<Comparison> {
    let config = hundred::config(input)?;
    against_barter(&format!("pipeline_100{suffix}"), 4.0, input, || {
        LiveStages::set_up(&config, input)?.time_frames(input)
    })
}

/// The best bid and ask of each instrument at the end of `input`, by instrument id.
pub fn final_tops(input: &Input) -> anyhow::Result<HashMap<u64, [f64; 2]>> {
    let (config, mut core, mut tops) = (bare_config()?, Core::new(Vec::new()), HashMap::new());
    for line in input.lines() {
        for (_, row) in core.input(&config.plan, &line)?.rows[0].iter_mut().filter(|(place, _)| place.table == BOOKS) {
            let book: &Book = &bytemuck::cast_slice(&row[..size_of::<Book>() / 8])[0];
            tops.insert(book.header.instrument, [book.best_bid_price, book.best_ask_price]);
        }
    }
    Ok(tops)
}

fn against_barter(
    name: &str,
    target: f64,
    input: &Input,
    ours: impl FnMut() -> anyhow::Result<f64>,
) -> anyhow::Result<Comparison> {
    pin_to_last_core()?;
    let frames: Vec<_> = input.frames().map(|line| Frame::unwrap(line.payload)).collect();
    let (venue, our_tops) = (input.venue(), final_tops(input)?);
    let peer = || {
        let mut barter = Barter::new(input)?;
        let started = Instant::now();
        for &frame in &frames {
            black_box(barter.decode(frame)?);
        }
        let elapsed = started.elapsed();
        for (symbol, book) in barter.symbols.iter().zip(&barter.books) {
            let top = [book.bids().best(), book.asks().best()].map(|level| level?.price.to_string().parse().ok());
            let ours = our_tops.get(&instrument_id(venue, symbol));
            ensure!(ours.map(|top| top.map(Some)) == Some(top), "the books of {symbol} end at {ours:?} and at {top:?}");
        }
        Ok(elapsed.as_nanos() as f64)
    };
    let [ours_ns, peer_ns] = alternate(ROUNDS, ours, peer)?.map(|total| total / frames.len() as f64);
    Ok(Comparison { name: name.to_owned(), ours_ns, peer_ns, peer: barter::NAME, target: Some(target) })
}
